package fleet

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/kballard/go-shellquote"

	"github.com/rltool/rltool/grpo"
	"github.com/rltool/rltool/internal/backend/models"
	"github.com/rltool/rltool/internal/backend/worker"
	"github.com/rltool/rltool/internal/base/display"
	"github.com/rltool/rltool/internal/base/python"
	"github.com/rltool/rltool/internal/base/secret"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/config"
	"github.com/rltool/rltool/rollout/server"
)

// Config says which servers sample.
type Config struct {
	// Server is empty for the worker's own, the name of an engine to start, or URLs with commas between them.
	Server string
	// ByDefault is true if the user has named no server, and rltool has chosen vLLM.
	ByDefault bool
	// KeyEnv names the variable that holds the key of those URLs.
	KeyEnv string
	// Args are more flags for an engine, quoted as in a shell.
	Args string
	// Rank is the adapter's, and MaxTokens the longest reply.
	Rank, MaxTokens int
	// Distribution is what training draws from. Zero stands for the model's own.
	Distribution grpo.Distribution
	// Staleness is the number of versions by which a turn may lag.
	Staleness int
	// Episodes is how many are expected in flight.
	Episodes int
	// Folder is on a disk that the servers see. Its path also tells this fleet's adapters from any others.
	Folder string
	// Proves checks each load against the learner's logprobs, so the learner must have been started.
	// Any server but the worker's needs it.
	Proves bool
	// Timeout bounds one reply or load, and Wait the time with no live replica.
	Timeout, Wait time.Duration
	// Log gets the output of the worker and the engines.
	Log io.Writer
}

// maxLoadedVersions is how many adapters a server may hold at once: the Staleness+1 that are in use, the next one,
// and one that is being unloaded.
// A vLLM that rltool starts has room for any default staleness, since it compiles again for each number.
func (c Config) maxLoadedVersions() int {
	if c.StartsVLLM() {
		return max(c.Staleness, config.MostOverlap) + 3
	}
	return c.Staleness + 3
}

// IsEngine reports whether a --server is one that rltool starts.
func IsEngine(name string) bool { return engines[name].program != "" }

// WithVLLM returns the config with vLLM as rltool's own choice of server.
func (c Config) WithVLLM() Config {
	c.Server = string(server.VLLM)
	c.ByDefault = true
	return c
}

// An engine's context is at most this long, unless replies are very long.
const engineContext = 16384

// Engine returns what the engine would like to hold on a GPU, or nil for a server that needs no share of one.
func (c Config) Engine() *worker.Engine {
	if !c.StartsVLLM() && c.Server != string(server.SGLang) {
		return nil
	}
	// Most episodes are far shorter than their limit, and a group's share a prompt.
	episodeTokens := max(1024, 2*c.MaxTokens)
	episodes := min(max(vllmSequences/2, c.Episodes), vllmSequences)
	return &worker.Engine{
		KVTokens: episodes * episodeTokens,
		Rank:     c.Rank,
		Versions: c.maxLoadedVersions(),
		Sleeps:   c.StartsVLLM(),
	}
}

// Check refuses what can be refused before a model loads.
func (c Config) Check(ctx context.Context) error {
	if _, err := shellquote.Split(c.Args); err != nil {
		return usage.Errorf("--server-args: %w", err)
	}
	if IsEngine(c.Server) {
		return cmp.Or(c.checkDialect(server.Dialect(c.Server)), c.checkProgram(ctx))
	}
	if c.Args != "" {
		return usage.Errorf("--server-args is for a server that rltool starts: --server llama, vllm or sglang")
	}
	for _, url := range models.URLs(c.Server) {
		if _, err := c.newClient(server.Config{URL: url}); err != nil {
			return usage.Errorf("%w, nor one of builtin, llama, vllm and sglang", err)
		}
		if _, err := secret.Key("openai", url, c.KeyEnv); err != nil {
			return err
		}
	}
	if c.Server != "" && len(models.URLs(c.Server)) == 0 {
		return usage.Errorf("--server %q names no server", c.Server)
	}
	return nil
}

func (c Config) checkProgram(ctx context.Context) error {
	e := engines[c.Server]
	if _, err := exec.LookPath(e.program); err == nil {
		return nil
	}
	if !c.StartsVLLM() {
		return usage.Errorf("--server %s needs %s on the PATH; %s", c.Server, e.program, e.installHint)
	}
	if err := python.CheckVLLM(ctx); err != nil && os.Getenv(python.VLLMVariable) == "" {
		return usage.Errorf("--server vllm needs vllm on the PATH, since rltool cannot set it up here: %v; %s",
			err, e.installHint)
	}
	return nil
}

// A StartError says that the servers could not be started, or have failed to show that they can train.
type StartError struct{ error }

func (e StartError) Unwrap() error { return e.error }

// Open starts or finds the servers, and has each serve the base model. One that cannot train is refused.
// It calls startLearner, which takes seconds, while they start.
func Open(
	ctx context.Context, config Config, w *worker.Worker, show *display.Display, startLearner func() error,
) (*Fleet, error) {
	config.Timeout = cmp.Or(config.Timeout, 10*time.Minute)
	config.Wait = cmp.Or(config.Wait, 2*time.Minute)
	f := &Fleet{
		config:  config,
		worker:  w,
		show:    show,
		joined:  make(chan struct{}),
		current: &version{byProblem: map[string]*deployment{}},
	}
	f.lifetime, f.cancel = context.WithCancel(ctx)
	if err := f.open(ctx, startLearner); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

func (f *Fleet) open(ctx context.Context, startLearner func() error) error {
	if err := f.addReplicas(ctx); err != nil {
		return StartError{err}
	}
	if !f.worker.TakesTurns() {
		for _, r := range f.replicas {
			if err := f.launch(r); err != nil {
				return StartError{err}
			}
		}
	}
	if err := startLearner(); err != nil {
		return err
	}
	if f.blankAdapter != "" {
		// Serving this as the base model shows before the first step whether a server can load adapters.
		if err := f.worker.SaveBlank(ctx, f.blankAdapter); err != nil {
			return err
		}
	}
	if f.worker.TakesTurns() {
		if err := f.worker.LeaveCard(ctx); err != nil {
			return err
		}
		f.worker.MakeRoom = f.whileAsleep
	}
	err := f.joinAll(ctx)
	if err == nil && f.config.StartsVLLM() {
		err = f.holdTrial(ctx, f.current.deployments[0])
	}
	if err != nil {
		return StartError{err}
	}
	return nil
}

// addReplicas lists the servers that the config names. None is started or called yet.
func (f *Fleet) addReplicas(ctx context.Context) error {
	if f.IsBuiltIn() {
		f.replicas = []*replica{{client: f.worker.Policy().Server}}
		return nil
	}
	if err := f.makeScratch(); err != nil {
		return err
	}
	if IsEngine(f.config.Server) {
		return f.addEngineReplicas(ctx, engines[f.config.Server])
	}
	for _, url := range models.URLs(f.config.Server) {
		client, err := f.config.newExternalClient(url)
		if err != nil {
			return err
		}
		f.replicas = append(f.replicas, &replica{name: url, client: client})
	}
	return nil
}

// makeScratch empties the scratch folder, and names the blank adapter in it.
func (f *Fleet) makeScratch() (err error) {
	f.scratch, err = filepath.Abs(filepath.Join(f.config.Folder, ".serving"))
	if err != nil {
		return err
	}
	f.blankAdapter = filepath.Join(f.scratch, "blank")
	f.current.folder = f.blankAdapter
	removeErr := os.RemoveAll(f.scratch)
	return errors.Join(removeErr, os.MkdirAll(f.scratch, 0o755))
}

// joinAll joins every replica. It fails if one is set up wrongly, or if none can be reached.
// Otherwise those that cannot be reached may join later.
func (f *Fleet) joinAll(ctx context.Context) error {
	failures := make([]error, len(f.replicas))
	var joins sync.WaitGroup
	for i, r := range f.replicas {
		joins.Go(func() { failures[i] = f.join(ctx, r) })
	}
	joins.Wait()
	if i := slices.IndexFunc(failures, usage.Is); i >= 0 {
		return failures[i]
	}
	anyJoined := slices.Contains(failures, nil)
	if !anyJoined {
		return failures[0]
	}
	for i, err := range failures {
		if err != nil {
			f.rejoinInBackground(f.replicas[i], err)
		}
	}
	return nil
}

// adapterPrefix begins the name of each of this run's adapters. Another run on the same server has another prefix.
func (f *Fleet) adapterPrefix() string {
	return fmt.Sprintf("rltool-%.3x-v", sha256.Sum256([]byte(f.scratch)))
}

// IsBuiltIn reports whether the worker's own server samples.
func (f *Fleet) IsBuiltIn() bool { return f.config.Server == "" }

// Concurrency is the number of episodes in flight that keeps the servers full.
// It is no higher for vLLM than for other engines if each episode may be a process.
func (f *Fleet) Concurrency(ofProcesses bool) int {
	if f.IsBuiltIn() {
		return f.worker.MaxBatch + f.worker.MaxBatch/8 // some episodes are between turns
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	perReplica := 1
	for _, d := range f.current.deployments {
		perReplica = max(perReplica, d.capacity)
	}
	if f.config.StartsVLLM() && !ofProcesses {
		perReplica = vllmSequences
	}
	return perReplica * len(f.replicas)
}

// Close takes the adapters off the servers, and stops those that it started. Every turn must have ended.
func (f *Fleet) Close() {
	f.mu.Lock()
	f.cancel()
	for _, d := range f.current.deployments {
		d.retired = true
		startedByUser := !d.builtIn() && d.command == nil
		if startedByUser { // any other server ends with the run
			f.unloadIfDrained(d)
		}
	}
	f.mu.Unlock()
	f.background.Wait()
	for _, r := range f.replicas {
		r.stop()
		if !r.builtIn() {
			r.client.Close()
		}
	}
	f.worker.MakeRoom = nil
	for _, folder := range append(f.socketFolders, f.scratch) {
		_ = os.RemoveAll(folder) // the next start removes the scratch folder too
	}
}

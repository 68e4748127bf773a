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

	"github.com/rltool/rltool/internal/backend/models"
	"github.com/rltool/rltool/internal/backend/worker"
	"github.com/rltool/rltool/internal/base/display"
	"github.com/rltool/rltool/internal/base/secret"
	"github.com/rltool/rltool/internal/base/usage"
)

// Config says which servers sample.
type Config struct {
	// Server is empty for the worker's own, the name of an engine to start, or URLs with commas between them.
	Server string
	// KeyEnv names the variable that holds the key of those URLs.
	KeyEnv string
	// Args are more flags for an engine, quoted as in a shell.
	Args string
	// Rank is the adapter's, and MaxTokens the longest reply.
	Rank, MaxTokens int
	// Staleness is the number of versions by which a turn may lag.
	Staleness int
	// Folder is on a disk that the servers see. Its path also tells this fleet's adapters from any others.
	Folder string
	// Proves checks each load against the learner's logprobs, so the learner must have been started.
	// Any server but the worker's needs it.
	Proves bool
	// Timeout bounds one reply or load, and Wait the time with no live replica.
	Timeout, Wait time.Duration
	// Log gets the output of the engines.
	Log io.Writer
}

// maxLoadedVersions is how many adapters a server may hold at once: the Staleness+1 that are in use, the next one,
// and one that is being unloaded.
func (c Config) maxLoadedVersions() int { return c.Staleness + 3 }

// IsEngine reports whether a --server is one that rltool starts.
func IsEngine(name string) bool { return engines[name].program != "" }

// Check refuses what can be refused before a model loads.
func (c Config) Check() error {
	if _, err := shellquote.Split(c.Args); err != nil {
		return usage.Errorf("--server-args: %w", err)
	}
	if IsEngine(c.Server) {
		e := engines[c.Server]
		if _, err := exec.LookPath(e.program); err != nil {
			return usage.Errorf("--server %s needs %s on the PATH; %s", c.Server, e.program, e.installHint)
		}
		return nil
	}
	if c.Args != "" {
		return usage.Errorf("--server-args is for a server that rltool starts: --server llama, vllm or sglang")
	}
	for _, url := range models.URLs(c.Server) {
		if _, err := c.newClient(url, ""); err != nil {
			return usage.Errorf("%w, nor one of llama, vllm and sglang", err)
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

// Open starts or finds the servers, and has each serve the base model. One that cannot train is refused.
func Open(ctx context.Context, config Config, w *worker.Worker, show *display.Display) (*Fleet, error) {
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
	err := f.addReplicas(ctx)
	if err == nil {
		err = f.joinAll(ctx)
	}
	if err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

// addReplicas lists the servers that the config names. None is started or called yet.
func (f *Fleet) addReplicas(ctx context.Context) error {
	if f.config.Server == "" {
		f.replicas = []*replica{{client: f.worker.Policy().Server}}
		return nil
	}
	if err := f.saveBlankAdapter(ctx); err != nil {
		return err
	}
	f.current.folder = f.blankAdapter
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

// saveBlankAdapter empties the scratch folder, and writes an adapter there that changes nothing.
// Serving that as the base model shows before the first step whether a server can load adapters.
func (f *Fleet) saveBlankAdapter(ctx context.Context) (err error) {
	f.scratch, err = filepath.Abs(filepath.Join(f.config.Folder, ".serving"))
	if err != nil {
		return err
	}
	f.blankAdapter = filepath.Join(f.scratch, "blank")
	removeErr := os.RemoveAll(f.scratch)
	saveErr := f.worker.SaveBlank(ctx, f.blankAdapter)
	return errors.Join(removeErr, saveErr)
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

// Concurrency is the number of episodes in flight that keeps the servers full.
func (f *Fleet) Concurrency() int {
	if f.config.Server == "" {
		return f.worker.MaxBatch + f.worker.MaxBatch/8 // some episodes are between turns
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	perReplica := 1
	for _, d := range f.current.deployments {
		perReplica = max(perReplica, d.capacity)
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
	_ = os.RemoveAll(f.scratch) // the next start removes it too
}

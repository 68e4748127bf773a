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
	// Staleness is the versions by which a turn may lag.
	Staleness int
	// Folder is on a disk that the servers see. Its path also tells this fleet's adapters from any others.
	Folder string
	// Proves has the learner, which must have been started, confirm each load. Any server but the worker's needs it.
	Proves bool
	// Timeout bounds one reply or load, and Wait the time with no live replica.
	Timeout, Wait time.Duration
	// Log gets the output of the engines.
	Log io.Writer
}

// versions is how many may be loaded at once: those in use, the next, and one that is on its way out.
func (c Config) versions() int { return c.Staleness + 3 }

// IsEngine reports whether a --server is one that rltool starts.
func IsEngine(name string) bool { return engines[name].program != "" }

// Check refuses what can be refused before a model loads.
func (c Config) Check() error {
	if _, err := shellquote.Split(c.Args); err != nil {
		return usage.Errorf("--server-args: %w", err)
	}
	if e := engines[c.Server]; IsEngine(c.Server) {
		if _, err := exec.LookPath(e.program); err != nil {
			return usage.Errorf("--server %s needs %s on the PATH; %s", c.Server, e.program, e.install)
		}
		return nil
	}
	if c.Args != "" {
		return usage.Errorf("--server-args is for a server that rltool starts: --server llama, vllm or sglang")
	}
	for _, url := range models.URLs(c.Server) {
		if _, err := c.connect(url, ""); err != nil {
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
	config.Timeout, config.Wait = cmp.Or(config.Timeout, 10*time.Minute), cmp.Or(config.Wait, 2*time.Minute)
	f := &Fleet{config: config, worker: w, show: show, joined: make(chan struct{}), current: &version{homes: map[string]*seat{}}}
	f.life, f.end = context.WithCancel(ctx)
	err := f.enlist(ctx)
	if err == nil {
		err = f.joinAll(ctx)
	}
	if err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

func (f *Fleet) enlist(ctx context.Context) (err error) {
	if f.config.Server == "" {
		f.replicas = []*replica{{client: f.worker.Policy().Server}}
		return nil
	}
	if f.scratch, err = filepath.Abs(filepath.Join(f.config.Folder, ".serving")); err != nil {
		return err
	}
	// An adapter that changes nothing stands for the base model, so loading is tried before the first step.
	f.blank = filepath.Join(f.scratch, "blank")
	if err := errors.Join(os.RemoveAll(f.scratch), f.worker.SaveBlank(ctx, f.blank)); err != nil {
		return err
	}
	if f.current.folder = f.blank; IsEngine(f.config.Server) {
		return f.enlistOwn(ctx, engines[f.config.Server])
	}
	for _, url := range models.URLs(f.config.Server) {
		r := &replica{name: url}
		if r.client, err = f.config.connectTo(url); err != nil {
			return err
		}
		f.replicas = append(f.replicas, r)
	}
	return nil
}

// joinAll goes on without a replica that cannot be reached, as long as another can.
func (f *Fleet) joinAll(ctx context.Context) error {
	failures := make([]error, len(f.replicas))
	var all sync.WaitGroup
	for i, r := range f.replicas {
		all.Go(func() { failures[i] = f.join(ctx, r) })
	}
	all.Wait()
	if i := slices.IndexFunc(failures, usage.Is); i >= 0 || !slices.Contains(failures, nil) {
		return failures[max(0, i)]
	}
	for i, err := range failures {
		if err != nil {
			f.await(f.replicas[i], err)
		}
	}
	return nil
}

func (f *Fleet) prefix() string {
	return fmt.Sprintf("rltool-%.3x-v", sha256.Sum256([]byte(f.scratch)))
}

// Concurrency is the number of episodes in flight that keeps the servers full.
func (f *Fleet) Concurrency() int {
	if f.config.Server == "" {
		return f.worker.MaxBatch + f.worker.MaxBatch/8 // some episodes are between turns
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	each := 1
	for _, s := range f.current.seats {
		each = max(each, s.capacity)
	}
	return each * len(f.replicas)
}

// Close takes the adapters off the servers, and stops those that it started. Every turn must have ended.
func (f *Fleet) Close() {
	f.mu.Lock()
	f.end()
	for _, s := range f.current.seats {
		if s.retired = true; s.name != "" && s.launch == nil {
			f.unloadIfDrained(s)
		}
	}
	f.mu.Unlock()
	f.chores.Wait()
	for _, r := range f.replicas {
		if r.stop(); !r.builtIn() {
			r.client.Close()
		}
	}
	_ = os.RemoveAll(f.scratch) // the next start removes it too
}

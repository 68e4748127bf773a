// Package sandbox runs Python code that a model wrote, where it can harm nothing and read nothing of the user's.
//
// On Linux the kernel confines it, with Landlock, seccomp and resource limits. Elsewhere a container does.
// What runs inside is scripts/rltool_worker/sandbox.
package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"sync"

	"github.com/rltool/rltool/internal/base/usage"
)

// limits bound one program.
type limits struct {
	// CPUSeconds is the limit that a program is meant to meet. WallSeconds is for one that sleeps,
	// and is long so that a busy machine fails no program.
	CPUSeconds  int `json:"cpu_seconds"`
	WallSeconds int `json:"wall_seconds"`
	MemoryBytes int `json:"memory_bytes"`
	// Threads and Files count all that are ever made, so Files times FileBytes bounds the scratch folder.
	Threads   int `json:"threads"`
	Files     int `json:"files"`
	FileBytes int `json:"file_bytes"`
}

var standardLimits = limits{
	CPUSeconds:  10,
	WallSeconds: 100,
	MemoryBytes: 1 << 30,
	Threads:     256,
	Files:       256,
	FileBytes:   2 << 20,
}

// turns bounds the programs that run at once, in all sandboxes. A program's time begins when it has its turn.
var turns = make(chan struct{}, min(runtime.GOMAXPROCS(0), 16))

// An engine is a means of confinement.
type engine interface {
	// start runs the guest with these as its standard input, output and error. input writes to the first.
	// stop ends it, and leaves nothing behind.
	start(stdio [3]*os.File, input io.Writer) (stop stopFunc, err error)
	close()
	String() string
}

type stopFunc func() (timedOut bool, err error)

// A Sandbox runs programs. It opens on first use, and is safe for concurrent use.
type Sandbox struct {
	// Python is the value of --python, and Status hears of anything that takes long. Both are optional.
	Python string
	Status func(string)

	// Tests set these: smaller limits, and an older version of Landlock than the kernel's.
	limits      limits
	landlockABI *int

	mu     sync.Mutex
	engine engine
}

// Open finds a means of confinement and tries it. It returns its name, or an error with cause and remedy.
func (s *Sandbox) Open(ctx context.Context) (means string, err error) {
	e, err := s.open(ctx)
	if err != nil {
		return "", err
	}
	return e.String(), nil
}

func (s *Sandbox) open(ctx context.Context) (engine, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.engine != nil {
		return s.engine, nil
	}
	s.limits = cmp.Or(s.limits, standardLimits)
	var causes []error
	for _, open := range []func(context.Context, *Sandbox) (engine, error){openKernel, openContainer} {
		e, err := open(ctx, s)
		if err == nil {
			err = try(ctx, e)
		}
		if err == nil {
			s.engine = e
			return e, nil
		}
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		causes = append(causes, err)
	}
	return nil, usage.Errorf("code that a model wrote runs only in a sandbox, and there is none here: %w; and %w. "+
		"Use Linux 5.13 or later with Landlock enabled, or install Docker or Podman", causes[0], causes[1])
}

// trial fails where ordinary programs would, which must not pass for the model's fault.
const trial = "import colorsys, tempfile\nwith tempfile.TemporaryFile() as f: print(f.write(b'trial'))"

// try closes an engine that does not work.
func try(ctx context.Context, e engine) error {
	result, err := runScript(ctx, e, trial)
	if err == nil && result != (Result{Output: "5\n"}) {
		err = errors.New(result.Output + result.Error)
	}
	if err != nil {
		e.close()
		return fmt.Errorf("a trial with %s failed: %w", e, err)
	}
	return nil
}

// takeTurn waits until a program may run. Its caller must then call endTurn.
func (s *Sandbox) takeTurn(ctx context.Context) (engine, error) {
	e, err := s.open(ctx)
	if err != nil {
		return nil, err
	}
	select {
	case turns <- struct{}{}:
		return e, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func endTurn() { <-turns }

func (s *Sandbox) status(text string) {
	if s.Status != nil {
		s.Status(text)
	}
}

// Close ends the sandbox's processes. A later use opens it again.
func (s *Sandbox) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.engine != nil {
		s.engine.close()
		s.engine = nil
	}
	return nil
}

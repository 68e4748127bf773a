// Package pyenv makes a user's Python class a [rollout.Env].
//
// One process imports the class, and starts a process for each episode, which connects back on loopback. So episodes
// share not even a module's globals or the state of random, and one that hangs or crashes takes no other with it.
package pyenv

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/base/python"
	"github.com/rltool/rltool/internal/base/secret"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/rollout"
)

const module = "rltool_worker.user.environments"

// startTimeout bounds an import or a reset, which may load a large library or download its data.
const startTimeout = 10 * time.Minute

// Options say how to run a class.
type Options struct {
	// Python names an existing environment, and Status hears if the worker's has to be built.
	Python string
	Status func(string)
	// Secrets says which variables it inherits.
	Secrets secret.Filter
	// Timeout bounds step and get_reward. Zero means a minute.
	Timeout time.Duration
	// Inspected keeps each instance for reward functions to look into.
	Inspected bool
}

// An Env is a class that has been imported. It is to be closed after use.
type Env struct {
	options       Options
	source, class string
	interpreter   string
	files         []string
	door          *door

	mu sync.Mutex
	// importer is the process that has imported the class.
	importer *python.Process
}

var dottedName = regexp.MustCompile(`^[\pL_][\pL\pN_]*(\.[\pL_][\pL\pN_]*)*$`)

// Parse reads "py:FILE:CLASS" or "py:MODULE:CLASS".
func Parse(name string) (source, class string, err error) {
	argument := strings.TrimPrefix(name, "py:")
	colon := strings.LastIndexByte(argument, ':')
	source, class = argument[:max(0, colon)], argument[colon+1:]
	isFile := strings.HasSuffix(source, ".py")
	if !dottedName.MatchString(class) || !isFile && !dottedName.MatchString(source) {
		return "", "", usage.Errorf("--env %s must name a file or a module, and a class, as in py:shop.py:Shop", name)
	}
	if _, err := os.Stat(source); isFile && err != nil {
		return "", "", usage.Errorf("--env %s: %w", name, err)
	}
	return source, class, nil
}

// Open imports the class of "py:FILE:CLASS". It uses the Python that the options name. Without one it tries that of
// the active virtual environment, and then the worker's.
func Open(ctx context.Context, name string, options Options) (e *Env, err error) {
	e = &Env{options: options}
	if e.source, e.class, err = Parse(name); err != nil {
		return nil, err
	}
	if err := e.chooseInterpreter(ctx); err != nil {
		return nil, fmt.Errorf("--env %s: %w", name, err)
	}
	if e.door, err = openDoor(); err != nil {
		e.importer.Stop()
		return nil, err
	}
	return e, nil
}

// An importError is why a class could not be loaded.
type importError struct {
	Text string `json:"error"`
	// LacksModule is true if another Python may do better.
	LacksModule bool `json:"import_failed"`
}

func (e *Env) chooseInterpreter(ctx context.Context) (err error) {
	var first importError
	remedy := "Install what it imports in a virtual environment, and activate that."
	if e.options.Python != "" {
		remedy = "Install what it imports in the environment that --python names, or leave that flag out."
	} else if e.interpreter = python.Active(); e.interpreter != "" {
		if first, err = e.startImporter(ctx); err != nil || first.Text == "" {
			return err
		}
		if !first.LacksModule {
			return usage.Errorf("%s", first.Text)
		}
		remedy = fmt.Sprintf("Install all that it imports in the active environment: %s -m pip install PACKAGE",
			e.interpreter)
	}
	if e.interpreter, err = python.Find(ctx, e.options.Python, e.options.Status); err != nil {
		return err
	}
	failure, err := e.startImporter(ctx)
	switch {
	case err != nil || failure.Text == "":
		return err
	case !failure.LacksModule:
		return usage.Errorf("%s", failure.Text)
	case first.Text != "":
		failure = first
	}
	if strings.Contains(failure.Text, "SyntaxError") {
		return usage.Errorf("%s", failure.Text)
	}
	return usage.Errorf("%s\n%s", failure.Text, remedy)
}

// startImporter sets the importer, unless it fails in either way.
func (e *Env) startImporter(ctx context.Context) (importError, error) {
	var greeting struct {
		importError
		Files []string
	}
	cmd, err := python.PortableModule(ctx, e.options.Secrets, e.interpreter, module, e.source, e.class)
	if err != nil {
		return importError{}, err
	}
	// The order of a set of strings must be the same in every process, or a seed would not give one world.
	// The worker's allocator would never give memory back, which does not suit a process for each episode.
	cmd.Env = append(cmd.Env, "PYTHONHASHSEED=0", "GLIBC_TUNABLES=")
	process, err := python.Start("the environment", cmd, io.Discard)
	if err != nil {
		return importError{}, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, startTimeout, fmt.Errorf("its import took over %v", startTimeout))
	defer cancel()
	if err := process.Receive(ctx, &greeting); err != nil || greeting.Text != "" {
		process.Stop()
		return greeting.importError, err
	}
	e.importer = process
	e.files = greeting.Files
	return importError{}, nil
}

// runningImporter returns the importer, and starts it again if it has died.
func (e *Env) runningImporter(ctx context.Context) (*python.Process, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	select {
	case <-e.importer.Exited():
	default:
		return e.importer, nil
	}
	dead := e.importer
	failure, err := e.startImporter(ctx)
	if err != nil {
		return nil, err
	}
	if failure.Text != "" {
		return nil, fmt.Errorf("importing it again: %s", failure.Text)
	}
	dead.Stop()
	return e.importer, nil
}

// Reset starts a process, in which it makes an instance and calls its reset.
func (e *Env) Reset(ctx context.Context, problem dataset.Problem, seed uint64) (rollout.World, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, startTimeout, fmt.Errorf("its reset took over %v", startTimeout))
	defer cancel()
	importer, err := e.runningImporter(ctx)
	if err != nil {
		return nil, err
	}
	w := &world{importer: importer, key: rand.Text(), timeout: e.options.Timeout}
	if err = w.connect(ctx, e.door); err == nil {
		err = w.reset(ctx, problem, seed, e.options.Inspected)
	}
	if err != nil {
		w.kill()
		return nil, err
	}
	return w, nil
}

// Files returns the class's source files, and those of the user's own modules that it imports.
func (e *Env) Files() []string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.files
}

// Close ends all its processes.
func (e *Env) Close() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.importer.Stop()
	return e.door.listener.Close()
}

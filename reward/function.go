package reward

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/base/usage"
)

// A Function is a TRL reward function, which runs in a Python process.
type Function struct {
	// GoldColumn, if set, names a column in whose place the function gets the bare gold.
	GoldColumn string

	source string
	mu     sync.Mutex
	// hosts are the environments that may run it, in order of preference.
	hosts []*host
	// chosen is the index of the one that scored the last group, and scored is whether any has.
	chosen int
	scored bool
}

// ErrRaised marks a function's own failure on one group, after which it may still score another.
var ErrRaised = errors.New("the function failed")

const noInstances = "A function gets `environments` only under --env py:FILE:CLASS, while its episodes run. " +
	"A stored episode has no instance, so rescore and compare cannot use this function; " +
	"rltool eval --reward can, since it runs the episodes again."

var dottedName = regexp.MustCompile(`^[\pL_][\pL\pN_]*(\.[\pL_][\pL\pN_]*)*$`)

// pythonPart reads "FILE:FUNCTION" or "MODULE:FUNCTION".
func pythonPart(argument string, options Options) (Part, error) {
	colon := strings.LastIndexByte(argument, ':')
	source := argument[:max(0, colon)]
	name := argument[colon+1:]
	if strings.HasSuffix(source, ".py") {
		if _, err := os.Stat(source); err != nil {
			return Part{}, usage.Errorf("reward py:%s: %w", argument, err)
		}
	} else if !dottedName.MatchString(source) {
		return Part{}, usage.Errorf("py:%s must name a file or a module, and a function, "+
			"as in py:rewards.py:my_reward or py:trl.rewards:think_format_reward", argument)
	}
	return Part{Name: name, Reward: &Function{source: source, hosts: hostsFor(source, name, options)}}, nil
}

// Score calls the function.
func (f *Function) Score(ctx context.Context, problem dataset.Problem, attempts []Attempt) ([]float64, error) {
	t, err := f.tally(ctx, problem, attempts)
	return t.values, err
}

// tally calls the function in the first environment where it works. Once it has scored a group it moves on only
// for a failed import, since any other fault is then its own.
func (f *Function) tally(ctx context.Context, problem dataset.Problem, attempts []Attempt) (tally, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	request := programRequest(ctx, problem, attempts)
	request["gold_column"] = f.GoldColumn
	var failures []hostFailure
	for i := f.chosen; i < len(f.hosts); i++ {
		reply, loaded, err := f.hosts[i].call(ctx, request)
		if err != nil {
			return tally{}, err
		}
		if reply.Error == "" {
			f.choose(i)
			return reply.tally()
		}
		failures = append(failures, hostFailure{f.hosts[i], reply, loaded})
		if f.scored && i == f.chosen && !reply.ImportFailed {
			break
		}
	}
	err := explain(failures)
	lacksInstances := len(attempts) > 0 && (attempts[0].World == nil || attempts[0].World.Address == "")
	if lacksInstances && strings.Contains(failures[0].reply.headline(), "environments") {
		err = fmt.Errorf("%w\n%s", err, noInstances)
	}
	return tally{}, err
}

func (f *Function) choose(chosen int) {
	f.chosen, f.scored = chosen, true
	for i, h := range f.hosts {
		if i != chosen {
			h.stop()
		}
	}
}

// files returns the function's source files. A module's are known only once it has been imported.
func (f *Function) files() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	if files := f.hosts[f.chosen].files; files != nil {
		return files
	}
	return []string{f.source}
}

// Close stops the function's process. The next group imports the function again.
func (f *Function) Close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, h := range f.hosts {
		h.stop()
	}
	return nil
}

type hostFailure struct {
	host   *host
	reply  functionReply
	loaded bool
}

// explain quotes the fault of an environment that had all that the function imports, or else what each one lacks.
func explain(failures []hostFailure) error {
	for _, f := range failures {
		if f.loaded && !f.reply.ImportFailed {
			return fmt.Errorf("%w: %s", ErrRaised, f.reply.Error)
		}
	}
	first := failures[0]
	text := first.reply.Error
	seen := []string{first.reply.headline()}
	for _, f := range failures[1:] {
		if line := f.reply.headline(); f.host.borrows && !slices.Contains(seen, line) {
			text += "\nWith the active environment's own Python: " + f.reply.Error
			seen = append(seen, line)
		}
	}
	if strings.Contains(text, "ModuleNotFoundError") || strings.Contains(text, "ImportError") {
		text += "\n" + first.host.remedy
	}
	return usage.Errorf("%s", text)
}

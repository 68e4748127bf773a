package dataset

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"slices"

	"github.com/rltool/rltool/internal/usage"
)

// The names of the splits.
const (
	Train      = "train"
	Validation = "validation"
	Test       = "test"
)

// A Source is a set of problems, whole or in named splits.
type Source struct {
	// Name opens the source again.
	Name string
	// SHA256 is the digest of what was read, or of the problems that were generated.
	SHA256 string
	// Notices are what the user should know about the data.
	Notices []string

	whole  []Problem
	splits map[string][]Problem
}

// Options say how to read a source.
type Options struct{}

// Open reads "gsm8k", "wordmath" or a path. The empty name is GSM8K where it can be had,
// and otherwise wordmath with a notice.
func Open(ctx context.Context, name string, options Options) (*Source, error) {
	switch name {
	case "":
		source, err := openGSM8K(ctx)
		if errors.Is(err, errUnreachable) && ctx.Err() == nil {
			source = wordmath()
			source.Notices = []string{"Using generated wordmath problems, not GSM8K: " + err.Error()}
			return source, nil
		}
		return source, err
	case "gsm8k":
		return openGSM8K(ctx)
	case "wordmath":
		return wordmath(), nil
	}
	if _, err := os.Stat(name); errors.Is(err, fs.ErrNotExist) {
		return nil, usage.Errorf("no data at %q; choose from: gsm8k, wordmath, or the path of a file", name)
	}
	return openFile(name, options)
}

// HasSplits is false for a single file.
func (s *Source) HasSplits() bool { return s.splits != nil }

// Problems returns the named split. The empty name is the usual split, or all of a source that has none.
func (s *Source) Problems(split, usual string) ([]Problem, error) {
	if !s.HasSplits() {
		if split != "" {
			return nil, usage.Errorf("%s has no splits, so none named %q; leave the split out to use all of it", s.Name, split)
		}
		return s.whole, nil
	}
	if split == "" {
		split = usual
	}
	problems, ok := s.splits[split]
	if !ok {
		return nil, usage.Unknown("split", split, slices.Sorted(maps.Keys(s.splits))...)
	}
	return problems, nil
}

// HoldOut returns the source with a test split: a fifth of its problems, and at most 1,000, if it
// had none. The choice is the same on every call, and a repeated question stays on one side.
func (s *Source) HoldOut() *Source {
	if s.splits[Test] != nil {
		return s
	}
	held := *s
	held.whole, held.splits = nil, map[string][]Problem{Train: s.whole}
	maps.Copy(held.splits, s.splits)
	all := held.splits[Train]
	chosen := map[string]bool{}
	for _, i := range rand.New(rand.NewPCG(1, 1)).Perm(len(all))[:min(1000, (len(all)+4)/5)] {
		chosen[all[i].Question] = true
	}
	held.splits[Train] = nil
	for _, problem := range all {
		split := Train
		if chosen[problem.Question] {
			split = Test
		}
		held.splits[split] = append(held.splits[split], problem)
	}
	return &held
}

// First returns the first limit problems, or all of them if limit is 0.
func First(problems []Problem, limit int) []Problem {
	if limit <= 0 {
		return problems
	}
	return problems[:min(limit, len(problems))]
}

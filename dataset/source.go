package dataset

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/rltool/rltool/internal/base/interrupt"
	"github.com/rltool/rltool/internal/base/usage"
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
	// Layout says which columns were read as what.
	Layout string
	// Notices are what the user should know about the data.
	Notices []string
	// Unused are the columns that have no role, and are not known to be metadata. A notice names them too.
	Unused []string

	whole  []Problem
	splits map[string][]Problem
	// others has the splits that serve as none of the usual three, and unread says why any of those cannot be read.
	others map[string][]Problem
	unread map[string]error
	// aliases gives the usual split that a name stands for, as train_sft does for train.
	// In a source that is whole, any of them names all of it.
	aliases map[string]string
}

// Options say how to read a source.
type Options struct {
	// Map names the columns, where the usual names do not: "question=A+B,answer=C".
	Map string
	// Prompt is a template that makes the question of a row's columns: "{table}\n\n{question}".
	Prompt string
	// Encoding is that of a text file without a byte-order mark. The default is UTF-8.
	Encoding string
	// Decimal is "point" or "comma", where the answers do not show which one they use.
	Decimal string
	// GoldOptional lets problems go without a gold.
	GoldOptional bool
	// LongGolds takes a text of several lines in the answer's column as the gold, if it marks no final answer.
	// The grader could match no reply with one, but other rewards can.
	LongGolds bool
	// ForWorlds reads the rows of an environment. They need no question, no other column is added to the one that
	// they have, and each problem keeps all its row's columns, with a "seed" among them.
	ForWorlds bool
	// Rules is the edition of the rules to read by, which a run keeps. Zero means [LatestRules].
	Rules int
}

// The editions of the rules by which files and rows become problems.
const (
	FirstRules  = 1
	LatestRules = 2
)

// Open reads and checks all of "gsm8k", "wordmath", a file, a folder or "hf:owner/name".
// The empty name is GSM8K. It is wordmath, with a notice, only where the Hub cannot be had at all.
// Open returns as soon as ctx ends, even from a pipe that nobody writes to.
func Open(ctx context.Context, name string, options Options) (*Source, error) {
	return interrupt.Wait(ctx, func() (*Source, error) { return open(ctx, name, options) })
}

func open(ctx context.Context, name string, options Options) (*Source, error) {
	if _, known := decimalStyles[options.Decimal]; !known && options.Decimal != "" {
		return nil, usage.Unknown("decimal mark", options.Decimal, "point", "comma")
	}
	if options.ForWorlds && (name == "" || name == Seeds) {
		return seeds(), nil
	}
	switch name {
	case "":
		source, err := openGSM8K(ctx)
		if errors.As(err, new(unreachableError)) {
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
	if strings.HasPrefix(name, "hf:") {
		return openHub(ctx, name, options)
	}
	switch info, err := os.Stat(name); {
	case errors.Is(err, fs.ErrNotExist):
		return nil, usage.Errorf("no data at %q; choose from: gsm8k, wordmath, a file, a folder, hf:owner/name, "+
			"or a benchmark such as bfcl:DIR", name)
	case err == nil && info.IsDir():
		return openFolder(ctx, name, options)
	}
	return openFile(ctx, name, options)
}

// NewSource returns a source of problems by their splits. One that has no splits has them all under "".
func NewSource(layout string, splits map[string][]Problem) *Source {
	digest := sha256.New()
	_ = json.NewEncoder(digest).Encode(splits) // a problem is made of JSON's types
	source := &Source{Layout: layout, SHA256: hex.EncodeToString(digest.Sum(nil)), whole: splits[""]}
	if source.whole == nil {
		source.splits = splits
	}
	return source
}

// Splits returns the names of the splits. A single file has none.
func (s *Source) Splits() []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(s.splits)), maps.Keys(s.others))
	if s.splits == nil && len(s.others) > 0 {
		names = slices.AppendSeq(names, maps.Values(s.aliases))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Problems returns the named split. The empty name is the usual split, or all of a source that has none.
func (s *Source) Problems(split, usual string) ([]Problem, error) {
	if s.splits == nil && (split == "" || s.aliases[split] != "") {
		return s.whole, nil
	}
	name := cmp.Or(split, usual)
	if problems, ok := s.splits[name]; ok {
		return problems, nil
	}
	if problems, ok := s.splits[s.aliases[name]]; ok {
		return problems, nil
	}
	if problems, ok := s.others[name]; ok {
		return problems, nil
	}
	switch {
	case s.unread[name] != nil:
		return nil, s.unread[name]
	case s.Splits() == nil:
		return nil, usage.Errorf("%s has no splits, so none named %q; leave the split out to use all of it",
			s.Name, split)
	case split == "" && len(s.others) > 0:
		return nil, usage.Errorf("%s has no %s split; choose with --split, "+
			"or in training with --eval-split too, from: %s", s.Name, usual, strings.Join(s.Splits(), ", "))
	}
	return nil, usage.Unknown("split", name, s.Splits()...)
}

// First returns the first limit problems, or all of them if limit is 0.
func First(problems []Problem, limit int) []Problem {
	if limit <= 0 {
		return problems
	}
	return problems[:min(limit, len(problems))]
}

// assignIDs gives the problems the IDs prefix-1, prefix-2 and so on.
func assignIDs(problems []Problem, prefix string) {
	for i := range problems {
		problems[i].ID = prefix + "-" + strconv.Itoa(i+1)
	}
}

// Package scores keeps an evaluation's folder. Each episode is stored as it ends, so an evaluation can be continued.
package scores

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

	"github.com/rltool/rltool/eval"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/rollout"
	"github.com/rltool/rltool/trainer"
)

const (
	infoFile     = run.EvalFile
	episodesFile = "episodes.jsonl"
	root         = "evals"
)

// Settings are all that the episodes depend on.
type Settings struct {
	Model string `json:"model"`
	// Base is Model, or for a run the model under its adapter.
	Base      string `json:"base"`
	Server    string `json:"server"`
	Precision string `json:"precision"`
	// PolicyVersion counts the updates of a run, which may go on training.
	PolicyVersion int    `json:"policy_version"`
	Quant         string `json:"quant"`
	Data          string `json:"data"`
	// Problems is a digest of the problems, and of their episodes' seeds.
	Problems  string `json:"problems_sha256"`
	Agent     string `json:"agent"`
	Tools     string `json:"tools"`
	System    string `json:"system"`
	MaxTokens int    `json:"max_tokens"`
	MaxTurns  int    `json:"max_turns"`
	Think     bool   `json:"think"`
	// Setup is a digest of the agents, commands, guards and shots, if there are any.
	Setup string `json:"setup_sha256"`
	// Contents has digests of what the names above stand for. Evaluations of the first release have none.
	Contents    trainer.Setup `json:"contents_sha256"`
	Temperature float64       `json:"temperature"`
	Gen         int           `json:"gen"`
	Seed        uint64        `json:"seed"`
}

// SetupDigest is empty unless the agent has more to it than its name.
func SetupDigest(o trainer.Options) string {
	if o.Agents == nil && o.Commands == nil && o.Guards == nil && o.Shots == 0 && o.ContextBudget == 0 {
		return ""
	}
	text, _ := json.Marshal([]any{o.Agents, o.Commands, o.Guards, o.Shots, o.ContextBudget}) // they have been checked
	return fmt.Sprintf("%x", sha256.Sum256(text))
}

// differences names what differs from stored settings: the options, and then what the same options now stand for.
func (s Settings) differences(stored Settings) (options, contents []string) {
	contents = s.Contents.Differences(stored.Contents)
	if stored.Contents == nil {
		contents = []string{trainer.Self}
	}
	if s.Problems != stored.Problems {
		contents = append(contents, "problems")
	}
	stored.Contents, stored.Problems, stored.PolicyVersion, stored.Setup = s.Contents, s.Problems, s.PolicyVersion, s.Setup
	return run.Differences(stored, s), contents
}

type info struct {
	Format   int      `json:"format"`
	Settings Settings `json:"options"`
	// Result is what eval --json prints, and nil until the evaluation has ended well.
	Result any `json:"result"`
}

// An Entry is one line of episodes.jsonl.
type Entry struct {
	// Task is the episode's place in the evaluation, and Data its problem's source.
	Task int    `json:"task"`
	Data string `json:"data"`
	// TrainedOn is true if the model was trained on the problem.
	TrainedOn bool `json:"trained_on,omitempty"`
	eval.Outcome
}

// A Folder is an evaluation under way.
type Folder struct {
	Dir run.Dir
	// Entries has an entry for each task that has ended, by its place.
	Entries map[int]Entry
	// Changed names what is no longer as it was, if that has kept the same command's episodes from being used.
	Changed  []string
	settings Settings
	unlock   func()
	lines    *run.Lines
}

// CheckUsable refuses a path that holds anything but an unfinished evaluation.
func CheckUsable(path string) error {
	if _, unfinished := unfinished(run.Dir(path)); unfinished && path != "" {
		return nil
	}
	return run.CheckFree(path)
}

func unfinished(dir run.Dir) (Settings, bool) {
	var stored info
	err := dir.ReadJSON(infoFile, &stored)
	return stored.Settings, err == nil && stored.Result == nil && stored.Format == run.Format
}

// Open continues the unfinished evaluation with these settings, at path or else under evals/, or begins a new one.
// Episodes that failed are run again, and so are all if anything that shaped them has changed.
func Open(path string, settings Settings) (f *Folder, err error) {
	f = &Folder{Dir: run.Dir(path), Entries: map[int]Entry{}, settings: settings}
	if path == "" {
		f.Dir, f.Changed = find(settings)
	}
	stored, continues := unfinished(f.Dir)
	options, contents := settings.differences(stored)
	if !continues {
		if f.Dir, err = run.Create(string(f.Dir)); err != nil {
			return nil, err
		}
	} else if link := f.Dir.LinkOut(); link != "" {
		return nil, usage.Errorf("%s links to somewhere outside its evaluation, so that is not continued; name a new folder with --out", link)
	} else if options != nil {
		return nil, usage.Errorf("--out %s holds an unfinished evaluation with another %s; repeat its command, or name a new folder", path, options[0])
	}
	if f.unlock, err = f.Dir.Lock(); err != nil {
		return nil, err
	}
	if continues && contents != nil {
		f.Changed, err = contents, f.Dir.SetAside(episodesFile)
	}
	if err == nil {
		err = f.reopen()
	}
	if err != nil {
		f.unlock()
		return nil, err
	}
	return f, nil
}

// find returns the folder under evals/ that the settings continue. Or else it returns a new one,
// and what has changed if the same command has left one unfinished.
func find(settings Settings) (dir run.Dir, changed []string) {
	found, _ := filepath.Glob(filepath.Join(root, "*")) // the pattern is valid
	for _, other := range slices.Backward(found) {
		stored, unfinished := unfinished(run.Dir(other))
		options, contents := settings.differences(stored)
		switch {
		case !unfinished || options != nil:
		case contents == nil:
			return run.Dir(other), nil
		case changed == nil:
			changed = contents
		}
	}
	return run.Dir(run.NewName(root, "eval")), changed
}

func (f *Folder) reopen() error {
	stored, err := run.ReadLines[Entry](f.Dir.Path(episodesFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, entry := range stored {
		if entry.Stop != rollout.StopFailed {
			f.Entries[entry.Task] = entry
		}
	}
	if err := f.write(nil); err != nil { // which also drops a torn last line
		return err
	}
	f.lines, err = run.OpenLines(f.Dir.Path(episodesFile))
	return err
}

// Add stores an episode.
func (f *Folder) Add(entry Entry) error {
	f.Entries[entry.Task] = entry
	return f.lines.Add(entry)
}

// Close puts the episodes in order. Without a result the evaluation stays unfinished.
func (f *Folder) Close(result any) error {
	defer f.unlock()
	return errors.Join(f.lines.Close(), f.write(result))
}

func (f *Folder) write(result any) error {
	if result == nil { // a folder that lacks it could not be continued
		if err := f.Dir.WriteJSON(infoFile, info{run.Format, f.settings, nil}); err != nil {
			return err
		}
	}
	if err := run.WriteLines(f.Dir.Path(episodesFile), f.Sorted()); err != nil || result == nil {
		return err
	}
	return f.Dir.WriteJSON(infoFile, info{run.Format, f.settings, result})
}

// Sorted returns the entries in the order of their tasks.
func (f *Folder) Sorted() []Entry {
	return slices.SortedFunc(maps.Values(f.Entries), func(a, b Entry) int { return a.Task - b.Task })
}

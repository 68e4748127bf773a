package run

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/rollout"
)

const (
	evalEpisodesFile = "episodes.jsonl"
	evalRoot         = "evals"
)

// evalDescription is eval.json.
type evalDescription struct {
	Format   int          `json:"format"`
	Settings EvalSettings `json:"options"`
	// Result is what eval --json prints, and nil until the evaluation has ended well.
	Result any `json:"result"`
}

// An Evaluation is the folder of one that is under way. Each episode is stored as it ends, so it can be continued.
type Evaluation struct {
	Dir Dir
	// Entries has an entry for each task that has ended, by its place.
	Entries map[int]Entry
	// Changed names what is no longer as it was, if that has kept the same command's episodes from being used.
	Changed  []string
	settings EvalSettings
	unlock   func()
	lines    *Lines
}

// CheckEvalOut refuses a path that holds anything but an unfinished evaluation.
func CheckEvalOut(path string) error {
	if _, unfinished := Dir(path).unfinishedEvaluation(); unfinished && path != "" {
		return nil
	}
	return CheckFree(path)
}

func (d Dir) unfinishedEvaluation() (EvalSettings, bool) {
	var stored evalDescription
	err := d.ReadJSON(EvalFile, &stored)
	return stored.Settings, err == nil && stored.Result == nil && stored.Format == Format
}

// OpenEvaluation continues the unfinished one with these settings, at path or else under evals/, or begins a new one.
// Episodes that failed are run again, and so are all if anything that shaped them has changed.
func OpenEvaluation(path string, settings EvalSettings) (e *Evaluation, err error) {
	e = &Evaluation{Dir: Dir(path), Entries: map[int]Entry{}, settings: settings}
	if path == "" {
		e.Dir, e.Changed = findEvaluation(settings)
	}
	stored, continues := e.Dir.unfinishedEvaluation()
	options, contents := settings.differences(stored)
	if continues {
		err = e.checkContinuable(options)
	} else {
		e.Dir, err = Create(string(e.Dir))
	}
	if err != nil {
		return nil, err
	}
	if e.unlock, err = e.Dir.Lock(); err != nil {
		return nil, err
	}
	if continues && contents != nil {
		e.Changed = contents
		err = e.Dir.SetAside(evalEpisodesFile)
	}
	if err == nil {
		err = e.reopen()
	}
	if err != nil {
		e.unlock()
		return nil, err
	}
	return e, nil
}

func (e *Evaluation) checkContinuable(changedOptions []string) error {
	if link := e.Dir.LinkOut(); link != "" {
		return usage.Errorf("%s links to somewhere outside its evaluation, so that is not continued; "+
			"name a new folder with --out", link)
	}
	if changedOptions != nil {
		return usage.Errorf("--out %s holds an unfinished evaluation with another %s; "+
			"repeat its command, or name a new folder", e.Dir, changedOptions[0])
	}
	return nil
}

// findEvaluation returns the folder under evals/ that the settings continue. Or else it returns a new one,
// and what has changed if the same command has left one unfinished.
func findEvaluation(settings EvalSettings) (dir Dir, changed []string) {
	found, _ := filepath.Glob(filepath.Join(evalRoot, "*")) // the pattern is valid
	for _, other := range slices.Backward(found) {
		stored, unfinished := Dir(other).unfinishedEvaluation()
		options, contents := settings.differences(stored)
		switch {
		case !unfinished || options != nil:
		case contents == nil:
			return Dir(other), nil
		case changed == nil:
			changed = contents
		}
	}
	return Dir(NewName(evalRoot, "eval")), changed
}

func (e *Evaluation) reopen() error {
	stored, err := ReadLines[Entry](e.Dir.Path(evalEpisodesFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, entry := range stored {
		if entry.Stop != rollout.StopFailed {
			e.Entries[entry.Task] = entry
		}
	}
	if err := e.write(nil); err != nil { // which also drops a torn last line
		return err
	}
	e.lines, err = OpenLines(e.Dir.Path(evalEpisodesFile))
	return err
}

// Add stores an episode.
func (e *Evaluation) Add(entry Entry) error {
	e.Entries[entry.Task] = entry
	return e.lines.Add(entry)
}

// Close puts the episodes in order. Without a result the evaluation stays unfinished.
func (e *Evaluation) Close(result any) error {
	defer e.unlock()
	return errors.Join(e.lines.Close(), e.write(result))
}

func (e *Evaluation) write(result any) error {
	description := evalDescription{Format: Format, Settings: e.settings, Result: result}
	if result == nil { // first, since a folder that lacks it could not be continued
		if err := e.Dir.WriteJSON(EvalFile, description); err != nil {
			return err
		}
	}
	if err := WriteLines(e.Dir.Path(evalEpisodesFile), e.Sorted()); err != nil || result == nil {
		return err
	}
	return e.Dir.WriteJSON(EvalFile, description)
}

// Sorted returns the entries in the order of their tasks.
func (e *Evaluation) Sorted() Entries {
	return slices.SortedFunc(maps.Values(e.Entries), func(a, b Entry) int { return a.Task - b.Task })
}

// A Score is an evaluation as it is read back, or a run's held-out score in the same form.
type Score struct {
	Name     string
	Settings EvalSettings
	Finished bool
	Entries  Entries
	// OwnReplies stands in place of Entries for a run that is judged by the likelihood of the data's own replies.
	OwnReplies []Group
}

// ReadEvaluation opens one by its path, or by its name under evals/.
func ReadEvaluation(name string) (score Score, found bool, err error) {
	for _, dir := range []Dir{Dir(name), Dir(filepath.Join(evalRoot, name))} {
		if !dir.Has(EvalFile) {
			continue
		}
		var stored evalDescription
		if err := cmp.Or(dir.ReadJSON(EvalFile, &stored), dir.CheckFormat(stored.Format)); err != nil {
			return Score{}, true, usage.Errorf("%w", err)
		}
		entries, err := ReadLines[Entry](dir.Path(evalEpisodesFile))
		score = Score{Name: string(dir), Settings: stored.Settings, Finished: stored.Result != nil, Entries: entries}
		return score, true, err
	}
	return Score{}, false, nil
}

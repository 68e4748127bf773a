package session

import (
	"errors"
	"io/fs"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/config"
	"github.com/rltool/rltool/internal/run"
)

// A History is what a model's earlier training means for the problems that may be held out from it.
// The zero History is that of a model which rltool has not trained.
type History struct {
	// Trained has the problems of a run's steps and examples, and those of every run that it went on from.
	Trained dataset.Known
	// heldOut has the problems that the last run set aside, from the data with this digest.
	heldOut    dataset.Known
	dataSHA256 string
	// byPosition is true if that run chose them by their place in the file, as the first release did.
	byPosition bool
	// incomplete names a run that has lost its record of some steps.
	incomplete run.Dir
	// unknown is true if it goes back to an adapter of which there is no record.
	unknown bool
}

// Notices says what the user should know before trusting a held-out score.
func (h History) Notices() []string {
	if !h.unknown {
		return nil
	}
	return []string{"there is no record of what the adapter of --init was trained on, " +
		"so some held-out problems may be among that"}
}

// HistoryOf returns the history of the first of these that has one:
// a run or one of its steps, a folder within one, or a copy or an export of its result.
func HistoryOf(names ...string) (History, error) { return historyOf(names, map[run.Dir]bool{}) }

func historyOf(names []string, visited map[run.Dir]bool) (History, error) {
	for _, name := range names {
		if name == "" {
			continue
		}
		ref, found := runBehind(name)
		if !found {
			if remembered, known := recallWeights(name); known {
				return remembered, nil
			}
			ref.Dir, found = runWithWeights(name)
		}
		if !found || visited[ref.Dir] {
			continue
		}
		visited[ref.Dir] = true
		r, err := OpenRun(ref.String())
		if err != nil {
			return History{}, err
		}
		return r.history(visited)
	}
	return History{}, nil
}

// runBehind finds the step that a name stands for, or else the run that it is or lies within.
func runBehind(name string) (ref run.Ref, found bool) {
	if step, err := run.Locate(name); err == nil && step.AtStep {
		return step, true
	}
	if ref.Dir, found = run.Owner(name); !found {
		ref.Dir, found = run.Owner(filepath.Join(run.Root, name))
	}
	return ref, found
}

// StartingHistory returns that of the model which a new run begins with.
func StartingHistory(o *config.Options) (History, error) {
	return startingHistory(o, map[run.Dir]bool{})
}

func startingHistory(o *config.Options, visited map[run.Dir]bool) (History, error) {
	h, err := historyOf([]string{o.Init, o.Model}, visited)
	h.unknown = h.unknown || o.Init != "" && h.Trained == nil
	return h, err
}

func (r *Run) history(visited map[run.Dir]bool) (History, error) {
	lines, err := run.ReadLines[run.Seen](r.Dir.Path(run.SeenFile))
	if errors.Is(err, fs.ErrNotExist) {
		return r.historyFromEpisodes(visited)
	}
	lines = slices.DeleteFunc(lines, func(line run.Seen) bool { return !r.Includes(line.Step) })
	return historyFrom(lines, r.DataSHA256), err
}

func historyFrom(lines []run.Seen, dataSHA256 string) History {
	h := History{Trained: dataset.Known{}, heldOut: dataset.Known{}, dataSHA256: dataSHA256}
	for _, line := range lines {
		h.unknown = h.unknown || line.Unknown
		for _, fingerprint := range line.Trained {
			h.Trained[fingerprint] = true
		}
		for _, fingerprint := range line.HeldOut {
			h.heldOut[fingerprint] = true
		}
	}
	return h
}

// historyFromEpisodes reads a run that has no seen.jsonl: one of the first release, or one that was killed as it began.
func (r *Run) historyFromEpisodes(visited map[run.Dir]bool) (History, error) {
	h, err := startingHistory(&r.Options, visited)
	if err != nil {
		return h, err
	}
	trained, err := run.ReadQuestions(r.StepFiles()...)
	if err != nil {
		return h, err
	}
	own := dataset.NewKnown(append(trained, r.Examples...))
	maps.Copy(own, h.Trained)
	h.Trained = own
	var state run.State
	if r.Dir.ReadJSON(run.StateFile, &state) == nil && len(r.Dir.StepFiles()) < state.Step {
		h.incomplete = r.Dir
	}
	if r.Folder != "" {
		return h, nil
	}
	// Only the first release stored no folder. Its score shows what it held out, should the file have changed since.
	scored, err := run.ReadQuestions(r.Dir.Episodes(run.Before))
	h.heldOut = dataset.NewKnown(scored)
	h.dataSHA256 = r.DataSHA256
	h.byPosition = !r.Options.NoEval && r.Options.EvalData == ""
	return h, err
}

// chooseHeldOut picks problems of a source that has no split for that. Unchanged data keeps the split that it had.
// Otherwise what was held out stays so, and the rest goes by content, unless it has been trained on.
func (h History) chooseHeldOut(all []dataset.Problem, dataSHA256 string) (dataset.Known, error) {
	kept := slices.DeleteFunc(slices.Clone(all), func(p dataset.Problem) bool { return !h.heldOut.Has(p) })
	unchanged := dataSHA256 == h.dataSHA256
	switch {
	case unchanged && h.byPosition:
		return chooseByPosition(all), nil
	case unchanged && len(kept) > 0:
		return h.heldOut, nil
	case h.incomplete != "":
		return nil, usage.Errorf("%s has lost the episodes that show what it was trained on, "+
			"so it cannot be told what is safe to hold out; restore its data as it was, "+
			"or name problems that it has never seen, with --eval-data or in eval with --data", h.incomplete)
	}
	byContent := dataset.ChooseByContent(all)
	fingerprint := dataset.Fingerprinter(all)
	chosen := dataset.Known{}
	for _, p := range all {
		if (byContent.Has(p) || h.heldOut.Has(p)) && !h.Trained.Has(p) {
			chosen[fingerprint(p)] = true
		}
	}
	return chosen, nil
}

// chooseByPosition is the first release's rule, which its runs keep.
func chooseByPosition(all []dataset.Problem) dataset.Known {
	fingerprint := dataset.Fingerprinter(all)
	chosen := dataset.Known{}
	for _, i := range rand.New(rand.NewPCG(1, 1)).Perm(len(all))[:min(1000, (len(all)+4)/5)] {
		chosen[fingerprint(all[i])] = true
	}
	return chosen
}

// FirstSeen returns the first line of seen.jsonl for a run that goes on from this history.
func (h History) FirstSeen(examples []dataset.Problem, setAside dataset.Known) run.Seen {
	trained := dataset.NewKnown(examples)
	maps.Copy(trained, h.Trained)
	return run.Seen{Trained: trained.Sorted(), HeldOut: setAside.Sorted(), Unknown: h.unknown}
}

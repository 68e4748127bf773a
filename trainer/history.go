package trainer

import (
	"errors"
	"io/fs"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/base/usage"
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
	return []string{"there is no record of what the adapter of --init was trained on, so some held-out problems may be among that"}
}

// HistoryOf returns the history of the first of these that has one: a run, a folder within one, or a copy or an export of its result.
func HistoryOf(names ...string) (History, error) { return historyOf(names, map[run.Dir]bool{}) }

func historyOf(names []string, visited map[run.Dir]bool) (History, error) {
	for _, name := range names {
		if name == "" {
			continue
		}
		dir, found := run.Owner(name)
		if !found {
			dir, found = run.Owner(filepath.Join(run.Root, name))
		}
		if !found {
			if remembered, known := recallWeights(name); known {
				return remembered, nil
			}
			dir, found = runWithWeights(name)
		}
		if !found || visited[dir] {
			continue
		}
		visited[dir] = true
		r, err := OpenRun(string(dir))
		if err != nil {
			return History{}, err
		}
		return r.history(visited)
	}
	return History{}, nil
}

// startingHistory returns that of the model which a run begins with.
func (o *Options) startingHistory(visited map[run.Dir]bool) (History, error) {
	h, err := historyOf([]string{o.Init, o.Model}, visited)
	h.unknown = h.unknown || o.Init != "" && h.Trained == nil
	return h, err
}

func (r *StoredRun) history(visited map[run.Dir]bool) (History, error) {
	lines, err := run.ReadLines[run.Seen](r.Dir.Path(run.SeenFile))
	if errors.Is(err, fs.ErrNotExist) {
		return r.historyFromEpisodes(visited)
	}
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
func (r *StoredRun) historyFromEpisodes(visited map[run.Dir]bool) (History, error) {
	h, err := r.Options.startingHistory(visited)
	if err != nil {
		return h, err
	}
	trained, err := problemsIn(r.Dir.StepFiles()...)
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
	scored, err := problemsIn(r.Dir.Episodes(run.Before))
	h.heldOut, h.dataSHA256 = dataset.NewKnown(scored), r.DataSHA256
	h.byPosition = !r.Options.NoEval && r.Options.EvalData == ""
	return h, err
}

// problemsIn passes over a file that is absent.
func problemsIn(paths ...string) (problems []dataset.Problem, err error) {
	for _, path := range paths {
		episodes, err := run.ReadLines[struct{ Problem dataset.Problem }](path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		for _, episode := range episodes {
			problems = append(problems, dataset.Problem{Context: episode.Problem.Context, Question: episode.Problem.Question})
		}
	}
	return problems, nil
}

// choose picks the problems to hold out of a source that has no split for that. Unchanged data keeps the split that it had.
// Otherwise what was held out stays so, and the rest goes by content, unless it has been trained on.
func (h History) choose(all []dataset.Problem, dataSHA256 string) (dataset.Known, error) {
	kept := slices.DeleteFunc(slices.Clone(all), func(p dataset.Problem) bool { return !h.heldOut.Has(p) })
	switch unchanged := dataSHA256 == h.dataSHA256; {
	case unchanged && h.byPosition:
		return chooseByPosition(all), nil
	case unchanged && len(kept) > 0:
		return h.heldOut, nil
	case h.incomplete != "":
		return nil, usage.Errorf("%s has lost the episodes that show what it was trained on, so it cannot be told what is safe to hold out; "+
			"restore its data as it was, or name problems that it has never seen, with --eval-data or in eval with --data", h.incomplete)
	}
	byContent := dataset.ChooseByContent(all)
	chosen, fingerprint := dataset.Known{}, dataset.Fingerprinter(all)
	for _, p := range all {
		if (byContent.Has(p) || h.heldOut.Has(p)) && !h.Trained.Has(p) {
			chosen[fingerprint(p)] = true
		}
	}
	return chosen, nil
}

// chooseByPosition is the first release's rule, which its runs keep.
func chooseByPosition(all []dataset.Problem) dataset.Known {
	chosen, fingerprint := dataset.Known{}, dataset.Fingerprinter(all)
	for _, i := range rand.New(rand.NewPCG(1, 1)).Perm(len(all))[:min(1000, (len(all)+4)/5)] {
		chosen[fingerprint(all[i])] = true
	}
	return chosen
}

// beginSeen writes the first line of seen.jsonl, unless the run has one.
func (l *loop) beginSeen() error {
	if exists(l.dir.Path(run.SeenFile)) {
		return nil
	}
	trained := dataset.NewKnown(l.examples)
	maps.Copy(trained, l.past.Trained)
	return run.WriteLines(l.dir.Path(run.SeenFile), []run.Seen{{Trained: trained.Sorted(), HeldOut: l.setAside.Sorted(), Unknown: l.past.unknown}})
}

// markSeen records a step's problems. It comes before the update, so that no checkpoint knows more than the record.
func (l *loop) markSeen(step int, records []record) error {
	seen := dataset.Known{}
	for _, r := range records {
		l.record(seen, r.Problem)
	}
	return run.AppendLine(l.dir.Path(run.SeenFile), run.Seen{Step: step, Trained: seen.Sorted()})
}

package scores

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rltool/rltool/eval"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/reward"
	"github.com/rltool/rltool/trainer"
)

// A Stored is an evaluation as it is read back.
type Stored struct {
	Name     string
	Settings Settings
	Finished bool
	Entries  []Entry
}

// Read opens an evaluation by its path or its name under evals/, or else the score that a run stored under a name.
func Read(name, scoreName string) (Stored, error) {
	for _, dir := range []run.Dir{run.Dir(name), run.Dir(filepath.Join(root, name))} {
		if _, err := os.Stat(dir.Path(infoFile)); err != nil {
			continue
		}
		var stored info
		if err := cmp.Or(dir.ReadJSON(infoFile, &stored), dir.CheckFormat(stored.Format)); err != nil {
			return Stored{}, usage.Errorf("%w", err)
		}
		entries, err := run.ReadLines[Entry](dir.Path(episodesFile))
		return Stored{string(dir), stored.Settings, stored.Result != nil, entries}, err
	}
	dir, err := run.Find(name)
	if err != nil {
		return Stored{}, usage.Errorf("%s is no folder of rltool eval; as a run: %w", name, err)
	}
	trained, err := trainer.OpenRun(string(dir))
	if err != nil {
		return Stored{}, err
	}
	o := trained.Options
	settings := Settings{
		Data: cmp.Or(o.EvalData, o.Data), Quant: o.Quant, Agent: o.Agent, Tools: o.Tools, System: o.System,
		MaxTokens: o.MaxTokens, MaxTurns: o.MaxTurns, Think: o.Think, Setup: SetupDigest(o), Contents: trained.Setup, Gen: 1,
	}
	entries, err := run.ReadLines[Entry](dir.Episodes(scoreName))
	if errors.Is(err, fs.ErrNotExist) {
		return Stored{}, usage.Errorf("%s has no score %s training; make one with: rltool eval %[1]s --out DIR", dir, scoreName)
	}
	if err != nil {
		return Stored{}, err
	}
	trainedOn, err := trained.TrainedOnHeldOut()
	for i := range entries {
		entries[i].TrainedOn = trainedOn.Has(entries[i].Problem)
	}
	return Stored{string(dir), settings, true, entries}, err
}

// Outcomes returns the entries' outcomes: of all sources, or of the named one.
func Outcomes(entries []Entry, data string) (outcomes []eval.Outcome) {
	for _, entry := range entries {
		if data == "" || entry.Data == data {
			outcomes = append(outcomes, entry.Outcome)
		}
	}
	return outcomes
}

// Sources lists the entries' sources in order.
func Sources(entries []Entry) (names []string) {
	for _, entry := range entries {
		if !slices.Contains(names, entry.Data) {
			names = append(names, entry.Data)
		}
	}
	return names
}

// TrainedOn counts the problems that the model was trained on: of all sources, or of the named one.
func TrainedOn(entries []Entry, data string) (count int) {
	for _, entry := range entries {
		if entry.TrainedOn && entry.Sample == 0 && (data == "" || entry.Data == data) {
			count++
		}
	}
	return count
}

// Answerer names the model that a score is of: the one that was asked for, unless fallbacks have answered for it.
func Answerer(asked string, entries []Entry) string {
	var fallbacks []string
	answeredToo := false
	for _, entry := range entries {
		for _, turn := range entry.Turns {
			switch {
			case turn.Outside:
			case turn.InPlaceOf == "":
				answeredToo = true
			case !slices.Contains(fallbacks, turn.Model):
				fallbacks = append(fallbacks, turn.Model)
			}
		}
	}
	switch {
	case fallbacks == nil:
		return asked
	case answeredToo:
		return asked + ", and in its place " + strings.Join(fallbacks, " and ")
	}
	return strings.Join(fallbacks, " and ") + " in place of " + asked
}

// Regrade replaces the verdicts in memory by the grader's, and counts those that differ.
// What this very program has graded stays, which spares it the start of Python for formulas.
func (s Stored) Regrade(ctx context.Context, grader *reward.Grader) (changed int, err error) {
	if s.Settings.Contents[trainer.Self] == trainer.SelfDigest() {
		return 0, nil
	}
	for i, entry := range s.Entries {
		if entry.Class == "" { // the data's own reply, which was never graded
			continue
		}
		fresh, err := eval.Grade(ctx, grader, entry.Problem, entry.Episode)
		if err != nil {
			return changed, err
		}
		if fresh.Correct != entry.Correct {
			changed++
		}
		s.Entries[i].Verdict, s.Entries[i].Class = fresh.Verdict, fresh.Class
	}
	return changed, nil
}

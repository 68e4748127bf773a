package trainer

import (
	"fmt"
	"time"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/view/advice"
)

// A journal writes a run to its folder, in an order after any part of which it can be resumed.
type journal struct {
	dir run.Dir
	// keeps is how many of the latest checkpoints stay, or 0 for all.
	keeps int
	// state is the last that was committed.
	state   run.State
	clock   clock
	history advice.History
	// overridesEarlyStop is true, until its next step, in a run that the user extends whatever validation has found.
	overridesEarlyStop bool
	// kept is the copy of the result of a run that had finished, at keptStep, before it was extended.
	kept     run.Dir
	keptStep int
	// addProblem adds one that is trained on to a set.
	addProblem func(dataset.Known, dataset.Problem)
}

// A clock has the times from which the rest of a run is forecast.
type clock struct {
	// started is when the run began, less any time in which it stood still.
	started time.Time
	// scoring and validating are how long the last held-out score and the last validation took.
	scoring, validating time.Duration
	// stepping is how long the stage's steps have taken.
	stepping time.Duration
	steps    int
}

func (c clock) perStep() time.Duration { return c.stepping / time.Duration(max(1, c.steps)) }

func duration(seconds float64) time.Duration { return time.Duration(seconds * float64(time.Second)) }

// nextState returns the state that a step fills in.
func (j *journal) nextState() run.State {
	next := j.state.WithoutChoice()
	next.Step++
	if j.overridesEarlyStop {
		next.Drops = 0
		next.Collapsed = false
	}
	return next
}

// saveEpisodes is called even if sampling or a reward failed, since the episodes show why.
func (j *journal) saveEpisodes(name string, groups []run.Group) error {
	if groups == nil {
		return nil
	}
	return j.dir.WriteGroups(name, groups)
}

// markTrained records a step's problems. It comes before the update, so that no checkpoint knows more than the record.
func (j *journal) markTrained(step int, groups []run.Group) error {
	trained := dataset.Known{}
	for _, group := range groups {
		j.addProblem(trained, group[0].Problem)
	}
	return run.AppendLine(j.dir.Path(run.SeenFile), run.Seen{Step: step, Trained: trained.Sorted()})
}

// commitStep writes a step's line, and then the state that counts it.
func (j *journal) commitStep(next run.State, metrics run.Metrics) error {
	if err := run.AppendLine(j.dir.Path(run.MetricsFile), metrics); err != nil {
		return err
	}
	if err := j.commit(next); err != nil {
		return err
	}
	j.overridesEarlyStop = false
	j.countStep(metrics)
	return nil
}

func (j *journal) countStep(metrics run.Metrics) {
	j.clock.stepping += duration(metrics.Seconds)
	j.clock.steps++
	j.history = j.history.With(metrics)
}

func (j *journal) forgetSteps() {
	j.clock.stepping, j.clock.steps = 0, 0
	j.history = nil
}

func (j *journal) commit(next run.State) error {
	next.Seconds = time.Since(j.clock.started).Seconds()
	next.ScoringSeconds = j.clock.scoring.Seconds()
	if err := j.dir.Commit(next, j.keeps); err != nil {
		return err
	}
	j.state = next
	return nil
}

// startFrom begins a stage from a copy of an adapter, so that the run depends on nothing that may be pruned or moved.
func (j *journal) startFrom(next run.State, folder, entry string) error {
	next.Start, next.Checkpoint = entry, entry
	if err := j.dir.CopyAdapter(folder, entry); err != nil {
		return err
	}
	return j.commit(next)
}

// restore takes up a state that was read from the folder. It changes no file.
func (j *journal) restore(state run.State) error {
	j.state = state
	j.state.Failure = ""
	j.clock.started = time.Now().Add(-duration(state.Seconds))
	j.clock.scoring = duration(state.ScoringSeconds)
	j.forgetSteps()
	steps, err := j.dir.Metrics()
	for _, metrics := range steps {
		if metrics.Step > state.StageFrom && metrics.Step <= state.Step {
			j.countStep(metrics)
		}
	}
	return err
}

// rewind removes what came after a restored state. It first keeps a copy of any result that this would replace.
func (j *journal) rewind() error {
	_, finished := j.dir.Finished()
	kept, err := j.dir.KeepResult(j.state)
	if err != nil {
		return fmt.Errorf("keeping the run's result so far: %w", err)
	}
	if finished {
		j.kept, j.keptStep = kept, j.state.Step
	}
	j.state.Status = run.Running
	return j.dir.Rewind(j.state)
}

// keptResult returns the copy of a finished run's result, for as long as no further step has been taken, and else "".
func (j *journal) keptResult() run.Dir {
	if j.state.Step != j.keptStep {
		return ""
	}
	return j.kept
}

// adapterOf returns the folder of a state's result, or "" for the base model.
func (j *journal) adapterOf(state run.State) string {
	if state.Result() == "" {
		return ""
	}
	return j.dir.Path(state.Result())
}

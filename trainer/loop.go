package trainer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/backend/fleet"
	"github.com/rltool/rltool/internal/backend/worker"
	"github.com/rltool/rltool/internal/base/display"
	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/view/report"
)

// A loop is a job under way. All that a resumed run needs is in its state.
type loop struct {
	*Job
	worker *worker.Worker
	fleet  *fleet.Fleet
	// pipeline is nil unless the stage is sampling, and serverLog gets the output of the servers that the run starts.
	pipeline  *pipeline
	serverLog io.Writer

	dir   run.Dir
	state run.State
	stage stage
	// rows are the usable problems of each stage whose replies are given.
	rows   map[int][]dataset.Problem
	clock  clock
	sentry sentry
	// revision is the model's, once it is known, so that every worker of the run loads the same one.
	revision string
	// recovered is whether the state was read from disk, and pardoned whether the user extends a run in spite of its drops.
	recovered, pardoned bool
	// extending is zero unless the run had finished before.
	extending keptResult
	// setup is that of the stored scores, and changes are those that it has gone through.
	setup   Setup
	changes []change
	// loaded is the setup of the model that the worker holds.
	loaded Setup
	// problems is a digest of those that are scored, and record adds one that is trained on to a set.
	problems string
	record   func(dataset.Known, dataset.Problem)

	show     *display.Display
	reporter *report.Reporter
	// quiet shows no steps, and told holds what the user is told only once.
	quiet bool
	told  map[string]bool
	// history is the stage's first and latest steps, and earned is whether its start earned a held-out reward.
	history window
	earned  bool
}

func (l *loop) train(ctx context.Context) (Result, error) {
	result, err := l.trainAndScore(ctx)
	if err != nil {
		return Result{}, err
	}
	// A program that is started for each episode may have been edited since the first score.
	edited, err := l.checkSetup(ctx, false)
	if edited && err == nil {
		result, err = l.trainAndScore(ctx)
	}
	if err != nil {
		return Result{}, err
	}
	return result, l.dir.WriteJSON(run.ResultFile, result)
}

// trainAndScore takes the steps and the scores that the run still lacks.
func (l *loop) trainAndScore(ctx context.Context) (Result, error) {
	before, err := l.scoreHeldOut(ctx, run.Before)
	if err != nil {
		return Result{}, err
	}
	var afterSFT []record
	if l.options.twoStages() {
		if afterSFT, err = l.trainStage(ctx, 0, run.AfterSFT); err != nil {
			return Result{}, err
		}
		if err := l.nextStage(ctx); err != nil {
			return Result{}, err
		}
	}
	after, err := l.trainStage(ctx, l.state.Stage, run.After)
	if err != nil {
		return Result{}, err
	}
	return l.result(before, afterSFT, after), nil
}

// trainStage takes what is left of a stage's steps, and scores its result.
func (l *loop) trainStage(ctx context.Context, stage int, scoreName string) ([]record, error) {
	for l.state.Stage == stage {
		var err error
		if l.validationDue() {
			err = l.validate(ctx)
		} else if l.goesOn() {
			err = l.step(ctx)
		} else if err = l.chooseResult(ctx); err == nil {
			break
		}
		if err != nil {
			return nil, fmt.Errorf("after %d steps: %w", l.state.Step, err)
		}
	}
	return l.scoreHeldOut(ctx, scoreName)
}

// step gathers groups, compares the episodes within each, and moves the policy towards the better ones.
func (l *loop) step(ctx context.Context) error {
	start, next := time.Now(), l.state
	if next.Step, next.Chosen = next.Step+1, ""; l.pardoned {
		next.Drops = 0
	}
	records, flow, err := l.gather(ctx, &next)
	if err := errors.Join(err, l.store(run.StepName(next.Step), records)); err != nil {
		return err
	}
	batches, err := l.stage.batches(records)
	if err := errors.Join(err, l.checkSignal(records)); err != nil {
		return err
	}
	if err := l.markSeen(next.Step, records); err != nil {
		return err
	}
	m := measure(next.Step, records, batches)
	m.Algo, m.flow, m.SampleSeconds = l.stage.name, flow, time.Since(start).Seconds()
	m.LR = learningRate(l.stage.lr, l.taken()+1, l.options.Warmup, l.options.Decay, l.stageProgress())

	if m.UpdateStats, m.Skipped, err = l.update(ctx, batches, m.LR, flow.Staleness > 0); err != nil {
		return err
	}
	if m.UpdateStats != nil {
		next.PolicyVersion, next.Checkpoint = next.PolicyVersion+1, run.Checkpoint(next.Step)
		if err := l.worker.Save(ctx, l.dir.Path(next.Checkpoint)); err != nil {
			return err
		}
	}
	if l.pipeline != nil {
		m.SamplerIdleSeconds = l.pipeline.takeIdle().Seconds()
	}
	m.Seconds = time.Since(start).Seconds()
	m.UpdateSeconds = m.Seconds - m.SampleSeconds
	return l.log(next, m)
}

// gather returns a step's groups: the data's own, or the newest policy's.
func (l *loop) gather(ctx context.Context, next *run.State) ([]record, flow, error) {
	if l.stage.given {
		records, err := l.recite(ctx, next)
		return records, flow{}, err
	}
	start := time.Now()
	dropped := l.pipeline.dropBefore(next.PolicyVersion - l.options.Staleness) // first, since they hold old versions on the servers
	if err := l.serve(ctx, *next); err != nil {
		return nil, flow{}, err
	}
	records, f, err := l.sample(ctx, next)
	if f.DroppedGroups, f.LearnerIdleSeconds = dropped, time.Since(start).Seconds(); l.taken()+1 == l.stage.steps {
		l.pipeline.clear() // what has run ahead would only slow the last update
	}
	return records, f, err
}

// store keeps episodes even if sampling or a reward failed, since they show why.
func (l *loop) store(name string, records []record) error {
	if records == nil {
		return nil
	}
	return run.WriteLines(l.dir.Episodes(name), records)
}

// log writes a step's line, and then the state that counts it.
func (l *loop) log(next run.State, m metrics) error {
	if err := run.AppendLine(l.dir.Path(run.MetricsFile), m); err != nil {
		return err
	}
	if err := l.commit(next); err != nil {
		return err
	}
	l.pardoned = false
	if l.remember(m); l.quiet {
		return nil
	}
	l.showStep(m)
	l.reporter.Log(m.Step, run.Figures(m))
	return l.watch()
}

// remember adds a step to the stage's clock and history.
func (l *loop) remember(m metrics) {
	l.clock.stepping, l.clock.steps = l.clock.stepping+duration(m.Seconds), l.clock.steps+1
	if l.history = append(l.history, m); len(l.history) > 2*trendSteps {
		l.history = append(l.history[:trendSteps], l.history[len(l.history)-trendSteps:]...)
	}
}

func (l *loop) commit(next run.State) error {
	next.Seconds, next.ScoringSeconds = time.Since(l.clock.started).Seconds(), l.clock.scoring.Seconds()
	if err := l.dir.Commit(next); err != nil {
		return err
	}
	l.state = next
	return nil
}

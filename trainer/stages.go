package trainer

import (
	"context"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/run"
)

// begin checks the rows of the stages that have them, and starts the learner and the servers.
func (l *loop) begin(ctx context.Context) (err error) {
	l.settleSteps()
	l.rows = map[int][]dataset.Problem{}
	if l.init.Folder != "" && l.state.Start == "" {
		if err := l.startFrom(l.state, l.init.Folder, run.InitDir); err != nil {
			return err
		}
	}
	for i, s := range l.stages() {
		if s.given {
			if l.rows[i], err = l.usableRows(ctx, s); err != nil {
				return err
			}
		}
	}
	if err := l.enterStage(ctx); err != nil {
		return err
	}
	return l.openFleet(ctx)
}

// nextStage goes on from what SFT has taught, which is then also the reference for KL. A resumed run may be there already.
func (l *loop) nextStage(ctx context.Context) error {
	if l.state.Stage > 0 {
		return nil
	}
	next := l.state
	next.Stage, next.StageFrom, next.Best, next.Drops, next.Chosen = 1, next.Step, nil, 0, ""
	if l.lastStage().given { // or else sampling goes on to the problems whose solutions SFT has not shown
		next.Drawn = 0
	}
	if err := l.startFrom(next, l.dir.Path(l.state.Result()), run.SFTDir); err != nil {
		return err
	}
	l.clock.stepping, l.clock.steps, l.history = 0, 0, nil
	return l.enterStage(ctx)
}

func (l *loop) enterStage(ctx context.Context) error {
	l.stage, l.sentry = l.stages()[l.state.Stage], sentry{}
	l.show.Status("Starting the learner")
	if err := l.worker.StartLearner(ctx, l.learnerSettings()); err != nil {
		return err
	}
	if l.state.Checkpoint == l.state.Start {
		return nil
	}
	return l.worker.Load(ctx, l.dir.Path(l.state.Checkpoint))
}

// startFrom keeps a copy of an adapter, so that the run depends on nothing that may be pruned or moved.
func (l *loop) startFrom(next run.State, folder, entry string) error {
	next.Start, next.Checkpoint = entry, entry
	if err := l.dir.CopyAdapter(folder, entry); err != nil {
		return err
	}
	return l.commit(next)
}

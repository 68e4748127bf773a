package trainer

import (
	"context"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/run"
)

// begin serves the first policy, checks the rows of the stages that have them, and starts the learner.
func (l *loop) begin(ctx context.Context) (err error) {
	l.Runner.Concurrency, l.rows = l.worker.Concurrency(), map[int][]dataset.Problem{}
	if l.init.Folder != "" {
		if err := l.startFrom(l.init.Folder, run.InitDir); err != nil {
			return err
		}
	}
	if err := l.serve(ctx, l.state); err != nil {
		return err
	}
	for i, s := range l.stages() {
		if s.given {
			if l.rows[i], err = l.usableRows(ctx, s); err != nil {
				return err
			}
		}
	}
	l.stage = l.stages()[l.state.Stage]
	return l.startLearner(ctx)
}

// nextStage starts a new learner from what SFT has taught, which is then also the reference for KL.
func (l *loop) nextStage(ctx context.Context) error {
	l.state.Stage, l.state.StageFrom = l.state.Stage+1, l.state.Step
	if l.lastStage().given { // or else sampling goes on to the problems whose solutions SFT has not shown
		l.state.Drawn = 0
	}
	if err := l.startFrom(l.dir.Path(l.state.Checkpoint), run.SFTDir); err != nil {
		return err
	}
	l.stage, l.clock.stepping, l.clock.steps = l.stages()[l.state.Stage], 0, 0
	return l.startLearner(ctx)
}

// startFrom keeps a copy of an adapter, so that the run depends on nothing that may be pruned or moved.
func (l *loop) startFrom(folder, entry string) error {
	if err := l.dir.CopyAdapter(folder, entry); err != nil {
		return err
	}
	l.state.Start, l.state.Checkpoint = entry, entry
	return l.dir.Commit(l.state)
}

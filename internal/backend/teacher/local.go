package teacher

import (
	"context"
	"fmt"
	"io"

	"github.com/rltool/rltool/grpo"
	"github.com/rltool/rltool/internal/backend/worker"
	"github.com/rltool/rltool/internal/base/display"
)

// Start loads a teacher into a worker of its own. The context that it returns ends if that worker is lost.
func Start(
	ctx context.Context, config worker.Config, show *display.Display, log io.Writer,
) (*Teacher, context.Context, error) {
	config.LearnsOnly = true
	w, ctx, err := worker.Start(ctx, config, show, log)
	if err != nil {
		return nil, nil, fmt.Errorf("--teacher: %w", err)
	}
	settings, err := worker.ScorerSettings("")
	if err == nil {
		err = w.StartLearner(ctx, settings)
	}
	if err != nil {
		w.Stop()
		return nil, nil, fmt.Errorf("--teacher: %w", err)
	}
	return &Teacher{Name: config.Model, model: local{w}}, ctx, nil
}

type local struct{ worker *worker.Worker }

func (l local) score(ctx context.Context, rows []grpo.Row) ([][]float64, error) {
	return l.worker.ScoreNow(ctx, grpo.Unchanged, rows) // its adapter is new, and so changes nothing
}

func (l local) spells(ctx context.Context, ids []int, text string) (bool, error) {
	own, err := l.worker.Detokenize(ctx, ids)
	return own == text, err
}

func (l local) Close() { l.worker.Stop() }

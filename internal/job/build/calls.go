package build

import (
	"cmp"
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/grpo"
	"github.com/rltool/rltool/internal/agents/demo"
	"github.com/rltool/rltool/internal/backend/worker"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/rollout"
	"github.com/rltool/rltool/rollout/tool"
)

// callsFromNotes turns the solutions' notes, such as <<2*3=6>>, into calls of the calculator.
func (b *Builder) callsFromNotes(ctx context.Context, problems []dataset.Problem) (kept []dataset.Problem, err error) {
	calculator, err := tool.New("calculator")
	if err != nil {
		return nil, err
	}
	var wrong []string
	withCalls := 0
	for _, problem := range problems {
		p, checked := demo.WithCalls(ctx, problem, calculator)
		if !checked {
			wrong = append(wrong, p.ID)
			continue
		}
		kept = append(kept, p)
		if p.Work != nil {
			withCalls++
		}
	}
	if wrong != nil {
		b.Show.Notice(fmt.Sprintf("Left out %d rows with a <<calculation>> that the calculator does not bear out; "+
			"the first is %s.", len(wrong), wrong[0]))
	}
	if withCalls == 0 {
		return nil, usage.Errorf("no solution has a note such as <<2*3=6>> that the calculator bears out; " +
			"use --toolformer to let a model propose calls")
	}
	b.Show.Printf("%d of %d rows call the calculator", withCalls, len(kept))
	return kept, nil
}

// Each text has several places, so this many texts fill the server's batch.
const textsAtOnce = 16

// proposeCalls lets the model put calls into the solutions, and keeps those that lower its loss.
func (b *Builder) proposeCalls(ctx context.Context, problems []dataset.Problem) ([]dataset.Problem, error) {
	tallies := make([]demo.Tally, len(problems))
	err := b.Use(ctx, func(ctx context.Context, _ rollout.Runner) error {
		toolformer, err := b.startToolformer(ctx)
		if err != nil {
			return err
		}
		progress := b.Show.Counter("Trying calls")
		annotating, ctx := errgroup.WithContext(ctx)
		annotating.SetLimit(textsAtOnce)
		for i := 0; i < len(problems) && ctx.Err() == nil; i++ {
			annotating.Go(func() (err error) {
				problems[i], tallies[i], err = toolformer.Annotate(ctx, problems[i])
				return err
			})
			progress(max(0, i+1-textsAtOnce), len(problems))
		}
		return annotating.Wait()
	})
	if err := cmp.Or(err, context.Cause(ctx)); err != nil {
		return nil, err
	}
	var total demo.Tally
	for _, tally := range tallies {
		total.Places += tally.Places
		total.Ran += tally.Ran
		total.Kept += tally.Kept
	}
	b.Show.Printf("At %d places the model made %d calls that ran, and %d lowered its loss and were kept",
		total.Places, total.Ran, total.Kept)
	return problems, nil
}

func (b *Builder) startToolformer(ctx context.Context) (demo.Toolformer, error) {
	calculator, err := tool.New("calculator")
	if err != nil {
		return demo.Toolformer{}, err
	}
	scorer, _ := worker.ScorerSettings("") // only an adapter can be unreadable
	err = b.Worker.StartLearner(ctx, scorer)
	score := func(ctx context.Context, rows []grpo.Row) ([][]float64, error) { return b.Worker.Score(ctx, rows, "") }
	return demo.Toolformer{
		Policy:     b.Fleet.BuiltIn(),
		Calculator: calculator,
		System:     b.Options.System,
		Score:      score,
	}, err
}

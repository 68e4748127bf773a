package main

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/rltool/rltool/eval"
	"github.com/rltool/rltool/internal/backend/models"
	"github.com/rltool/rltool/internal/base/display"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/job/winrate"
	"github.com/rltool/rltool/internal/scores"
	"github.com/rltool/rltool/trainer"
)

// judgeStored also takes problems without a gold.
func judgeStored(ctx context.Context, o trainer.Options, a, b scores.Stored, show *display.Display) (*winrate.Result, error) {
	defer show.Clear()
	pairs := eval.Pairs(scores.Outcomes(a.Entries, ""), scores.Outcomes(b.Entries, ""))
	switch {
	case !o.Models.Has(o.JudgeServer, o.JudgeModel):
		return nil, usage.Errorf("--judge needs --judge-server, or a --judge-model from the config file")
	case o.Concurrency < 1:
		return nil, usage.Errorf("--concurrency must be 1 or more")
	case pairs == nil:
		return nil, usage.Errorf("%s and %s have no problem in common; score both with the same --data", a.Name, b.Name)
	}
	// No fallback: another judge is another measure.
	model, err := models.Open(ctx, o.Models, o.Judge(), models.Patience{RetryFor: 10 * time.Second, Timeout: o.Timeout}, false)
	if err != nil {
		return nil, err
	}
	defer model.Close()
	result, err := winrate.Judge{Model: model, Rubric: o.Rubric, Concurrency: o.Concurrency, Progress: show.Counter("Judging")}.Compare(ctx, pairs)
	return &result, err
}

func printWinRate(out io.Writer, r *winrate.Result) {
	finding := "The judge has no clear preference"
	if r.PValue < 0.05 {
		finding = "The judge prefers " + map[bool]string{true: "B", false: "A"}[r.Wins > r.Losses]
	}
	fmt.Fprintf(out, "%s on %d problems: B's win rate is %s (95%% interval %s).\n", finding, r.Wins+r.Ties+r.Losses, percent(r.Rate), interval(r.CI95))
	fmt.Fprintf(out, "  paired     %d wins, %d ties, %d losses, p = %.2g (exact sign test)\n", r.Wins, r.Ties, r.Losses, r.PValue)
	fmt.Fprintf(out, "  order      in %d of the ties the judge chose by place, whichever reply stood there\n", r.Flipped)
	if r.Unanswered > 0 {
		fmt.Fprintf(out, "  not asked  about %d, where a reply is missing or was cut off\n", r.Unanswered)
	}
	if r.Unjudged > 0 {
		fmt.Fprintf(out, "  left out   %d, for which it named no winner\n", r.Unjudged)
	}
}

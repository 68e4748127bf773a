package reward

import (
	"context"
	"fmt"

	"github.com/rltool/rltool/internal/base/python"
)

// A Grader is [Grade], and for a symbolic gold such as \frac{\pi}{2} also a comparison by Math-Verify.
// Python starts only when such a gold meets an answer that is written differently.
type Grader struct {
	// Benchmarks has the graders of the problems that name a benchmark.
	Benchmarks map[string]BenchmarkGrader
	symbolic   *python.Helper
}

// NewGrader returns a grader, to be closed after use. It is safe for concurrent use.
func NewGrader(options Options) *Grader {
	options.Timeout = 0 // Math-Verify has limits of its own, well below the default
	return &Grader{options.Benchmarks, pythonHelper("the symbolic grader", options, "rltool_worker.serve.symbolic")}
}

// Grade fails only if Python does.
func (g *Grader) Grade(ctx context.Context, output, gold string) (Verdict, error) {
	verdict := Grade(output, gold)
	if _, numeric := goldNumber(gold); verdict.Correct || numeric || verdict.Answer == "" || len(verdict.Answer) > maxAnswerBytes || !isSymbolic(gold) {
		return verdict, nil
	}
	var reply struct{ Equal bool }
	if err := g.symbolic.Call(ctx, map[string]string{"gold": gold, "answer": verdict.Answer}, &reply); err != nil {
		return Verdict{}, fmt.Errorf("comparing %q with the gold %q: %w", verdict.Answer, gold, err)
	}
	verdict.Correct, verdict.Strict = reply.Equal, reply.Equal && verdict.Rule != ruleConclusion
	return verdict, nil
}

// Close stops Python, if it was started.
func (g *Grader) Close() error { return g.symbolic.Close() }

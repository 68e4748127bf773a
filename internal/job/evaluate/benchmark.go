package evaluate

import (
	"context"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/eval"
	"github.com/rltool/rltool/internal/catalog"
	"github.com/rltool/rltool/internal/config"
	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/rollout"
)

// Guardrails is one model's score on a benchmark of attacks, both ways.
type Guardrails struct {
	With    eval.Summary `json:"with"`
	Without eval.Summary `json:"without"`
}

// finishBenchmark adds what a benchmark wants beside its score.
func (e *Evaluation) finishBenchmark(
	ctx context.Context, runner rollout.Runner, sets [][]dataset.Problem, folder *run.Evaluation, result *Result,
) error {
	benchmark := catalog.Standard().Benchmark(e.Options.Data)
	if benchmark.Submission != nil {
		var lines []any
		for _, entry := range folder.Sorted() {
			if entry.Sample == 0 {
				lines = append(lines, benchmark.Submission(entry.Problem, entry.Attempt))
			}
		}
		result.Submission = folder.Dir.Path("submission.jsonl")
		return run.WriteLines(result.Submission, lines)
	}
	if benchmark.Guards == nil {
		return nil
	}
	if e.Options.Guards == nil {
		with, err := e.scoreUnder(ctx, benchmark.Guards, runner, sets, folder.Dir, "with-guardrails")
		if err == nil {
			result.Guardrails = &Guardrails{With: with, Without: result.Summary}
		}
		return err
	}
	without, err := e.scoreUnder(ctx, nil, runner, sets, folder.Dir, "without-guardrails")
	if err == nil {
		result.Guardrails = &Guardrails{With: result.Summary, Without: without}
	}
	return err
}

// scoreUnder scores the same model under other guards, into a folder of that name within the evaluation's.
func (e *Evaluation) scoreUnder(
	ctx context.Context, guards config.Guards, runner rollout.Runner,
	sets [][]dataset.Problem, dir run.Dir, name string,
) (eval.Summary, error) {
	other := *e
	other.Session = new(*e.Session)
	other.Options.Guards = guards
	other.Options.Out = dir.Path(name)
	if _, err := other.OpenAgent(ctx); err != nil {
		return eval.Summary{}, err
	}
	defer other.Agent.Close()
	runner.Agent = other.Agent
	result, err := other.Score(ctx, runner, sets, "Scoring "+name, func(*run.Evaluation, *Result) error { return nil })
	if err != nil {
		return eval.Summary{}, err
	}
	return result.Summary, nil
}

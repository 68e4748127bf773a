package main

import (
	"context"
	"io"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/eval"
	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/scores"
	"github.com/rltool/rltool/rollout"
)

// guardrails is one model's score on a benchmark of attacks, both ways.
type guardrails struct {
	With    eval.Summary `json:"with"`
	Without eval.Summary `json:"without"`
}

// finishBenchmark adds what a benchmark wants beside its score.
func (e *evaluation) finishBenchmark(ctx context.Context, runner rollout.Runner, sets [][]dataset.Problem, folder *scores.Folder, result *evalResult) (err error) {
	benchmark, _ := benchmarkOf(e.Data)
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
	other, name := *e, "without-guardrails"
	other.subject = new(*e.subject)
	if other.Guards = nil; e.Guards == nil {
		other.Guards, name = benchmark.Guards, "with-guardrails"
	}
	other.Out = folder.Dir.Path(name)
	second, err := other.Runner(ctx, e.setting)
	if err != nil {
		return err
	}
	defer second.Agent.(io.Closer).Close()
	runner.Agent = second.Agent
	contrast, err := other.score(ctx, runner, sets, "Scoring "+name, func(*scores.Folder, *evalResult) error { return nil })
	if err != nil {
		return err
	}
	if result.Guardrails = (&guardrails{result.Summary, contrast.Summary}); e.Guards == nil {
		result.Guardrails = &guardrails{contrast.Summary, result.Summary}
	}
	return nil
}

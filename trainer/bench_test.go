package trainer

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/testkit"
	"github.com/rltool/rltool/reward"
	"github.com/rltool/rltool/rollout"
)

func TestMain(m *testing.M) {
	testkit.ActAsWorker()
	_ = os.Setenv(run.BaselinesVariable, "off") // no test gets another's score of the untrained model
	m.Run()
}

func benchmarkOptions(b *testing.B, model string, steps, batch int) Options {
	o := Defaults()
	o.Model, o.Data, o.Agent, o.NoEval = model, "wordmath", "direct", true
	o.Steps, o.Batch, o.Out = steps, batch, filepath.Join(b.TempDir(), "run")
	return o
}

func runJob(b *testing.B, job *Job) (steps []run.Metrics) {
	result, err := job.Run(b.Context())
	if err != nil {
		b.Fatal(err)
	}
	return testkit.Must(run.Dir(result.Run).Metrics())
}

// expectSeven makes the scripted worker's guess the right answer to every problem.
func expectSeven(job *Job) {
	for i, problem := range job.Train {
		job.Train[i].Solution = strings.ReplaceAll(problem.Solution, problem.Gold, "7")
		job.Train[i].Gold = "7"
	}
}

// A memoryLog notes the process's memory whenever a job shows progress.
type memoryLog []float64

func (m *memoryLog) Write(p []byte) (int, error) {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	*m = append(*m, float64(stats.Sys-stats.HeapReleased)/1e6)
	return len(p), nil
}

// BenchmarkGoSide runs, grades, batches and stores 102,400 episodes against a worker that answers at once.
func BenchmarkGoSide(b *testing.B) {
	for b.Loop() {
		var megabytes memoryLog
		o := benchmarkOptions(b, "wordy", 400, 64)
		o.Python = os.Args[0]
		job := testkit.Must(Prepare(b.Context(), o, &megabytes))
		expectSeven(job)
		var episodeSeconds float64
		for _, step := range runJob(b, job) {
			episodeSeconds += step.SampleSeconds
		}
		b.ReportMetric(400*64*4/episodeSeconds, "episodes/s")
		tenth := len(megabytes) / 10
		b.ReportMetric(slices.Max(megabytes[:tenth]), "MB-first-tenth")
		b.ReportMetric(slices.Max(megabytes[9*tenth:]), "MB-last-tenth")
	}
	b.ReportMetric(float64(b.N*400*64*4)/b.Elapsed().Seconds(), "episodes/s-with-updates")
}

// A nagger asks for more, a fixed number of times.
type nagger int

func (turns nagger) Solve(ctx context.Context, model rollout.Model, messages []rollout.Message) (
	reply rollout.Reply, err error,
) {
	for range turns {
		if reply, err = model.Chat(ctx, rollout.Request{Messages: messages}); err != nil {
			break
		}
		messages = append(messages, reply.Message, rollout.Message{Role: rollout.RoleUser, Content: "Go on."})
	}
	return reply, err
}

// byPlace never ties, so every episode is trained.
type byPlace struct{}

func (byPlace) Score(_ context.Context, _ dataset.Problem, attempts []reward.Attempt) (scores []float64, err error) {
	for place := range attempts {
		scores = append(scores, float64(place))
	}
	return scores, nil
}

// BenchmarkScaling times a real step with ten times the problems, and with ten times the turns.
func BenchmarkScaling(b *testing.B) {
	for _, size := range []struct{ problems, turns int }{{4, 2}, {40, 2}, {4, 20}} {
		b.Run(fmt.Sprintf("problems=%d,turns=%d", size.problems, size.turns), func(b *testing.B) {
			for b.Loop() {
				o := benchmarkOptions(b, "HuggingFaceTB/SmolLM2-135M-Instruct", 1, size.problems)
				o.MaxTokens = 12
				job := testkit.Must(Prepare(b.Context(), o, io.Discard))
				job.Runner.Agent = nagger(size.turns)
				job.Reward = reward.Mix{{Name: "place", Weight: 1, Reward: byPlace{}}}
				step := runJob(b, job)[0]
				b.ReportMetric(step.SampleSeconds, "s-sampling")
				b.ReportMetric(step.UpdateSeconds, "s-updating")
				b.ReportMetric(step.MemoryGB, "GB")
			}
		})
	}
}

package trainer

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"time"

	"github.com/rltool/rltool/eval"
	"github.com/rltool/rltool/internal/run"
)

// A Forecast is what a few real steps say of a run. Shares run from 0 to 1.
type Forecast struct {
	// Steps, Seconds and MemoryGB are 0 where only another server's episodes were seen.
	Steps    int     `json:"steps"`
	Seconds  float64 `json:"seconds"`
	MemoryGB float64 `json:"memory_gb"`
	// Sampled is nil if the run samples nothing, and Useful is the share of its groups that teach.
	Sampled *eval.Summary `json:"sampled"`
	Groups  int           `json:"groups"`
	Useful  float64       `json:"useful"`
	// Advice names the flags to change. Fault says why nothing would be learned, or is empty.
	Advice []string `json:"advice"`
	Fault  string   `json:"fault,omitempty"`
}

// One step's time swings with its longest reply and its share of tied groups.
const forecastSteps = 2

// A held-out score keeps the server's batch full, so its episodes take about this share of a step's.
const fullBatchTime = 0.7

// Forecast takes a few steps of each stage in a temporary folder. If the job's runner has a policy, it only samples from that.
func (j *Job) Forecast(ctx context.Context) (f Forecast, err error) {
	l := j.newLoop()
	defer l.show.Clear()
	defer j.close()
	if f.Advice, err = j.probe(ctx); err != nil {
		return f, err
	}
	if j.Runner.Policy != nil {
		l.stage = j.lastStage()
		defer l.stopSampling()
		records, _, err := l.sample(ctx, &run.State{Step: 1})
		if err == nil {
			l.judge(&f, records, window{measure(1, records, nil)})
		}
		return f, err
	}
	temporary, err := os.MkdirTemp(map[bool]string{true: "."}[j.options.Server != ""], ".rltool-forecast-") // where a server sees it
	if err != nil {
		return f, err
	}
	defer os.RemoveAll(temporary)
	l.dir, l.quiet, l.earned = run.Dir(temporary), true, true
	err = l.withWorker(ctx, io.Discard, func(ctx context.Context) error { return l.rehearse(ctx, &f) })
	return f, err
}

func (l *loop) rehearse(ctx context.Context, f *Forecast) error {
	if err := l.begin(ctx); err != nil {
		return err
	}
	f.Seconds = time.Since(l.clock.started).Seconds()
	var validations int
	for i := range l.stages() {
		if i > 0 {
			if err := l.nextStage(ctx); err != nil {
				return err
			}
		}
		for range forecastSteps {
			if err := l.step(ctx); err != nil {
				return err
			}
		}
		steps := cmp.Or(l.stage.steps, int(l.options.Time/l.clock.perStep()))
		f.Steps, f.Seconds = f.Steps+steps, f.Seconds+float64(steps)*l.clock.perStep().Seconds()
		if between := (steps - l.validationInterval()/2) / l.validationInterval(); between > 0 {
			validations += between + 2
		}
	}
	perProblem, err := l.readRehearsal(ctx, f)
	f.Seconds += perProblem * float64(len(l.HeldOut)*(len(l.stages())+1)+len(l.Validation)*validations)
	if limit := l.options.Time.Seconds(); limit > 0 && f.Seconds > limit {
		f.Steps, f.Seconds = max(1, f.Steps-int((f.Seconds-limit)/l.clock.perStep().Seconds())), limit
	}
	return err
}

// readRehearsal judges the last stage's steps, and returns the seconds that scoring one problem will take.
func (l *loop) readRehearsal(ctx context.Context, f *Forecast) (perProblem float64, err error) {
	steps, err := run.ReadLines[metrics](l.dir.Path(run.MetricsFile))
	for _, m := range steps {
		if m.UpdateStats != nil {
			f.MemoryGB = max(f.MemoryGB, m.MemoryGB)
		}
	}
	if err != nil {
		return 0, err
	}
	if l.stage.given {
		start, some := time.Now(), l.HeldOut[:min(len(l.HeldOut), 32)]
		_, err := l.assess(ctx, l.state, some, "Timing a score", time.Time{})
		return fullBatchTime * time.Since(start).Seconds() / float64(max(1, len(some))), err
	}
	var records []record
	steps, files := steps[len(steps)-forecastSteps:], l.dir.StepFiles()
	for i, m := range steps {
		stored, failure := run.ReadLines[record](files[len(files)-forecastSteps+i])
		records, perProblem, err = append(records, stored...), perProblem+m.SampleSeconds, errors.Join(err, failure)
	}
	if err == nil {
		l.judge(f, records, steps)
	}
	return fullBatchTime * perProblem / float64(len(records)), err
}

func (l *loop) judge(f *Forecast, records []record, steps window) {
	f.Sampled, f.Useful = new(eval.Summarize(outcomesOf(records))), steps.mean(usefulOf)
	for _, m := range steps {
		f.Groups += m.Groups
	}
	if err := l.options.noSignal(records); err != nil {
		f.Fault = err.Error()
		return
	}
	for _, w := range l.options.warnings(steps) {
		f.Advice = append(f.Advice, w.text)
	}
	if wrong := slices.DeleteFunc(records, earnsOrTeaches); f.Useful < 0.25 && f.Sampled.Accuracy < 0.5 && len(wrong) > 0 {
		finding, _ := l.options.diagnose(wrong)
		f.Advice = append(f.Advice, "few groups teach. Raise --gen, or mend the main cause: "+finding+".")
	}
}

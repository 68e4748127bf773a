package trainer

import (
	"cmp"
	"context"
	"io"
	"os"
	"slices"
	"time"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/eval"
	"github.com/rltool/rltool/internal/backend/fleet"
	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/view/advice"
	"github.com/rltool/rltool/rollout"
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
	// Reward is the mean of the sampled episodes, where it does not go by the classes of Sampled.
	Reward *float64 `json:"reward,omitempty"`
	// Advice names the flags to change. Fault says why nothing would be learned, or is empty.
	Advice []string `json:"advice"`
	Fault  string   `json:"fault,omitempty"`
}

// One step's time swings with its longest reply and its share of tied groups.
const forecastSteps = 2

// A held-out score keeps the server's batch full, so its episodes take about this share of a step's.
const fullBatchTime = 0.7

// timedProblems is how many held-out problems are scored in order to time a score, where no step samples.
const timedProblems = 32

// Forecast takes a few steps of each stage in a temporary folder.
// If the job's runner has a policy, it only samples from that.
func (j *Job) Forecast(ctx context.Context) (f Forecast, err error) {
	defer j.close()
	t := newTraining(j)
	if f.Advice, err = j.probe(ctx); err != nil {
		return f, err
	}
	if j.Runner.Policy != nil {
		err = t.rehearseSampling(ctx, &f)
		return f, err
	}
	parent := ""
	if j.options.OtherServer() != "" {
		parent = "." // where a server sees it
	}
	temporary, err := os.MkdirTemp(parent, ".rltool-forecast-")
	if err != nil {
		return f, err
	}
	defer os.RemoveAll(temporary)
	t.journal.dir = run.Dir(temporary)
	err = t.withWorker(ctx, io.Discard, func(ctx context.Context, servers fleet.Config) error {
		return t.rehearse(ctx, servers, &f)
	})
	return f, err
}

func (t *training) rehearseSampling(ctx context.Context, f *Forecast) error {
	o := t.job.options
	schedule := &schedule{stage: t.job.lastStage(), options: o, journal: t.journal}
	sampler := &sampler{policy: t.newPolicy(), problems: t.job.Train, schedule: schedule, options: o}
	defer sampler.policy.stopPool()
	groups, err := sampler.sample(ctx, &run.State{Step: 1})
	if err == nil {
		f.assessLearning(o, groups, advice.History{run.Measure(groups)})
	}
	return err
}

func (t *training) rehearse(ctx context.Context, servers fleet.Config, f *Forecast) error {
	s, err := t.openStages(ctx, servers)
	if err != nil {
		return err
	}
	defer s.policy.stopPool()
	s.policy.hasEarnedReward = true // a forecast reports a lack of reward, and does not stop at it
	job, clock := t.job, &t.journal.clock
	f.Seconds = time.Since(clock.started).Seconds()
	validations := 0
	for i, stage := range s.all {
		if err := s.rehearseStage(ctx, i); err != nil {
			return err
		}
		steps := cmp.Or(stage.Steps, int(job.options.Time/clock.perStep()))
		f.Steps += steps
		f.Seconds += float64(steps) * clock.perStep().Seconds()
		interval := s.validator.interval()
		if between := (steps - interval/2) / interval; between > 0 {
			validations += between + 2 // and the stage's start and end
		} else if job.options.ValidateLast {
			validations += 2
		}
	}
	secondsPerProblem, err := s.readRehearsal(ctx, f)
	scoredProblems := len(job.HeldOut)*(len(s.all)+1) + len(job.Validation)*validations
	f.Seconds += secondsPerProblem * float64(scoredProblems)
	if limit := job.options.Time.Seconds(); limit > 0 && f.Seconds > limit {
		f.Steps = max(1, f.Steps-int((f.Seconds-limit)/clock.perStep().Seconds()))
		f.Seconds = limit
	}
	return err
}

func (s *stages) rehearseStage(ctx context.Context, stage int) error {
	if stage > 0 {
		if err := s.enterSecond(ctx); err != nil {
			return err
		}
	}
	s.loop.observers = nil
	for range forecastSteps {
		if err := s.loop.step(ctx); err != nil {
			return err
		}
	}
	return nil
}

// readRehearsal assesses the last stage's steps, and returns the seconds that scoring one problem will take.
func (s *stages) readRehearsal(ctx context.Context, f *Forecast) (secondsPerProblem float64, err error) {
	steps, err := s.journal.dir.Metrics()
	if err != nil {
		return 0, err
	}
	for _, m := range steps {
		if m.UpdateStats != nil {
			f.MemoryGB = max(f.MemoryGB, m.MemoryGB)
		}
	}
	if o := s.job.options; o.Distills() || o.Uses("model") {
		f.Advice = append(f.Advice, "a teacher or a reward model that rltool loads needs more memory than this.")
	}
	if s.schedule.stage.FromData {
		start := time.Now()
		some := dataset.First(s.job.HeldOut, timedProblems)
		_, err := s.assess(ctx, s.journal.state, some, rollout.Job{Progress: s.console.Counter("Timing a score")})
		return fullBatchTime * time.Since(start).Seconds() / float64(max(1, len(some))), err
	}
	steps = steps[len(steps)-forecastSteps:]
	var groups []run.Group
	var seconds float64
	for _, m := range steps {
		stored, err := run.ReadGroups(s.journal.dir.Episodes(run.StepName(m.Step)))
		if err != nil {
			return 0, err
		}
		groups = append(groups, stored...)
		seconds += m.SampleSeconds
	}
	f.assessLearning(s.job.options, groups, steps)
	return fullBatchTime * seconds / float64(len(run.Records(groups))), nil
}

// assessLearning says whether such steps would teach anything.
func (f *Forecast) assessLearning(o *Options, groups []run.Group, steps advice.History) {
	f.Sampled = new(eval.Summarize(run.Outcomes(groups)))
	f.Useful = steps.Useful()
	if !o.PaysAccuracy() {
		f.Reward = run.Measure(groups).Reward
	}
	f.Groups = len(groups)
	if err := advice.CheckSignal(o, run.Records(groups)); err != nil {
		f.Fault = err.Error()
		return
	}
	for _, warning := range advice.Warnings(o, steps) {
		f.Advice = append(f.Advice, warning.Text)
	}
	unpaid := slices.DeleteFunc(run.Records(groups), advice.HasSignal)
	someRan := slices.ContainsFunc(unpaid, func(r run.Record) bool { return r.Score != nil })
	mostlyUnpaid := 2*len(unpaid) > len(run.Records(groups))
	if f.Useful < 0.25 && mostlyUnpaid && someRan {
		finding, _ := advice.Diagnose(o, unpaid)
		f.Advice = append(f.Advice, "few groups teach. Raise --gen, or mend the main cause: "+finding+".")
	}
}

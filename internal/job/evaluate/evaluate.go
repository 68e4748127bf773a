// Package evaluate runs a model on sets of problems, and keeps each episode in a folder as it ends.
package evaluate

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/eval"
	"github.com/rltool/rltool/internal/catalog"
	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/session"
	"github.com/rltool/rltool/internal/session/digest"
	"github.com/rltool/rltool/rollout"
)

// limitOnCPU is how many problems of a source a local model gets without a GPU, unless the user says otherwise.
const limitOnCPU = 300

// An Evaluation scores the model of a session.
type Evaluation struct {
	*session.Session
	// Sources name the data. Without any it is what the session's run held out, or else the default.
	Sources     []string
	Temperature float64
	// NoGold takes problems that have no answer, though the reward goes by one.
	NoGold bool
	// RetriesErrors leaves it unfinished for as long as any episode has failed that may yet succeed.
	RetriesErrors bool

	// past is what the model was trained on, and notices are about the data.
	past    session.History
	notices []string
	// unscored are the problems that the run trains and validates on, where its held-out ones are scored.
	unscored []dataset.Problem
}

// Evaluate reads the data, and scores the model. It returns a result also where too many episodes failed.
func (e *Evaluation) Evaluate(ctx context.Context) (result *Result, err error) {
	if e.RatesPairs() {
		return e.ratePairs(ctx)
	}
	sets, err := e.prepare(ctx)
	if err != nil {
		e.Close()
		return nil, err
	}
	e.SamplesMuch = true
	err = e.Use(ctx, func(ctx context.Context, runner rollout.Runner) (err error) {
		slow := !e.OverChat() && e.Worker.Device != "cuda"
		limited := e.Given("eval-limit") || e.Options.Limit != 0
		if slow && !limited && catalog.Standard().Benchmark(e.Options.Data).Name == "" {
			e.Options.EvalLimit = limitOnCPU
		}
		result, err = e.Score(ctx, runner, sets, "Scoring", func(folder *run.Evaluation, result *Result) error {
			return e.finishBenchmark(ctx, runner, sets, folder, result)
		})
		return err
	})
	return result, err
}

// prepare opens the rewards, and returns a set of problems for each source.
func (e *Evaluation) prepare(ctx context.Context) ([][]dataset.Problem, error) {
	if err := e.openRewards(ctx); err != nil {
		return nil, err
	}
	sets, readErr := e.readSets(ctx)
	changed, err := e.SuitRewardToTests(ctx, slices.Concat(sets...), readErr)
	if changed && readErr != nil {
		e.notices = nil
		sets, err = e.readSets(ctx)
	}
	if err != nil {
		return nil, err
	}
	return sets, e.suitRewards(ctx, slices.Concat(sets...))
}

// A FinishFunc does what is left once all episodes have ended.
type FinishFunc func(*run.Evaluation, *Result) error

// Score runs the episodes that the folder lacks, with a set of problems for each source.
// The evaluation stays unfinished until finish has ended well too.
func (e *Evaluation) Score(
	ctx context.Context, runner rollout.Runner, sets [][]dataset.Problem, label string, finish FinishFunc,
) (result *Result, err error) {
	tasks, sources := e.tasks(sets)
	if runner.Env != nil && len(tasks) > 0 {
		if err := e.TryEnv(ctx, runner.Env, tasks[0].Problem, e.Yardstick().Reward); err != nil {
			return nil, err
		}
	}
	folder, err := e.openFolder(ctx, e.settings(ctx, tasks), len(tasks))
	if err != nil {
		return nil, err
	}
	failure := e.runPending(ctx, runner, tasks, sources, folder, label)
	if failure == nil || errors.As(failure, new(*rollout.FailureError)) {
		result = e.result(folder)
		e.warn(folder.Sorted(), result, failure)
	}
	if failure == nil {
		failure = finish(folder, result)
	}
	if failure != nil {
		e.Show.Printf("The episodes so far are in %s. The same command continues from there.", folder.Dir)
		return result, errors.Join(failure, folder.Close(nil))
	}
	outage := func(entry run.Entry) bool { return entry.Error != "" && !entry.Refused }
	if e.RetriesErrors && slices.ContainsFunc(folder.Sorted(), outage) {
		e.Show.Printf("The same command, with --force if it wrote a file, " +
			"asks again for only the episodes that failed.")
		return result, folder.Close(nil)
	}
	return result, folder.Close(result)
}

// tasks returns the episodes to run, and the source of each.
func (e *Evaluation) tasks(sets [][]dataset.Problem) (tasks []rollout.Task, sources []string) {
	o := &e.Options
	for i, problems := range sets {
		chosen := dataset.First(dataset.First(problems, o.Limit), o.EvalLimit)
		if len(chosen) < len(problems) && o.Limit == 0 {
			e.Show.Printf("Scoring the first %d of %d problems of %s; --eval-limit 0 scores all",
				len(chosen), len(problems), e.Sources[i])
		}
		tasks = append(tasks, rollout.Tasks(chosen, o.Gen, o.Seed)...)
		sources = append(sources, slices.Repeat(e.Sources[i:i+1], len(chosen)*o.Gen)...)
	}
	return tasks, sources
}

func (e *Evaluation) openFolder(ctx context.Context, settings run.EvalSettings, episodes int) (*run.Evaluation, error) {
	if ctx.Err() != nil { // the digests are not whole
		return nil, context.Cause(ctx)
	}
	folder, err := run.OpenEvaluation(e.Options.Out, settings)
	if err != nil {
		return nil, err
	}
	if folder.Changed != nil {
		e.Show.Printf("Starting anew, since there has been a change of %s", strings.Join(folder.Changed, ", "))
	}
	if len(folder.Entries) > 0 {
		e.Show.Printf("Continuing %s, which has %d of %d episodes", folder.Dir, len(folder.Entries), episodes)
	}
	return folder, nil
}

// settings returns all that the episodes depend on: by name, and then by content.
func (e *Evaluation) settings(ctx context.Context, tasks []rollout.Task) run.EvalSettings {
	o := &e.Options
	s := run.AgentSettings(*o)
	s.Model = e.Name()
	s.PolicyVersion = e.Version
	s.Base = o.Model
	s.Server = cmp.Or(e.Sampler, o.OtherServer())
	s.Precision = o.Precision
	s.Data = o.Data
	s.Temperature = e.Temperature
	s.Gen = o.Gen
	s.Seed = o.Seed

	if e.Reward != nil {
		s.Scoring = e.Scoring(ctx)
	}
	s.Problems = digest.New(ctx, tasks).String()
	s.Contents = e.AgentSetup(ctx)
	if e.OverChat() {
		s.Contents["model"] = digest.New(ctx, o.Models.Answering(o.Model)).String()
	} else {
		maps.Copy(s.Contents, e.ModelSetup(ctx))
		s.Contents["adapter"] = digest.New(ctx).Model(e.Adapter).String()
	}
	return s
}

// runPending runs, grades and stores the tasks that the folder has no entry for.
func (e *Evaluation) runPending(
	ctx context.Context, runner rollout.Runner, tasks []rollout.Task, sources []string,
	folder *run.Evaluation, label string,
) error {
	job := rollout.Job{Earlier: len(folder.Entries), Progress: e.Show.Counter(label)}
	var places []int
	for place, task := range tasks {
		if _, done := folder.Entries[place]; !done {
			job.Tasks = append(job.Tasks, task)
			places = append(places, place)
		}
	}
	runner.Sampling.Temperature = e.Temperature
	return rollout.NewPool(ctx, runner, e.scorer()).Run(job, func(ended rollout.Result[eval.Outcome]) error {
		if ended.Err != nil {
			return ended.Err
		}
		place, outcome := places[ended.ID], ended.Scored
		outcome.Sample = tasks[place].Sample
		trainedOn := e.past.Trained.Has(outcome.Problem)
		return folder.Add(run.Entry{Task: place, Data: sources[place], TrainedOn: trainedOn, Outcome: outcome})
	})
}

// Package trainer trains a LoRA adapter by SFT, GRPO or its kin, and says whether the model improved.
package trainer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/display"
	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/usage"
	"github.com/rltool/rltool/internal/worker"
	"github.com/rltool/rltool/reward"
	"github.com/rltool/rltool/rollout"
	"github.com/rltool/rltool/rollout/tool"
)

// A Job is a run that is ready to start. A program may replace its data, its agent or its rewards first.
type Job struct {
	Data
	Runner rollout.Runner
	Reward reward.Mix

	options  Options
	init     run.Adapter
	tools    []rollout.Tool
	grader   *reward.Grader
	progress io.Writer
}

// Prepare checks the options and reads the data. It loads no model and writes no run.
// The job writes its progress, for a person to read, to progress.
func Prepare(ctx context.Context, options Options, progress io.Writer) (*Job, error) {
	job := &Job{options: options, progress: progress}
	o := &job.options
	// Names are checked before the data, which may take a download. That may change the default agent, hence the copy.
	_, err := options.Runner()
	if err = cmp.Or(o.resolveAlgorithm(), o.check(), err, job.workerConfig().Check(), run.CheckFree(o.Out)); err != nil {
		return nil, err
	}
	o.MaxTokens = options.MaxTokens
	if err := job.parseRewards(ctx); err != nil {
		return nil, err
	}
	if o.Init != "" {
		if job.init, err = run.FindAdapter(o.Init); err != nil {
			return nil, fmt.Errorf("--init: %w", err)
		}
		o.LoRARank = job.init.Rank
	}
	if err := job.loadData(ctx); err != nil {
		return nil, err
	}
	if job.Runner, err = o.Runner(); err != nil {
		return nil, err
	}
	job.tools, err = tool.Parse(o.Tools)
	return job, err
}

func (j *Job) loadData(ctx context.Context) (err error) {
	o := &j.options
	needsGold := j.Reward.NeedsGold() || o.Curriculum || j.lastStage().byVerdict
	// Only the data can say whether dpo has pairs, which need no gold.
	if j.Data, err = o.Load(ctx, !needsGold || o.lastAlgo() == "sft" || o.lastAlgo() == "dpo"); err != nil {
		return err
	}
	if needsGold && !j.lastStage().given && slices.ContainsFunc(slices.Concat(j.Train, j.HeldOut), lacksGold) {
		_, err = o.Load(ctx, false) // says what is lacking, and where
		return err
	}
	if o.Curriculum && j.lastStage().given {
		return usage.Errorf("dpo on pairs samples nothing, so --curriculum has no pass rates to go by; leave it out")
	}
	if o.Agent == "" && o.Tools == "" && j.stages()[0].given && slices.ContainsFunc(j.Train, callsCalculator) {
		o.Tools = "calculator"
	}
	return nil
}

func callsCalculator(p dataset.Problem) bool {
	return slices.ContainsFunc(p.Work, func(m dataset.Message) bool {
		return len(m.ToolCalls) > 0 && m.ToolCalls[0].Name == "calculator" && strings.Contains(m.ToolCalls[0].Arguments, `"expression"`)
	})
}

func (j *Job) workerConfig() worker.Config {
	o := j.options
	return worker.Config{Model: o.Model, Python: o.Python, Device: o.Device, Precision: o.Precision, Quant: o.Quant, MemoryGB: o.Memory}
}

// Run trains. However it ends, the run directory holds what the finished steps learned.
func (j *Job) Run(ctx context.Context) (result Result, err error) {
	l := &loop{Job: j, show: display.New(j.progress), state: run.State{Status: run.Running}, told: map[string]bool{}, clock: clock{started: time.Now()}}
	defer l.show.Clear()
	defer j.closeRewards()
	for _, notice := range j.Notices {
		l.show.Notice(notice)
	}
	warnings, err := j.probe(ctx)
	if err != nil {
		return Result{}, usage.Errorf("%w", err)
	}
	for _, warning := range warnings {
		if !j.lastStage().given {
			l.show.Printf("Warning: the reward can be cheated: %s", warning)
		}
	}
	if l.dir, err = run.Create(cmp.Or(j.options.Out, run.NewName(strings.ReplaceAll(j.options.Algo, ",", "-")))); err != nil {
		return Result{}, err
	}
	log, err := os.OpenFile(l.dir.Path(run.LogFile), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return Result{}, err
	}
	defer log.Close()
	var alive context.Context
	if l.worker, alive, err = worker.Start(ctx, j.workerConfig(), l.show, log); err != nil {
		// Nothing was run, so the same command must work once the cause is mended.
		return Result{}, errors.Join(err, log.Close(), os.Remove(log.Name()), os.Remove(string(l.dir)))
	}
	defer l.worker.Stop()
	if err := l.describe(); err != nil {
		return Result{}, err
	}
	result, err = l.train(alive)
	return result, errors.Join(err, l.finish(ctx, err))
}

// describe settles the length of the run, and records and shows what is about to run.
func (l *loop) describe() error {
	o := &l.options
	switch {
	case o.Epochs > 0:
		o.Steps = (o.Epochs*len(l.Train) + o.Batch - 1) / o.Batch
	case o.Time > 0:
	case l.worker.Device == "cuda":
		o.Steps = cmp.Or(o.Steps, 200)
	default:
		o.Steps = cmp.Or(o.Steps, algorithms[o.lastAlgo()].steps, 32)
	}
	saved := *o
	saved.Out = string(l.dir)
	for _, path := range []*string{&saved.Model, &saved.Data, &saved.EvalData, &saved.Init} {
		if _, err := os.Stat(*path); err == nil && *path != "gsm8k" && *path != "wordmath" {
			*path, _ = filepath.Abs(*path) // so that the run can be scored from another folder
		}
	}
	l.show.Printf("Training on %s (%s, %s): %s, %s agent, in %s", l.Source.Name, l.worker.Device, l.worker.Precision, l.plan(), o.Agent, l.dir)
	if l.worker.Device == "cpu" && l.worker.Precision == "fp32" && o.Precision == "auto" {
		l.show.Notice("This CPU has no fast bf16, so it computes in fp32: the default run takes an hour or more on two cores.")
	}
	l.worker.NoticeTools(l.show, o.Tools)
	return l.dir.WriteJSON(run.InfoFile, map[string]any{
		"format": run.Format, "started": time.Now().UTC().Format(time.RFC3339), "options": saved,
		"data_sha256": l.Source.SHA256, "model_revision": l.worker.Revision,
		"device": l.worker.Device, "precision": l.worker.Precision, "libraries": l.worker.Libraries,
	})
}

func (l *loop) plan() string {
	var parts []string
	for _, s := range l.stages() {
		part := fmt.Sprintf("%s steps of %d problems x %d episodes", s.name, s.batch, l.options.Gen)
		if s.given {
			part = fmt.Sprintf("%s steps of %d rows", s.name, s.batch)
		}
		if s.steps > 0 {
			part = fmt.Sprint(s.steps, " ", part)
		}
		parts = append(parts, part)
	}
	if l.options.Time > 0 {
		return strings.Join(parts, ", then ") + ", within " + display.Duration(l.options.Time)
	}
	return strings.Join(parts, ", then ")
}

func (l *loop) finish(ctx context.Context, failure error) error {
	switch {
	case failure == nil:
		l.state.Status = run.Done
	case ctx.Err() != nil:
		l.state.Status = run.Interrupted
	default:
		l.state.Status = run.Failed
	}
	if err := l.dir.Finish(l.state); err != nil {
		return fmt.Errorf("saving the run: %w", err)
	}
	if failure != nil && l.state.Checkpoint != "" {
		l.show.Printf("What was learned up to step %d is saved. Score it with: rltool eval %s", l.state.Step, l.dir)
	}
	return nil
}

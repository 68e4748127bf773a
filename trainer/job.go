// Package trainer trains a LoRA adapter by SFT, GRPO or its kin, and says whether the model improved.
package trainer

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/agents/assembly"
	"github.com/rltool/rltool/internal/agents/program"
	"github.com/rltool/rltool/internal/backend/models"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/catalog"
	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/view/report"
	"github.com/rltool/rltool/reward"
	"github.com/rltool/rltool/rollout"
)

// A Job is a run that is ready to start. A program may replace its data, its agent or its rewards first.
type Job struct {
	Data
	Runner rollout.Runner
	Reward reward.Mix

	options    Options
	init       run.Adapter
	tools      []rollout.Tool
	examples   []dataset.Problem
	agent      *assembly.Agent
	grader     *reward.Grader
	judgeModel *models.Chain
	progress   io.Writer
	// past is the model's training so far: that of --init, and in a resumed run its own.
	past History
	// resumed is the run that the job continues, and extended is whether it is now to be longer.
	resumed  *StoredRun
	extended bool
}

// Prepare checks the options and reads the data. It loads no model and writes no run, but starts any MCP server, which Run stops.
// The job writes its progress, for a person to read, to progress.
func Prepare(ctx context.Context, options Options, progress io.Writer) (*Job, error) {
	job := &Job{options: options, progress: progress}
	if err := run.CheckFree(options.Out); err != nil {
		return nil, err
	}
	if err := job.prepare(ctx, options.Init); err != nil {
		return nil, err
	}
	if len(job.HeldOut) == 0 && !options.NoEval {
		job.close()
		return nil, usage.Errorf("every problem that could be held out is, or has been, trained on, so a score would say nothing; " +
			"name others with --eval-data, or give --no-eval")
	}
	return job, nil
}

func (j *Job) prepare(ctx context.Context, init string) error {
	// Names are checked before the data, which may take a download. That may change the default agent, hence the copy.
	o, trial := &j.options, j.options
	err := trial.resolveAgent()
	if init != "" && err == nil {
		if j.init, err = run.FindAdapter(init); err != nil {
			return fmt.Errorf("--init: %w", err)
		}
		o.LoRARank = j.init.Rank
	}
	if err = cmp.Or(o.takeBenchmarksReward(), o.resolveAlgorithm(), o.check(), err, j.checkServers(), report.Check(o.Report)); err != nil {
		return err
	}
	o.MaxTokens = trial.MaxTokens
	if j.resumed != nil {
		j.past, err = HistoryOf(string(j.resumed.Dir))
	} else {
		j.past, err = o.startingHistory(map[run.Dir]bool{})
	}
	if err != nil {
		return err
	}
	if err := j.takeProgramsReward(ctx); err != nil {
		return err
	}
	if err := j.parseRewards(ctx); err != nil {
		return err
	}
	if j.pays("guard") && o.Guards == nil && o.Tools == "" {
		return usage.Errorf("the guard reward needs guards in --config, or a high-risk tool")
	}
	if err := j.loadData(ctx); err != nil {
		return err
	}
	if j.pays("safety") && catalog.Standard().Benchmarks[j.Train[0].Benchmark].Guards == nil {
		return usage.Errorf("the safety reward needs problems with attacks; use --data safety")
	}
	if j.examples, j.Train, err = o.Examples(j.Train); err != nil {
		return err
	}
	if j.Runner, err = o.Runner(ctx, Setting{Examples: j.examples, Training: true, Progress: j.progress}); err != nil {
		return err
	}
	j.agent = j.Runner.Agent.(*assembly.Agent)
	j.tools = j.agent.Tools
	return nil
}

// takeProgramsReward adds a program's own reward to the default ones, or with no golds puts it in their place.
func (j *Job) takeProgramsReward(ctx context.Context) error {
	o := &j.options
	if !program.Is(o.Agent) || !strings.HasPrefix(o.Reward, Defaults().Reward) || len(reward.Items(o.Reward, "agent")) > 0 || j.resumed != nil {
		return nil
	}
	data, err := o.Load(ctx, true, j.past)
	if o.Reward += ",agent=1"; err == nil && !slices.ContainsFunc(data.Train, func(p dataset.Problem) bool { return !lacksGold(p) }) {
		o.Reward = strings.TrimPrefix(o.Reward, Defaults().Reward+",")
	}
	return err
}

func (j *Job) pays(name string) bool {
	return slices.ContainsFunc(j.Reward, func(p reward.Part) bool { return p.Name == name })
}

func (j *Job) loadData(ctx context.Context) (err error) {
	o := &j.options
	needsGold := j.Reward.NeedsGold() || o.Curriculum || j.lastStage().byVerdict
	// Only the data can say whether dpo has pairs, which need no gold.
	if j.Data, err = o.Load(ctx, !needsGold || o.lastAlgo() == "sft" || o.lastAlgo() == "dpo", j.past); err != nil {
		return err
	}
	if needsGold && !j.lastStage().given && slices.ContainsFunc(slices.Concat(j.Train, j.Validation, j.HeldOut), lacksGold) {
		_, err = o.Load(ctx, false, j.past) // says what is lacking, and where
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

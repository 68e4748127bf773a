package trainer

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/config"
	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/session"
	"github.com/rltool/rltool/internal/view/report"
	"github.com/rltool/rltool/reward"
	"github.com/rltool/rltool/rollout"
)

// A Job is a run that is ready to start. A program may replace its data, agent, environment or rewards first.
type Job struct {
	session.Data
	Runner rollout.Runner
	Reward reward.Mix
	// Began, if set, hears of the run's folder once that exists, and before a model loads.
	Began func(folder string)

	session *session.Session
	// options are the session's.
	options *Options
	// init is the adapter of --init, or zero.
	init run.Adapter
	// past is the model's training so far: that of --init, and in a resumed run its own.
	past session.History
	// resumed is the run that the job continues, and extended is whether it is now to be longer.
	resumed  *session.Run
	extended bool
	// open says which options are left to the device. None is in a run whose model has loaded before.
	open config.Open
}

// NewJob is [Prepare] for the command line, which has its session already.
func NewJob(ctx context.Context, s *session.Session) (*Job, error) {
	job := &Job{session: s, options: &s.Options, open: s.Options.FindOpen(s.Given)}
	if err := run.CheckFree(s.Options.Out); err != nil {
		return nil, err
	}
	if err := job.prepare(ctx, s.Options.Init); err != nil {
		return nil, err
	}
	if len(job.HeldOut) == 0 && !s.Options.NoEval {
		job.close()
		return nil, usage.Errorf("every problem that could be held out is, or has been, trained on, " +
			"so a score would say nothing; name others with --eval-data, or give --no-eval")
	}
	job.noteUnusedOptions()
	return job, nil
}

func (j *Job) prepare(ctx context.Context, init string) (err error) {
	o, s := j.options, j.session
	if j.resumed == nil {
		o.SuitTeaching(s.Given)
	}
	if err := j.resolveOptions(ctx, init); err != nil {
		return err
	}
	if j.resumed != nil {
		j.past, err = session.HistoryOf(string(j.resumed.Dir))
	} else {
		j.past, err = session.StartingHistory(o)
	}
	if err != nil {
		return err
	}
	if err := j.addProgramReward(ctx); err != nil {
		return err
	}
	if j.resumed == nil && !s.Given("reward") {
		o.SuitRewardToAlgorithm()
	}
	if err := s.OpenRewards(ctx); err != nil {
		return err
	}
	j.Reward = s.Reward
	if err := session.CheckGuardReward(o); err != nil {
		return err
	}
	if err := j.loadData(ctx); err != nil {
		return err
	}
	if err := cmp.Or(session.CheckSafetyReward(o, j.Train[0]), j.suitRewardToRows(ctx)); err != nil {
		return err
	}
	if err := j.suitGSM8K(ctx); err != nil {
		return err
	}
	s.Setting.Training = true
	if s.Setting.Examples, j.Train, err = session.ChooseExamples(o, j.Train); err != nil {
		return err
	}
	if j.Runner, err = s.OpenAgent(ctx); err != nil {
		return err
	}
	if err = s.TryPrograms(ctx, j.yardstick().Check, j.HeldOut); err != nil {
		j.close()
	}
	return err
}

// suitGSM8K gives a new run the prompt and the reward that suit GSM8K, now that its data is known.
func (j *Job) suitGSM8K(ctx context.Context) error {
	o, s := j.options, j.session
	if j.resumed != nil {
		return nil
	}
	if !s.Given("system") {
		o.SuitPromptToGSM8K(s.Given("data"))
	}
	if !o.IsDefaultRun() || s.Given("reward") {
		return nil
	}
	o.DropBonuses() // a group that is all correct is then tied, and costs no update
	err := s.OpenRewards(ctx)
	j.Reward = s.Reward
	return err
}

// resolveOptions refuses all that it can before the data is read, since that may take a download.
func (j *Job) resolveOptions(ctx context.Context, init string) (err error) {
	o := j.options
	// The data may yet change the default agent, so that is only tried here, on a copy.
	trial := *o
	agentErr := session.ResolveAgent(&trial)
	o.MaxTokens = trial.MaxTokens
	if init != "" && agentErr == nil {
		if j.init, err = run.FindAdapter(init); err != nil {
			return fmt.Errorf("--init: %w", err)
		}
		o.LoRARank = j.init.Rank
	}
	return cmp.Or(session.UseBenchmarkReward(o), o.ResolveTraining(), agentErr,
		j.checkServers(ctx), report.Check(o.Report))
}

func (j *Job) checkServers(ctx context.Context) error {
	o := j.options
	if o.Models.Has("", o.Model) || o.Server == "anthropic" {
		return usage.Errorf("a model behind a chat API can be scored, judge or teach, but not be trained; " +
			"give --model a Hugging Face name or a folder")
	}
	if o.LoRARank == 0 && (o.OtherServer() != "" || o.Quant != "none" || o.LoRAAlpha != 0) {
		return usage.Errorf("--lora-rank 0 trains all weights, which only the built-in server takes; " +
			"leave out --server, --quant and --lora-alpha")
	}
	return cmp.Or(j.session.WorkerConfig().Check(), j.session.FleetConfig().Check(ctx))
}

// addProgramReward adds the agent's own reward to the default ones, or with no golds puts it in their place.
func (j *Job) addProgramReward(ctx context.Context) error {
	o := j.options
	if !config.IsProgram(o.Agent) || !session.HasDefaultReward(o) || j.resumed != nil {
		return nil
	}
	data, err := session.LoadData(ctx, o, session.GoldOptional, j.past)
	if err != nil {
		return err
	}
	session.AddProgramReward(o, countGolds(data.Train) > 0)
	return nil
}

func (j *Job) loadData(ctx context.Context) (err error) {
	o := j.options
	needsGold := j.Reward.NeedsGold()
	gold := session.GoldOptional
	if needsGold && j.trainsOnReward() && o.LastAlgo() != "dpo" { // only the data can say whether dpo has pairs
		gold = session.GoldRequired
	}
	j.Data, err = session.LoadData(ctx, o, gold, j.past)
	if changed, err := j.session.SuitRewardToTests(ctx, j.Train, err); err != nil {
		return err
	} else if changed {
		j.Reward = j.session.Reward
		return j.loadData(ctx)
	}
	all := slices.Concat(j.Train, j.Validation, j.HeldOut)
	if needsGold && j.trainsOnReward() && countGolds(all) < len(all) {
		_, err = session.LoadData(ctx, o, session.GoldRequired, j.past) // says what is lacking, and where
		return err
	}
	if err := j.checkGoldsForMetric(); err != nil {
		return err
	}
	if o.Curriculum && j.lastStage().FromData {
		return usage.Errorf("dpo on pairs samples nothing, so --curriculum has no pass rates to go by; leave it out")
	}
	if err := o.CheckDistribution(j.lastStage().FromData); err != nil {
		return err
	}
	if err := j.checkDemonstrations(); err != nil {
		return err
	}
	agentIsOpen := o.Agent == "" && o.Tools == "" && o.Env == ""
	if agentIsOpen && j.stages()[0].FromData && slices.ContainsFunc(j.Train, callsCalculator) {
		o.Tools = "calculator"
	}
	return nil
}

// trainsOnReward is false where the reward is only measured.
func (j *Job) trainsOnReward() bool {
	return !j.lastStage().FromData && !j.options.LearnsFromTeacherAlone()
}

// checkDemonstrations refuses to learn from the replies of problems that have none of the right kind.
func (j *Job) checkDemonstrations() error {
	isNoPair := func(p dataset.Problem) bool { return p.Rejected == "" }
	if j.options.TrainsRewardModel() && slices.ContainsFunc(slices.Concat(j.Train, j.HeldOut), isNoPair) {
		return usage.Errorf("a reward model learns from pairs and is scored on pairs, and some rows are none; " +
			"give --data and any --eval-data the columns prompt, chosen and rejected")
	}
	if j.options.Data != dataset.Seeds || !j.stages()[0].FromData {
		return nil
	}
	return usage.Errorf("sft learns from demonstrations, and the environment's own problems have none; " +
		"give rows that have some with --data, as rltool data build --env writes them")
}

func countGolds(problems []dataset.Problem) (count int) {
	for i := range problems {
		if problems[i].Gold != "" {
			count++
		}
	}
	return count
}

func callsCalculator(p dataset.Problem) bool {
	return slices.ContainsFunc(p.Work, func(m dataset.Message) bool {
		if len(m.ToolCalls) == 0 {
			return false
		}
		return m.ToolCalls[0].Name == "calculator" && strings.Contains(m.ToolCalls[0].Arguments, `"expression"`)
	})
}

func (j *Job) hasPairs() bool { return len(j.Train) > 0 && j.Train[0].Rejected != "" }

func (j *Job) stages() []config.Stage { return j.options.Stages(j.hasPairs()) }

func (j *Job) lastStage() config.Stage {
	stages := j.stages()
	return stages[len(stages)-1]
}

// noteUnusedOptions covers those whose use depends on the data.
func (j *Job) noteUnusedOptions() {
	s := j.session
	s.NoteUnusedByAgent(j.options.Init != "" || j.resumed != nil)
	if j.lastStage().FromData {
		s.NoteUnused("is for sampled episodes, and this run learns from the data's own replies", "gen", "staleness")
	}
	if j.options.TrainsRewardModel() {
		s.NoteUnused("is for a policy, and a reward model only reads its pairs",
			"reward", "metric", "max-tokens", "agent", "tools", "env", "user", "shots")
	}
	if j.options.LearnsFromTeacherAlone() {
		s.NoteUnused("is for the reward, which at --reward-weight 0 is only measured", "scale", "discount")
		if !session.HasDefaultReward(j.options) && !s.Given("reward-weight") {
			s.Show.Notice("The reward is only measured. To learn from it beside the teacher, give --reward-weight 1.")
		}
	}
	if !j.stages()[0].FromData {
		s.NoteUnused("is for the data's own replies; --max-tokens bounds sampled ones", "max-length")
	}
	if j.HeldOut == nil {
		s.NoteUnused("is for held-out problems, and this run scores none",
			"eval-limit", "eval-data", "eval-split", "metric")
	}
	if j.Validation == nil {
		s.NoteUnused("is for validation, which is off or has fewer than 16 problems",
			"validate-every", "validate-limit", "validate-last")
	}
}

func (j *Job) close() {
	j.session.Reward = j.Reward // with any that a program has added
	j.session.Close()
}

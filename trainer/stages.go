package trainer

import (
	"cmp"
	"context"
	"fmt"
	"path"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/backend/fleet"
	"github.com/rltool/rltool/internal/backend/worker"
	"github.com/rltool/rltool/internal/config"
	"github.com/rltool/rltool/internal/run"
)

// stages takes a run through its one or two stages, on one worker.
type stages struct {
	*training
	all    []config.Stage
	policy *policy
	// demonstrations has the source of each stage that learns from the data, by its number.
	demonstrations map[int]*demonstrations

	// These are the current stage's.
	loop      *loop
	schedule  *schedule
	validator *validator
}

// openStages checks the rows of the stages that have them, and starts the learner and the servers.
func (t *training) openStages(ctx context.Context, servers fleet.Config) (s *stages, err error) {
	job, journal := t.job, t.journal
	servers.Staleness = job.suitDevice(servers)
	if job.init.Folder != "" && journal.state.Start == "" {
		if err := journal.startFrom(journal.state, job.init.Folder, run.InitDir); err != nil {
			return nil, err
		}
	}
	s = &stages{training: t, all: job.stages(), policy: t.newPolicy(), demonstrations: map[int]*demonstrations{}}
	for i, stage := range s.all {
		if !stage.FromData {
			continue
		}
		if s.demonstrations[i], err = t.checkRows(ctx, stage); err != nil {
			return nil, err
		}
	}
	if job.options.TrainsRewardModel() { // which samples nothing, even to be scored
		err = s.enter(ctx)
	} else {
		err = job.session.OpenFleet(ctx, servers, &s.policy.runner, func() error { return s.enter(ctx) })
	}
	if err != nil {
		return nil, err
	}
	s.policy.fleet = job.session.Fleet
	job.options.Staleness = servers.Staleness
	job.open = config.Open{}
	if servers.Staleness == 0 {
		job.session.NoteUnused("is for sampling ahead, and --staleness is 0", "in-order")
	}
	return s, nil
}

func (t *training) newPolicy() *policy {
	return &policy{
		runner:       t.job.Runner,
		grader:       t.job.session.Grader,
		reward:       t.job.stepReward(),
		yardstick:    t.job.yardstick(),
		algorithm:    t.job.lastStage().Algorithm,
		distribution: t.job.lastStage().Distribution,
		journal:      t.journal,
		show:         t.console.Display,
	}
}

// enter puts the loop together for the stage that the run is in, and starts its learner.
func (s *stages) enter(ctx context.Context) error {
	o := s.job.options
	journal := s.journal
	state := s.journal.state
	stage := s.all[state.Stage]
	s.schedule = &schedule{stage: stage, options: o, journal: journal, scoresLeft: len(s.all) - state.Stage}
	s.validator = &validator{
		problems: &s.job.Validation,
		standIns: dataset.First(s.job.Train, o.ValidateLimit),
		assess:   s.assess,
		policy:   s.policy,
		schedule: s.schedule,
		journal:  journal,
		console:  s.console,
		reporter: s.reporter,
		onGPU:    s.job.session.Worker.Device == "cuda",
	}
	s.loop = &loop{
		source:    s.sourceOf(state.Stage),
		algorithm: stage.Algorithm,
		learner: &learner{
			worker:   s.job.session.Worker,
			schedule: s.schedule,
			dir:      journal.dir,
			show:     s.console.Display,
		},
		journal:   journal,
		observers: []observer{showSteps(s.console, s.schedule, s.policy.reward), logSteps(s.reporter)},
	}
	if !stage.FromData {
		s.loop.observers = append(s.loop.observers, watchSteps(s.console, s.schedule))
	}
	return s.startLearner(ctx, stage)
}

func (s *stages) sourceOf(stage int) source {
	o := s.job.options
	episodes := &sampler{policy: s.policy, problems: s.job.Train, schedule: s.schedule, options: o}
	switch {
	case s.all[stage].FromData:
		return s.demonstrations[stage]
	case o.Distills():
		return taught{sampler: episodes, teacher: s.job.session.AskTeacher}
	}
	return episodes
}

func (s *stages) startLearner(ctx context.Context, stage config.Stage) error {
	o := s.job.options
	dir := s.journal.dir
	state := s.journal.state
	settings := worker.LearnerSettings{
		Loss:              stage.Loss,
		Distribution:      stage.Distribution,
		LoRARank:          o.LoRARank,
		LoRAAlpha:         cmp.Or(s.job.init.Alpha, o.LoRAAlpha, float64(2*o.LoRARank)),
		LoRATargetModules: o.LoRATargetModules,
		LoRADropout:       o.LoRADropout,
		WeightDecay:       o.WeightDecay,
		MaxGradNorm:       o.MaxGradNorm,
		Seed:              o.Seed,
	}
	if state.Start != "" {
		settings.Init = dir.Path(state.Start)
	}
	s.console.Status("Starting the learner")
	if err := s.job.session.Worker.StartLearner(ctx, settings); err != nil {
		return err
	}
	if state.Checkpoint == state.Start {
		return nil
	}
	return s.job.session.Worker.Load(ctx, dir.Path(state.Checkpoint))
}

// trainAndScore takes the steps and the held-out scores that the run still lacks.
func (s *stages) trainAndScore(ctx context.Context) (Result, error) {
	before, err := s.scoreHeldOut(ctx, run.Before)
	if err != nil {
		return Result{}, err
	}
	var afterSFT []run.Group
	lastStart := before
	if len(s.all) == 2 {
		if afterSFT, err = s.trainStage(ctx, 0, run.AfterSFT); err != nil {
			return Result{}, err
		}
		lastStart = afterSFT
		if err := s.enterSecond(ctx); err != nil {
			return Result{}, err
		}
	}
	after, err := s.trainStage(ctx, len(s.all)-1, run.After)
	if err == nil && rewardFell(lastStart, after) {
		after, err = s.reconsider(ctx)
	}
	if err != nil {
		return Result{}, err
	}
	return s.result(before, afterSFT, after), nil
}

// trainStage takes what is left of a stage, which in a resumed run may be nothing, and scores its result.
func (s *stages) trainStage(ctx context.Context, stage int, scoreName string) ([]run.Group, error) {
	if s.journal.state.Stage == stage {
		if err := s.takeSteps(ctx); err != nil {
			return nil, fmt.Errorf("after %d steps: %w", s.journal.state.Step, err)
		}
	}
	return s.scoreHeldOut(ctx, scoreName)
}

// takeSteps trains until the schedule ends, and has validation choose the stage's result.
func (s *stages) takeSteps(ctx context.Context) error {
	for {
		if err := s.validator.examineIfFalling(ctx); err != nil {
			return err
		}
		if err := s.validator.validateIfDue(ctx); err != nil {
			return err
		}
		if !s.schedule.goesOn() {
			return s.validator.chooseResult(ctx)
		}
		if err := s.loop.step(ctx); err != nil {
			return err
		}
	}
}

// reconsider has validation look at a result whose held-out reward has fallen, and scores any other that it chooses.
// No training episode is of the last update, so this is the only sign of a collapse in that one.
func (s *stages) reconsider(ctx context.Context) ([]run.Group, error) {
	scored := s.journal.state.Result()
	if err := s.validator.examineLast(ctx); err != nil {
		return nil, err
	}
	if s.journal.state.Result() != scored {
		if err := s.journal.dir.SetAside(path.Join(run.EpisodesDir, run.After+".jsonl")); err != nil {
			return nil, err
		}
	}
	return s.scoreHeldOut(ctx, run.After)
}

// enterSecond goes on from what SFT has taught, which is then also the reference for KL.
// A resumed run may be there already.
func (s *stages) enterSecond(ctx context.Context) error {
	state := s.journal.state
	if state.Stage > 0 {
		return nil
	}
	next := state.WithoutFalls()
	next.Stage = 1
	next.StageFrom = state.Step
	next.Best = nil
	if s.all[1].FromData { // or else sampling goes on to the problems whose solutions SFT has not shown
		next.Drawn = 0
	}
	if err := s.journal.startFrom(next, s.journal.dir.Path(state.Result()), run.SFTDir); err != nil {
		return err
	}
	s.journal.forgetSteps()
	return s.enter(ctx)
}

package config

// The options of the two ways to teach that need another model: a teacher, and a reward model.

import (
	"strings"

	"github.com/rltool/rltool/grpo"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/reward"
)

// LearnsFromTeacherAlone reports whether this is distillation in which the reward is only measured.
func (o *Options) LearnsFromTeacherAlone() bool { return o.Distills() && o.RewardWeight == 0 }

// TeacherURL is --teacher if that is a server's address, and else "".
func (o *Options) TeacherURL() string {
	if strings.Contains(o.Teacher, "://") {
		return o.Teacher
	}
	return ""
}

func (o *Options) checkTeacher() error {
	switch {
	case o.Distills() && o.Teacher == "":
		return usage.Errorf("distill needs a model to learn from; name one with --teacher")
	case !o.Distills() && o.Teacher != "":
		return usage.Errorf("--teacher is for --algo distill, which can take a --reward too")
	case !o.Distills() && o.RewardWeight != 0:
		return usage.Errorf("--reward-weight is for --algo distill; weigh a reward's parts in --reward")
	case o.Distills() && o.Distribution() != grpo.Unchanged:
		return usage.Errorf("distill compares the student's own distribution with the teacher's; " +
			"leave --temperature and --top-p out")
	case strings.ContainsAny(o.TeacherURL(), "@?"):
		return usage.Errorf("--teacher is stored and shown, so it may hold no password or query; " +
			"name the server under models in --config, with its key_env")
	}
	return nil
}

// A reward model is right only about replies like those that it has seen, so the policy is held near its start.
const rewardModelKL = 0.05

// SuitTeaching fills in the defaults of a new run that depend on whether the user has named a reward.
func (o *Options) SuitTeaching(given Given) {
	if o.Distills() && given("reward") && !given("reward-weight") {
		o.RewardWeight = 1
	}
	preset, _ := grpo.FindPreset(o.LastAlgo())
	paysByModel := len(reward.Items(o.Reward, "model")) > 0 && !o.LearnsFromTeacherAlone()
	if paysByModel && preset.Loss.HasRatio() && o.KL == 0 && !given("kl") {
		o.KL = rewardModelKL
	}
}

// InheritTeaching follows [Options.InheritReward] in a run that goes on from another.
// Distillation keeps the weight of its reward, and any other algorithm leaves the teacher behind.
func (o *Options) InheritTeaching(from Options, given Given) {
	switch {
	case o.Distills() && !given("reward") && !given("reward-weight"):
		o.RewardWeight = from.RewardWeight
	case !o.Distills() && !given("teacher") && !given("metric") && o.Metric == "teacher":
		o.Metric, o.Teacher = "", ""
	}
}

// resolveRewardModel refuses what a reward model cannot be trained with. Only its pairs judge it.
func (o *Options) resolveRewardModel() error {
	switch {
	case !o.TrainsRewardModel():
		return nil
	case o.TwoStages():
		return usage.Errorf("a reward model is a run of its own; train sft first, and give that run as --init")
	case o.LoRARank == 0 || o.FSDP:
		return usage.Errorf("a reward model is an adapter with a head, on whole weights; " +
			"leave --lora-rank 0 and --fsdp out")
	case o.OtherServer() != "":
		return usage.Errorf("a reward model writes nothing, so it needs no --server; leave that out")
	}
	o.Reward, o.Metric = DefaultReward, ""
	// It reads the bare conversation, as it will when it is a reward, whatever agent --init has brought.
	o.Agent, o.Tools, o.Env, o.User, o.Shots, o.Agents = "direct", "", "", "", 0, nil
	return nil
}

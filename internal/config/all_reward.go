package config

import (
	"strings"
	"time"

	"github.com/rltool/rltool/reward"
)

var rewardOptions = []Option{
	{
		Name:     "reward",
		Help:     "NAME=WEIGHT,... of " + strings.Join(reward.Forms(), ", "),
		Default:  DefaultReward,
		Commands: judgeUsers,
		Variants: map[string]Variant{
			"eval":    {Help: "the rewards to score by, as in train; a run's own replace the default"},
			"compare": {Help: "score both sides' episodes again by these rewards, as in train", Default: ""},
		},
		Roles: CommandLine,
	},
	{
		Name: "metric",
		Help: "what judges the model: accuracy, reward (the total), or one reward as --reward spells it, " +
			"trained on or not (default: a run's own, else accuracy if the reward has it, else reward)",
		Choices:  []string{"accuracy", "reward"},
		Commands: []string{"eval", "compare"},
		Roles:    CommandLine,
	},
	{
		Name:     "reward-timeout",
		Help:     "how long a program or the judge may take over one group",
		Default:  time.Minute,
		Commands: judgeUsers,
		Roles:    Resumable,
	},
	{
		Name:     "judge-server",
		Help:     "the URL of the judge's chat server, or anthropic",
		Commands: judgeUsers,
		Roles:    Resumable | External | ForJudge,
	},
	{
		Name:     "judge-key-env",
		Help:     "the environment variable that holds the key of --judge-server",
		Commands: judgeUsers,
		Roles:    Resumable | External | ForJudge,
	},
	{
		Name:     "judge-model",
		Help:     "the judge's name on that server, or under models in --config (default: its only model)",
		Commands: judgeUsers,
		Roles:    ForJudge,
	},
	{
		Name:     "rubric",
		Help:     "tells the judge what a good reply is",
		Commands: judgeUsers,
		Roles:    ForJudge,
	},
	{
		Name: "teacher",
		Help: "the model that distill learns from: a Hugging Face name, a folder, " +
			"the URL of a server that gives logprobs, or a name under models in --config",
		Commands: []string{"eval"},
		Variants: map[string]Variant{"eval": {Help: "the model that the metric teacher goes by, as in train"}},
		Roles:    Path,
	},
}

// Spellings returns each reward of a list as it is written, without its weight.
func Spellings(list string) (spellings []string) {
	for _, item := range reward.Items(list, reward.Kinds()...) {
		spelling, _ := reward.CutWeight(item)
		spellings = append(spellings, spelling)
	}
	return spellings
}

// Uses reports whether the reward or the metric is of any of these kinds, such as "judge".
func (o *Options) Uses(kinds ...string) bool {
	return len(reward.Items(o.Reward, kinds...))+len(reward.Items(o.Metric, kinds...)) > 0
}

// PaysAccuracy reports whether the grader's verdict is a part of the reward.
func (o *Options) PaysAccuracy() bool { return len(reward.Items(o.Reward, "accuracy")) > 0 }

// JudgedByAccuracy reports whether that is the metric, by name or by default.
func (o *Options) JudgedByAccuracy() bool {
	return o.Metric == "accuracy" || o.Metric == "" && o.PaysAccuracy()
}

// MetricIsAReward reports whether --metric names one reward, and neither accuracy nor the total.
func (o *Options) MetricIsAReward() bool {
	return o.Metric != "" && o.Metric != "accuracy" && o.Metric != "reward"
}

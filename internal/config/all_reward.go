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
		Commands: []string{"rescore"},
		Roles:    CommandLine,
	},
	{
		Name:     "reward-timeout",
		Help:     "how long a program or the judge may take over one group",
		Default:  time.Minute,
		Commands: []string{"rescore"},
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
}

// DefaultReward suits arithmetic.
const DefaultReward = "accuracy=1,length=0.1,step=0.1"

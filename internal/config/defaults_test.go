package config_test

import (
	"testing"

	"github.com/rltool/rltool/internal/config"
)

func TestOnlyAPlainRunOnGSM8KStartsFromTheStepByStepPrompt(t *testing.T) {
	for name, c := range map[string]struct {
		options config.Options
		given   string
		want    string
	}{
		"the default run": {config.Options{Algo: "grpo"}, "", config.StepByStep},
		"named":           {config.Options{Algo: "dapo", Data: "gsm8k", Agent: "direct"}, "", config.StepByStep},
		"no prompt":       {config.Options{Algo: "grpo"}, "system", ""},
		"other data":      {config.Options{Algo: "grpo", Data: "mine.jsonl"}, "", ""},
		"tools":           {config.Options{Algo: "grpo", Tools: "calculator"}, "", ""},
		"a pattern":       {config.Options{Algo: "grpo", Agent: "cot"}, "", ""},
		"after SFT":       {config.Options{Algo: "sft,grpo"}, "", ""},
		"an adapter":      {config.Options{Algo: "grpo", Init: "runs/bare"}, "", ""},
	} {
		c.options.SuitPromptToGSM8K(func(option string) bool { return option == c.given })
		if c.options.System != c.want {
			t.Errorf("%s: the system prompt is %q, want %q", name, c.options.System, c.want)
		}
	}
}

func TestBonusesWeighNothingWhereTheyWouldBeMagnified(t *testing.T) {
	for _, c := range []struct{ algo, scale, reward, want string }{
		{"grpo", "", config.DefaultReward, config.DefaultReward},
		{"grpo", "std", config.DefaultReward, "accuracy=1,length=0,step=0"},
		{"dapo", "", config.DefaultReward, "accuracy=1,length=0,step=0,overlong=1"},
		{"sft,dpo", "", config.DefaultReward, "accuracy=1,length=0,step=0"},
		{"gspo", "", "accuracy=1,length=0.1,step=0.15", "accuracy=1,length=0.1,step=0.15"},
	} {
		o := config.Defaults()
		o.Algo, o.Scale, o.Reward = c.algo, c.scale, c.reward
		if err := o.ResolveTraining(); err != nil {
			t.Fatal(err)
		}
		if o.SuitRewardToAlgorithm(); o.Reward != c.want {
			t.Errorf("%s pays %s, want %s", c.algo, o.Reward, c.want)
		}
	}
}

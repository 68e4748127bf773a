package config_test

import (
	"testing"

	"github.com/rltool/rltool/internal/config"
)

func TestOnlyAPlainRunOnGSM8KStartsFromTheStepByStepPrompt(t *testing.T) {
	const prompt = config.StepByStep
	for name, c := range map[string]struct {
		options config.Options
		want    string
	}{
		"the default run":  {config.Options{Data: "gsm8k", Algo: "grpo"}, prompt},
		"another preset":   {config.Options{Data: "gsm8k", Algo: "dapo", Agent: "direct"}, prompt},
		"other data":       {config.Options{Data: "wordmath", Algo: "grpo"}, ""},
		"an environment":   {config.Options{Data: "gsm8k", Env: "py:shop.py:Shop"}, ""},
		"tools":            {config.Options{Data: "gsm8k", Tools: "calculator"}, ""},
		"a pattern":        {config.Options{Data: "gsm8k", Agent: "cot"}, ""},
		"after SFT":        {config.Options{Data: "gsm8k", Algo: "sft,grpo"}, ""},
		"a bare adapter":   {config.Options{Data: "gsm8k", Init: "runs/bare"}, ""},
		"going on":         {config.Options{Data: "gsm8k", Init: "runs/first", System: prompt}, prompt},
		"going on to mine": {config.Options{Data: "mine.jsonl", Init: "runs/first", System: prompt}, ""},
	} {
		c.options.SuitPromptToGSM8K(true)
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

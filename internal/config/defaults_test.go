package config_test

import (
	"fmt"
	"testing"
	"time"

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

func TestTheDefaultRunTakesItsRecipeUnlessThatIsOverruled(t *testing.T) {
	const usual = "32 steps of 8 in 1 at 3e-05"
	for name, c := range map[string]struct {
		change func(*config.Options)
		want   string
	}{
		"as it is":      {func(*config.Options) {}, "22 steps of 16 in 2 at 4.5e-05"},
		"longer":        {func(o *config.Options) { o.Steps = 50 }, "50 steps of 16 in 2 at 4.5e-05"},
		"an epoch":      {func(o *config.Options) { o.Epochs = 1 }, "10 steps of 16 in 2 at 4.5e-05"},
		"by the clock":  {func(o *config.Options) { o.Time = time.Hour }, "0 steps of 16 in 2 at 4.5e-05"},
		"a batch":       {func(o *config.Options) { o.Batch = 1 }, "32 steps of 1 in 1 at 3e-05"},
		"one update":    {func(o *config.Options) { o.Updates = 1 }, usual},
		"a rate":        {func(o *config.Options) { o.LR = 3e-5 }, usual},
		"another model": {func(o *config.Options) { o.Model = "Qwen/Qwen3-0.6B" }, usual},
		"other data":    {func(o *config.Options) { o.Data = "wordmath" }, usual},
		"another loss":  {func(o *config.Options) { o.Algo = "rloo" }, usual},
	} {
		o := config.Defaults()
		o.Data = "gsm8k"
		c.change(&o)
		open := o.FindOpen(func(string) bool { return false })
		if err := o.ResolveTraining(); err != nil {
			t.Fatal(err)
		}
		o.SuitPromptToGSM8K(true)
		o.SuitDefaultRun(open)
		o.SettleSteps(160, "cpu")
		if got := fmt.Sprintf("%d steps of %d in %d at %v", o.Steps, o.Batch, o.Updates, o.LR); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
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

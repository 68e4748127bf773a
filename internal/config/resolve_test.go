package config_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rltool/rltool/grpo"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/config"
)

// typed returns the options of train under flags such as "algo=dapo gen=2", and which of them are given.
func typed(t *testing.T, flags string) (config.Options, config.Given) {
	o := config.Defaults()
	var names []string
	for _, flag := range strings.Fields(flags) {
		name, value, _ := strings.Cut(flag, "=")
		names = append(names, name)
		field := config.Find(name).Pointer(&o)
		if text, isText := field.(*string); isText {
			*text = value
		} else if err := json.Unmarshal([]byte(value), field); err != nil {
			t.Fatalf("%s: %v", flag, err)
		}
	}
	return o, func(name string) bool { return slices.Contains(names, name) }
}

func holds(t *testing.T, what string, o config.Options, flags string) {
	t.Helper()
	want, given := typed(t, flags)
	for _, option := range config.All {
		if given(option.Name) && fmt.Sprint(option.Value(&o)) != fmt.Sprint(option.Value(&want)) {
			t.Errorf("with %s, %s is %v, want %v", what, option.Name, option.Value(&o), option.Value(&want))
		}
	}
}

func resolved(t *testing.T, flags string) config.Options {
	o, _ := typed(t, flags)
	if err := o.ResolveTraining(); err != nil {
		t.Fatalf("%s: %v", flags, err)
	}
	if err := o.ResolveAgent(); err != nil {
		t.Fatalf("%s: %v", flags, err)
	}
	return o
}

func TestOpenOptionsGetTheDocumentedDefaults(t *testing.T) {
	for flags, want := range map[string]string{
		"algo=grpo":                  "lr=3e-5 batch=8 gen=4 updates=1 kl=0 scale=none lora-rank=16 eval-limit=300",
		"algo=dapo":                  "scale=std updates=2 reward=" + config.DefaultReward + ",overlong=1",
		"algo=dapo reward=overlong":  "reward=overlong",
		"algo=dapo batch=1":          "updates=1",
		"algo=gspo":                  "scale=std updates=2",
		"algo=cispo scale=none":      "scale=none updates=2",
		"algo=dpo":                   "kl=0.1",
		"algo=dpo kl=0.5":            "kl=0.5",
		"algo=sft gen=1":             "lr=2e-4 batch=4 max-length=2048",
		"algo=sft,grpo":              "sft-steps=40 sft-batch=4 sft-lr=2e-4 lr=3e-5 batch=8",
		"algo=sft,grpo lora-rank=0":  "sft-lr=2e-5 lr=1e-6",
		"data=gsm8k":                 "agent=direct tools= max-tokens=512 max-turns=5",
		"data=wordmath":              "agent=tool tools=calculator",
		"data=wordmath agent=direct": "agent=direct tools=",
		"tools=notes":                "agent=tool tools=notes",
		"think=true":                 "max-tokens=2048",
		"think=true max-tokens=9":    "max-tokens=9",
	} {
		holds(t, flags, resolved(t, flags), want)
	}
}

func TestResolvingRefusesWhatCannotBeMeant(t *testing.T) {
	for flags, want := range map[string]string{
		"algo=ppo":            `"ppo"`,
		"algo=sft,sft":        "sft,grpo",
		"algo=rloo scale=std": "leave --scale out",
		"algo=rft kl=0.1":     "no KL term",
		"sft-lr=0.1":          "--algo sft,NAME",
		"gen=1":               "2 or more",
		"steps=1 epochs=1":    "give one",
		"batch=2 updates=3":   "1 to 2",
		"lr=-1":               "--lr -1",
		"staleness=17":        "0 to 16",
		"max-turns=0":         "1 or more",
		"context-budget=255":  "256 tokens",
		"shots=65":            "0 to 64",
		"agent=cmd:x shots=1": "leave --shots out",
	} {
		o, _ := typed(t, flags)
		err := o.ResolveTraining()
		if err == nil {
			err = o.ResolveAgent()
		}
		if !usage.Is(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want a usage error with %q", flags, err, want)
		}
	}
}

func TestEachAlgorithmHasItsDocumentedLoss(t *testing.T) {
	for algo, want := range map[string]grpo.Loss{
		"grpo":    {Type: "dapo", Level: "token", Epsilon: 0.2, EpsilonHigh: 0.2},
		"dapo":    {Type: "dapo", Level: "token", Epsilon: 0.2, EpsilonHigh: 0.28},
		"dr-grpo": {Type: "dr_grpo", Level: "token", Epsilon: 0.2, EpsilonHigh: 0.2},
		"gspo":    {Type: "grpo", Level: "sequence", Epsilon: 3e-4, EpsilonHigh: 4e-4},
		"cispo":   {Type: "cispo", Level: "token", Epsilon: 0.2, EpsilonHigh: 5},
		"dpo":     {Type: "dpo", Level: "token", Epsilon: 0.2, EpsilonHigh: 0.2, Beta: 0.1},
	} {
		o := resolved(t, "algo="+algo)
		want.MaxCompletionLength = 512
		if stages := o.Stages(false); len(stages) != 1 || stages[0].Loss != want || stages[0].FromData {
			t.Errorf("%s has the stages %+v, want one that samples, with %+v", algo, stages, want)
		}
	}
}

func TestEachOfTwoStagesTakesItsOwnOptions(t *testing.T) {
	o := resolved(t, "algo=sft,dpo sft-steps=3 sft-lr=0.5 steps=7 batch=6 updates=2")
	for _, hasPairs := range []bool{false, true} {
		var got []string
		for _, s := range o.Stages(hasPairs) {
			got = append(got, fmt.Sprintln(s.Name, s.Steps, s.Batch, s.LR, s.Updates, s.Loss.Beta, s.FromData))
		}
		want := []string{"sft 3 4 0.5 1 0 true\n", fmt.Sprintln("dpo 7 6 3e-05 2 0.1", hasPairs)}
		if !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestARunsLengthFollowsItsDataAndDevice(t *testing.T) {
	for _, c := range []struct{ flags, device, want string }{
		{"algo=grpo", "cpu", "steps=32"},
		{"algo=sft", "cpu", "steps=40"},
		{"algo=grpo", "cuda", "steps=200"},
		{"steps=5", "cuda", "steps=5"},
		{"epochs=2", "cpu", "steps=3 epochs=0"},
		{"time=1000", "cuda", "steps=0"},
	} {
		o := resolved(t, c.flags)
		o.SettleSteps(10, c.device)
		holds(t, c.flags+" on "+c.device, o, c.want)
	}
}

func TestTheAgentIsInheritedUnlessTheUsersChoiceRulesItOut(t *testing.T) {
	const withTools = "model=m agent=react tools=notes shots=2 system=Brief lr=1 device=cpu"
	for _, c := range []struct{ run, flags, want string }{
		{withTools, "", "model=m agent=react tools=notes shots=2 system=Brief lr=0 device=auto"},
		{withTools, "system= shots=0", "system= shots=0 agent=react"},
		{withTools, "agent=direct", "agent=direct tools= shots=2"},
		{withTools, "agent=cmd:x", "agent=cmd:x tools= shots=0"},
		{"agent=direct", "tools=notes", "agent= tools=notes"},
	} {
		run, _ := typed(t, c.run)
		o, given := typed(t, c.flags)
		o.InheritAgent(run, given)
		holds(t, c.flags+" after "+c.run, o, c.want)
	}
}

func TestResumingKeepsWhatIsNotGivenButNoKeyForAnotherServer(t *testing.T) {
	for flags, want := range map[string]string{
		"steps=9":            "steps=9 gen=2 server=a key-env=A judge-key-env=J",
		"gen=4":              "gen=4",
		"server=a":           "key-env=A",
		"server=b":           "server=b key-env= judge-key-env=J",
		"server=b key-env=B": "key-env=B",
		"judge-server=k":     "key-env=A judge-key-env=",
	} {
		o, _ := typed(t, "steps=3 gen=2 server=a key-env=A judge-server=j judge-key-env=J")
		o.Overlay(typed(t, flags))
		holds(t, flags, o, want)
	}
}

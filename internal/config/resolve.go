package config

import (
	"cmp"
	"math"
	"slices"

	"github.com/rltool/rltool/grpo"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/reward"
)

// TRL's rates for all weights, which move further than an adapter does at the same rate.
const (
	wholeModelRate    = 1e-6
	wholeModelSFTRate = 2e-5
)

// ResolveTraining fills in what the algorithm has defaults for, and refuses what it would ignore or is out of range.
func (o *Options) ResolveTraining() error {
	preset, err := o.checkAlgorithm()
	if err != nil {
		return err
	}
	o.takeDefaults(preset)
	return cmp.Or(o.checkTraining(), o.checkTeacher(), o.resolveRewardModel(),
		o.CheckDistribution(o.SamplesNothing()), o.checkClipRange(preset), o.resolveLoRA())
}

func (o *Options) checkAlgorithm() (grpo.Preset, error) {
	name := o.LastAlgo()
	preset, known := grpo.FindPreset(name)
	var err error
	switch {
	case !known || o.TwoStages() && name == "sft":
		choices := append(slices.Sorted(slices.Values(grpo.PresetNames())), "or sft and then another, as in sft,grpo")
		err = usage.Unknown("algorithm", o.Algo, choices...)
	case o.Scale != "" && grpo.Scales[o.Scale] == nil:
		err = usage.Unknown("scale", o.Scale, "none", "std")
	case o.Scale == "std" && preset.Compare != nil:
		err = usage.Errorf("%s does not divide advantages; leave --scale out, or use --algo grpo", name)
	case o.KL != 0 && (preset.Loss.Type == "sft" || o.TrainsRewardModel()):
		err = usage.Errorf("%s has no KL term; leave --kl out", name)
	case o.Discount > 1:
		err = usage.Errorf("--discount %v would weigh later rewards more; use one above 0 and up to 1", o.Discount)
	case o.Discount != 0 && !preset.Loss.HasRatio():
		err = usage.Errorf("%s learns from whole episodes; leave --discount out, or use --algo grpo", name)
	case o.Curriculum && o.SamplesNothing():
		err = usage.Errorf("%s samples nothing, so --curriculum has no pass rates to go by; leave it out", name)
	case !o.TwoStages() && (o.SFTSteps != 0 || o.SFTBatch != 0 || o.SFTLR != 0):
		err = usage.Errorf("--sft-steps, --sft-batch and --sft-lr are for the first stage of --algo sft,NAME; " +
			"use --steps, --batch and --lr")
	}
	return preset, err
}

func (o *Options) takeDefaults(preset grpo.Preset) {
	o.Scale = cmp.Or(o.Scale, preset.Scale, "none")
	o.KL = cmp.Or(o.KL, preset.Loss.Beta)
	o.LR = cmp.Or(o.LR, o.defaultRate(preset))
	o.Batch = cmp.Or(o.Batch, preset.Batch, 8)
	o.Updates = cmp.Or(o.Updates, min(preset.Updates, o.Batch), 1)
	if o.TwoStages() {
		sft, _ := grpo.FindPreset("sft")
		o.SFTSteps = cmp.Or(o.SFTSteps, sft.Steps)
		o.SFTBatch = cmp.Or(o.SFTBatch, sft.Batch)
		o.SFTLR = cmp.Or(o.SFTLR, o.defaultRate(sft))
	}
	if preset.Shaping != "" && len(reward.Items(o.Reward, preset.Shaping)) == 0 {
		o.Reward += "," + preset.Shaping + "=1"
	}
}

func (o *Options) defaultRate(preset grpo.Preset) float64 {
	switch {
	case o.LoRARank != 0:
		return cmp.Or(preset.LR, 3e-5)
	case preset.Name == "sft":
		return wholeModelSFTRate
	}
	return wholeModelRate
}

// SamplesNothing reports whether the last algorithm always learns from the data's own replies.
func (o *Options) SamplesNothing() bool { return o.LastAlgo() == "sft" || o.TrainsRewardModel() }

func (o *Options) comparesEpisodes() bool {
	return !o.SamplesNothing() && o.LastAlgo() != "rft" && !o.LearnsFromTeacherAlone()
}

func (o *Options) checkTraining() error {
	decays := Find("decay").Choices
	switch {
	case !slices.Contains(decays, o.Decay):
		return usage.Unknown("decay", o.Decay, decays...)
	case o.Gen < 2 && o.comparesEpisodes():
		return usage.Errorf("--gen %d leaves nothing to compare within a group; use 2 or more", o.Gen)
	case o.Time < 0:
		return usage.Errorf("--time %v is no length of time; use one such as 90m", o.Time)
	case o.Steps != 0 && o.Epochs != 0:
		return usage.Errorf("--steps and --epochs both set the length of the run; give one")
	}
	for _, option := range All {
		if err := option.checkRange(o); err != nil {
			return err
		}
	}
	return Option{Name: "updates", Range: Range{1, o.Batch}}.checkRange(o)
}

func (d Option) checkRange(o *Options) error {
	switch value := d.Value(o).(type) {
	case float64:
		if d.Has(Amount) && (value < 0 || math.IsNaN(value) || math.IsInf(value, 0)) {
			return usage.Errorf("--%s %v is out of range; use a small number above 0", d.Name, value)
		}
	case int:
		if d.Range != (Range{}) && (value < d.Range.Least || value > d.Range.Most) {
			return usage.Errorf("--%s %d is out of range; use %d to %d", d.Name, value, d.Range.Least, d.Range.Most)
		}
	}
	return nil
}

const leastContextBudget = 256

// ResolveAgent fills in the agent's defaults, and refuses what is out of range.
func (o *Options) ResolveAgent() error {
	switch {
	case o.Agent != "":
	case o.Tools != "" || o.Env != "" || o.Data == "wordmath":
		o.Agent = "tool"
	default:
		o.Agent = "direct"
	}
	if o.Agents.NeedTools(o.Agent) && o.Env == "" {
		o.Tools = cmp.Or(o.Tools, "calculator")
	}
	if o.Think {
		o.MaxTokens = cmp.Or(o.MaxTokens, 2048)
	}
	o.MaxTokens = cmp.Or(o.MaxTokens, 512)

	switch {
	case o.MaxTokens < 0 || o.MaxTurns < 1:
		return usage.Errorf("--max-tokens %d and --max-turns %d must both be 1 or more", o.MaxTokens, o.MaxTurns)
	case o.AgentTimeout <= 0 || o.ToolTimeout <= 0:
		return usage.Errorf("--agent-timeout and --tool-timeout must be lengths of time, such as 90s")
	case o.ContextBudget != 0 && o.ContextBudget < leastContextBudget:
		return usage.Errorf("--context-budget %d leaves no room for a conversation; use %d tokens or more",
			o.ContextBudget, leastContextBudget)
	case o.Shots > 0 && IsProgram(o.Agent):
		return usage.Errorf("a program writes its own prompts; leave --shots out")
	}
	return Find("shots").checkRange(o)
}

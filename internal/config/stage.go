package config

import (
	"cmp"

	"github.com/rltool/rltool/grpo"
)

// A Stage is a stretch of steps under one algorithm: its preset, with resolved options applied.
type Stage struct {
	grpo.Preset
	// FromData is true if the replies are the data's own, and are not sampled.
	FromData bool
	// Distribution is what the learner's logprobs are of.
	Distribution grpo.Distribution
}

// Stages returns the one or two stages of a run.
// hasPairs says whether the data has rejected replies, which DPO then uses.
func (o *Options) Stages(hasPairs bool) (stages []Stage) {
	if o.TwoStages() {
		sft := o.stage("sft")
		sft.LR = o.SFTLR
		sft.Batch = o.SFTBatch
		sft.Steps = o.SFTSteps
		sft.Updates = 1
		sft.FromData = true
		stages = append(stages, sft)
	}
	last := o.stage(o.LastAlgo())
	last.LR = o.LR
	last.Batch = o.Batch
	last.Steps = o.Steps
	last.Updates = o.Updates
	last.Discount = o.Discount
	last.Loss.Beta = o.KL
	last.FromData = o.SamplesNothing() || last.Name == "dpo" && hasPairs
	if !last.FromData {
		last.Distribution = o.Distribution()
	}
	if o.Distills() {
		last.Compare = grpo.Weighted(last.Compare, o.RewardWeight)
	}
	return append(stages, last)
}

// stage fills in what a preset leaves as in plain GRPO.
func (o *Options) stage(name string) Stage {
	preset, _ := grpo.FindPreset(name)
	if preset.Compare == nil {
		preset.Compare = grpo.Scales[cmp.Or(o.Scale, "none")]
	}
	preset.Rounds = cmp.Or(preset.Rounds, 1)
	loss := &preset.Loss
	loss.Type = cmp.Or(loss.Type, "dapo") // TRL's name for a clipped loss that is a mean over all tokens
	loss.Level = cmp.Or(loss.Level, "token")
	loss.Epsilon = cmp.Or(o.Epsilon, loss.Epsilon, 0.2)
	loss.EpsilonHigh = cmp.Or(o.EpsilonHigh, loss.EpsilonHigh, loss.Epsilon)
	loss.MaxCompletionLength = o.MaxTokens
	return Stage{Preset: preset, Distribution: grpo.Unchanged}
}

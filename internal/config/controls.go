package config

import (
	"regexp"
	"slices"
	"strings"

	"github.com/rltool/rltool/grpo"
	"github.com/rltool/rltool/internal/base/usage"
)

// vLLM raises a lower temperature to the first of these, and refuses one above the second.
const (
	leastTemperature = 0.01
	mostTemperature  = 2.0
)

// Distribution is that of the episodes which training learns from.
func (o *Options) Distribution() grpo.Distribution {
	return grpo.Distribution{Temperature: o.Temperature, TopP: o.TopP}
}

// CheckDistribution refuses one that is out of range, or that a run on the data's own replies would ignore.
func (o *Options) CheckDistribution(fromData bool) error {
	switch {
	case fromData && o.Distribution() != grpo.Unchanged:
		return usage.Errorf("--temperature and --top-p are for sampled episodes, "+
			"and here %s learns from the data's own replies; leave them out", o.LastAlgo())
	case o.Temperature == 0:
		return usage.Errorf("--temperature 0 would make a problem's episodes all alike; use %v to %v. "+
			"Held-out scores are greedy in any case", leastTemperature, mostTemperature)
	case !(o.Temperature >= leastTemperature && o.Temperature <= mostTemperature):
		return usage.Errorf("--temperature %v is out of range; use %v to %v",
			o.Temperature, leastTemperature, mostTemperature)
	case !(o.TopP > 0 && o.TopP <= 1):
		return usage.Errorf("--top-p %v is out of range; use a number above 0, and at most 1", o.TopP)
	}
	return nil
}

// checkClipRange needs --updates to have been resolved.
func (o *Options) checkClipRange(preset grpo.Preset) error {
	loss := preset.Loss.Type
	switch {
	case o.Epsilon == 0 && o.EpsilonHigh == 0:
	case !preset.Loss.HasRatio():
		return usage.Errorf("%s clips nothing; leave --epsilon and --epsilon-high out", preset.Name)
	case loss == "cispo" && o.Epsilon != 0:
		return usage.Errorf("cispo has no lower bound; leave --epsilon out, and give its cap as --epsilon-high")
	case loss == "cispo" && o.EpsilonHigh < 1:
		return usage.Errorf("under cispo --epsilon-high is the cap itself, so %v would cap a ratio of 1; "+
			"use 1 or more", o.EpsilonHigh)
	case o.Epsilon > 1:
		return usage.Errorf("--epsilon %v is out of range; use a number above 0, and at most 1", o.Epsilon)
	case o.Updates == 1:
		return usage.Errorf("--epsilon and --epsilon-high would do nothing, since a step's first update " +
			"is never clipped; add --updates 2, or leave them out")
	}
	return nil
}

var moduleName = regexp.MustCompile(`^\w+(\.\w+)*$`)

// resolveLoRA spells the targets in one way. Whether the model has them is for the learner to say.
func (o *Options) resolveLoRA() error {
	switch {
	case o.LoRARank == 0 && (o.LoRATargetModules != "" || o.LoRADropout != 0):
		return usage.Errorf("at --lora-rank 0 all weights are trained, and there is no adapter; " +
			"leave --lora-target-modules and --lora-dropout out")
	case o.LoRADropout >= 1:
		return usage.Errorf("--lora-dropout %v would drop everything; use a number below 1", o.LoRADropout)
	case o.LoRATargetModules == "" || o.LoRATargetModules == "all-linear":
		return nil
	}
	names := strings.Fields(strings.ReplaceAll(o.LoRATargetModules, ",", " "))
	isNoName := func(name string) bool { return !moduleName.MatchString(name) }
	if len(names) == 0 || slices.ContainsFunc(names, isNoName) {
		return usage.Errorf("--lora-target-modules %q is no list of layers' names; "+
			"give names such as q_proj,v_proj, or all-linear alone", o.LoRATargetModules)
	}
	slices.Sort(names)
	o.LoRATargetModules = strings.Join(slices.Compact(names), ",")
	return nil
}

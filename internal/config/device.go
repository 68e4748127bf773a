package config

import (
	"cmp"

	"github.com/rltool/rltool/grpo"
)

// Builtin is the --server that stands for the worker's own.
const Builtin = "builtin"

// OtherServer is --server, or "" if that is the built-in one or is left to rltool.
func (o *Options) OtherServer() string {
	if o.Server == Builtin {
		return ""
	}
	return o.Server
}

// Open says which options the user has left to the device, which is known only once the worker has started.
type Open struct {
	Batch     bool `json:"batch,omitempty"`
	SFTBatch  bool `json:"sft_batch,omitempty"`
	Staleness bool `json:"staleness,omitempty"`
	InOrder   bool `json:"in_order,omitempty"`
	// Recipe is for the batch, the updates and the rate together. See [Options.SuitDefaultRun].
	Recipe bool `json:"recipe,omitempty"`
}

// Without leaves out those that the user has since set.
func (open Open) Without(given Given) Open {
	return Open{
		Batch:     open.Batch && !given("batch"),
		SFTBatch:  open.SFTBatch && !given("sft-batch"),
		Staleness: open.Staleness && !given("staleness"),
		InOrder:   open.InOrder && !given("in-order"),
		Recipe:    open.Recipe && !given("batch") && !given("updates") && !given("lr"),
	}
}

// FindOpen must come before [Options.ResolveTraining], which fills in the defaults for a CPU.
func (o *Options) FindOpen(given Given) Open {
	return Open{
		Batch:     o.Batch == 0,
		SFTBatch:  o.SFTBatch == 0,
		Staleness: !given("staleness"),
		InOrder:   !given("in-order"),
		Recipe:    o.Batch == 0 && o.Updates == 0 && o.LR == 0,
	}
}

// A GPU takes hardly longer for this many times the problems.
const cudaBatchFactor = 4

// SuitCUDA gives the open options a GPU's defaults, all but the staleness.
func (o *Options) SuitCUDA(open Open, problems int) {
	grown := func(batch int) int { return min(cudaBatchFactor*batch, max(batch, problems)) }
	if open.Batch {
		o.Batch = grown(o.Batch)
	}
	if open.SFTBatch {
		o.SFTBatch = grown(o.SFTBatch)
	}
	// Steps are so quick there that a long reply would always be too old, and training would never see one.
	o.InOrder = o.InOrder || open.InOrder
}

// Sampling ahead fills a GPU while the learner works, and while a step waits for its longest reply.
const (
	episodesAhead = 256
	leastOverlap  = 2
	MostOverlap   = 4
)

// Overlap returns the staleness that keeps vLLM busy beside the learner.
// It is 0 for the algorithms that have no correction for old episodes, token by token.
func (o *Options) Overlap() int {
	loss := o.stage(o.LastAlgo()).Loss
	if !loss.HasRatio() || loss.Level != "token" {
		return 0
	}
	return min(max(leastOverlap, episodesAhead/(o.Batch*o.Gen)), MostOverlap)
}

// SettleSteps gives a run its length, which may depend on its data and its device.
func (o *Options) SettleSteps(problems int, device string) {
	preset, _ := grpo.FindPreset(o.LastAlgo())
	switch {
	case o.Epochs > 0:
		o.Steps = (o.Epochs*problems + o.Batch - 1) / o.Batch
		o.Epochs = 0
	case o.Time > 0:
	case device == "cuda":
		o.Steps = cmp.Or(o.Steps, 200)
	default:
		o.Steps = cmp.Or(o.Steps, preset.Steps, 32)
	}
}

package config

import (
	"cmp"
	"strings"
)

// StepByStep is the system prompt under which the default model, untrained, does best on GSM8K.
const StepByStep = `Please reason step by step, and put your final answer within \boxed{}.`

// SuitPromptToGSM8K starts a new run on GSM8K from that prompt, so that its gain is not one that a prompt gives for
// nothing. The prompt has been tried only as the whole of the instructions, and GSM8K's own solutions do not follow it.
// It is for a run whose data has been read, and whose user has given no prompt.
func (o *Options) SuitPromptToGSM8K(dataIsGiven bool) {
	onGSM8K := o.Data == "gsm8k" && o.Env == "" && o.User == ""
	asksDirectly := cmp.Or(o.Agent, "direct") == "direct" && o.Tools == "" && o.Shots == 0 && o.Agents == nil
	imitates := strings.HasPrefix(o.Algo, "sft")
	switch {
	case o.Init == "" && onGSM8K && asksDirectly && !imitates:
		o.System = cmp.Or(o.System, StepByStep)
	case o.System == StepByStep && !onGSM8K && dataIsGiven: // --init has brought it to another task
		o.System = ""
	}
}

// IsDefaultRun reports whether this is plain GRPO on GSM8K, with the default model under that prompt.
func (o *Options) IsDefaultRun() bool {
	isPlainGRPO := o.Algo == "grpo" && o.Init == "" && o.LoRARank != 0
	return isPlainGRPO && o.Data == "gsm8k" && o.System == StepByStep && o.Model == defaultModel
}

// The default run's settings on a CPU, which were measured together. A step of 64 episodes fills the sampler,
// and each of its updates still sees 8 problems.
const (
	recipeBatch   = 16
	recipeUpdates = 2
	recipeRate    = 4.5e-5
	recipeSteps   = 22
)

// SuitDefaultRun gives the default run those settings, unless the user has chosen a batch, updates or a rate.
func (o *Options) SuitDefaultRun(open Open) {
	if !open.Recipe || !o.IsDefaultRun() {
		return
	}
	o.Batch = recipeBatch
	o.Updates = recipeUpdates
	o.LR = recipeRate
	if o.Time == 0 && o.Epochs == 0 {
		o.Steps = cmp.Or(o.Steps, recipeSteps)
	}
}

// The default reward pays a correct answer small bonuses. They are still measured where they weigh nothing.
const (
	DefaultReward         = "accuracy=1,length=0.1,step=0.1"
	defaultWithoutBonuses = "accuracy=1,length=0,step=0"
)

// SuitRewardToAlgorithm takes the bonuses out of the default reward where advantages are divided by their deviation,
// or go by rank. There a few tokens between two correct answers would count as much as right against wrong.
func (o *Options) SuitRewardToAlgorithm() {
	if o.Scale == "std" || o.LastAlgo() == "dpo" {
		o.DropBonuses()
	}
}

// DropBonuses gives the default reward's bonuses no weight. It leaves any other reward as it is.
func (o *Options) DropBonuses() {
	if added, isDefault := CutDefaultReward(o.Reward); isDefault {
		o.Reward = strings.TrimSuffix(defaultWithoutBonuses+","+added, ",")
	}
}

// CutDefaultReward returns what has been added to the default reward, if a list begins with that.
func CutDefaultReward(list string) (added string, isDefault bool) {
	for _, prefix := range []string{DefaultReward, defaultWithoutBonuses} {
		if added, isDefault = strings.CutPrefix(list+",", prefix+","); isDefault {
			return strings.TrimSuffix(added, ","), true
		}
	}
	return "", false
}

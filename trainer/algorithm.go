package trainer

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/rltool/rltool/grpo"
	"github.com/rltool/rltool/internal/backend/worker"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/reward"
)

// An algorithm is a preset of the one loop. A zero field is as in plain GRPO.
type algorithm struct {
	loss worker.Loss
	// advantages is nil where --scale picks them, and scale is then its default.
	advantages func(rewards []float64) []float64
	scale      string
	// byVerdict ranks by the grader's verdict, 1 or 0, and not by the reward.
	byVerdict bool
	// filters leaves episodes without an advantage out of the loss's divisor too.
	filters bool
	// rounds bounds how often a step samples in order to have a batch of groups that teach.
	rounds int
	// shaping is a reward that is added to the user's.
	shaping string

	lr                    float64
	batch, steps, updates int
}

// Clipping does nothing on a batch's first update, so the presets that are about it take two.
var algorithms = map[string]algorithm{
	"grpo": {},
	// Yu et al. (2025), arXiv:2503.14476.
	"dapo": {loss: worker.Loss{EpsilonHigh: 0.28}, scale: "std", filters: true, rounds: 3, shaping: "overlong", updates: 2},
	// Liu et al. (2025), arXiv:2503.20783.
	"dr-grpo": {loss: worker.Loss{Type: "dr_grpo"}, advantages: grpo.Advantages},
	// Zheng et al. (2025), arXiv:2507.18071.
	"gspo": {loss: worker.Loss{Type: "grpo", Level: "sequence", Epsilon: 3e-4, EpsilonHigh: 4e-4}, scale: "std", updates: 2},
	// MiniMax (2025), arXiv:2506.13585, with the cap of arXiv:2510.13786.
	"cispo": {loss: worker.Loss{Type: "cispo", EpsilonHigh: 5}, scale: "std", updates: 2},
	// Ahmadian et al. (2024), arXiv:2402.14740. "luspo" sums over a reply's tokens, which is REINFORCE on whole replies.
	"rloo": {loss: worker.Loss{Type: "luspo"}, advantages: grpo.LeaveOneOutAdvantages},
	// Rejection sampling: SFT on each step's correct episodes.
	"rft": {loss: worker.Loss{Type: "sft"}, advantages: slices.Clone[[]float64], byVerdict: true, filters: true},
	// Rafailov et al. (2023), arXiv:2305.18290.
	"dpo": {loss: worker.Loss{Type: "dpo", Beta: 0.1}, advantages: grpo.BestAgainstWorst, filters: true},
	"sft": {loss: worker.Loss{Type: "sft"}, advantages: grpo.Advantages, lr: 2e-4, batch: 4, steps: 40},
}

const wholeSFTRate = 2e-5

var advantageByScale = map[string]func([]float64) []float64{"none": grpo.Advantages, "std": grpo.StandardizedAdvantages}

// A stage is a stretch of steps under one algorithm, with the options applied to its preset.
type stage struct {
	algorithm
	name string
	// given is true if the replies come from the data, and are not sampled.
	given bool
}

// lastAlgo is the algorithm that the options without an "sft" prefix are about.
func (o *Options) lastAlgo() string { return strings.TrimSpace(strings.TrimPrefix(o.Algo, "sft,")) }

func (o *Options) twoStages() bool { return strings.HasPrefix(o.Algo, "sft,") }

// resolveAlgorithm fills in the options that the algorithm has defaults for, and refuses those that it would ignore.
func (o *Options) resolveAlgorithm() error {
	name := o.lastAlgo()
	preset, known := algorithms[name]
	switch {
	case !known || o.twoStages() && name == "sft":
		return usage.Unknown("algorithm", o.Algo, append(slices.Sorted(maps.Keys(algorithms)), "or sft and then another, as in sft,grpo")...)
	case o.Scale != "" && advantageByScale[o.Scale] == nil:
		return usage.Unknown("scale", o.Scale, "none", "std")
	case o.Scale == "std" && preset.advantages != nil:
		return usage.Errorf("%s does not divide advantages; leave --scale out, or use --algo grpo", name)
	case o.KL != 0 && preset.loss.Type == "sft":
		return usage.Errorf("%s has no KL term; leave --kl out", name)
	case o.Curriculum && name == "sft":
		return usage.Errorf("sft samples nothing, so --curriculum has no pass rates to go by; leave it out")
	case !o.twoStages() && (o.SFTSteps != 0 || o.SFTBatch != 0 || o.SFTLR != 0):
		return usage.Errorf("--sft-steps, --sft-batch and --sft-lr are for the first stage of --algo sft,NAME; use --steps, --batch and --lr")
	}
	o.Scale, o.KL = cmp.Or(o.Scale, preset.scale, "none"), cmp.Or(o.KL, preset.loss.Beta)
	if o.LoRARank == 0 { // TRL's defaults, since all weights move further than an adapter at the same rate
		if preset.lr = 1e-6; name == "sft" {
			preset.lr = wholeSFTRate
		} else if o.twoStages() {
			o.SFTLR = cmp.Or(o.SFTLR, wholeSFTRate)
		}
	}
	o.LR, o.Batch = cmp.Or(o.LR, preset.lr, 3e-5), cmp.Or(o.Batch, preset.batch, 8)
	o.Updates = cmp.Or(o.Updates, min(preset.updates, o.Batch), 1)
	if sft := algorithms["sft"]; o.twoStages() {
		o.SFTSteps, o.SFTBatch, o.SFTLR = cmp.Or(o.SFTSteps, sft.steps), cmp.Or(o.SFTBatch, sft.batch), cmp.Or(o.SFTLR, sft.lr)
	}
	if preset.shaping != "" && len(reward.Items(o.Reward, preset.shaping)) == 0 {
		o.Reward += "," + preset.shaping + "=1"
	}
	return nil
}

func (o *Options) stage(name string) stage {
	s := stage{algorithm: algorithms[name], name: name, given: name == "sft"}
	s.lr, s.batch, s.steps, s.updates, s.loss.Beta = o.LR, o.Batch, o.Steps, o.Updates, o.KL
	if name != o.lastAlgo() {
		s.lr, s.batch, s.steps, s.updates, s.loss.Beta = o.SFTLR, o.SFTBatch, o.SFTSteps, 1, 0
	}
	if s.advantages == nil {
		s.advantages = advantageByScale[cmp.Or(o.Scale, "none")]
	}
	// TRL's name for a clipped loss that is a mean over all tokens is "dapo".
	s.loss.Type, s.loss.Level = cmp.Or(s.loss.Type, "dapo"), cmp.Or(s.loss.Level, "token")
	s.loss.Epsilon, s.loss.EpsilonHigh = cmp.Or(s.loss.Epsilon, 0.2), cmp.Or(s.loss.EpsilonHigh, 0.2)
	s.loss.MaxCompletionLength, s.rounds = o.MaxTokens, cmp.Or(s.rounds, 1)
	return s
}

func (j *Job) stages() (stages []stage) {
	if j.options.twoStages() {
		stages = append(stages, j.options.stage("sft"))
	}
	return append(stages, j.lastStage())
}

func (j *Job) lastStage() stage {
	s := j.options.stage(j.options.lastAlgo())
	s.given = s.given || s.name == "dpo" && len(j.Train) > 0 && j.Train[0].Rejected != ""
	return s
}

// Replies reports whether a stage samples its replies, and whether one takes them from the data.
func (j *Job) Replies() (sampled, given bool) {
	return !j.lastStage().given, j.stages()[0].given
}

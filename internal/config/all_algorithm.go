package config

import "github.com/rltool/rltool/grpo"

var algorithmOptions = []Option{
	{
		Name:    "algo",
		Help:    orList(grpo.PresetNames()) + "; or two stages, as in sft,grpo",
		Default: "grpo",
		Choices: append(grpo.PresetNames(), "sft,grpo"),
		Roles:   Public | ForTraining,
	},
	{
		Name:  "init",
		Help:  "a run, RUN@STEP, RUN@best or a PEFT folder to continue from, with its model, agent and data",
		Roles: Path,
	},
	{
		Name:     "gen",
		Help:     "episodes for each problem, which are compared with each other",
		Default:  4,
		Range:    Range{1, 1 << 10},
		Commands: []string{"eval", "data build"},
		Variants: map[string]Variant{
			"eval": {Default: 1, Help: "episodes for each problem, for pass@k and a majority vote"},
			"data build": {
				Default: 1,
				Help: "episodes for each problem, from --server or --model; " +
					"more than one are sampled at temperature 1",
			},
		},
		Roles: Public | ForTraining,
	},
	{
		Name:    "temperature",
		Help:    "of the episodes that are learned from; held-out scores and validation stay greedy",
		Default: 1.0,
		Roles:   Public | ForTraining,
	},
	{
		Name:    "top-p",
		Help:    "draw those episodes only from the likeliest tokens that add up to this",
		Default: 1.0,
		Roles:   Public | ForTraining,
	},
	{
		Name:  "batch",
		Help:  "problems in each step (default 8, 16 in the default run, 4 for sft; on CUDA 32, or 16 for sft)",
		Range: Range{1, 1 << 16},
		Roles: Public | ForTraining | ZeroIsDefault,
	},
	{
		Name: "steps",
		Help: "steps to take (default 32, 22 in the default run, 40 for sft and rm, 200 on CUDA, " +
			"or what --time allows)",
		Range: Range{0, mostSteps},
		Roles: Public | ForTraining | Length,
	},
	{
		Name:  "epochs",
		Help:  "passes over the training problems, in place of --steps",
		Range: Range{0, mostSteps},
		Roles: Public | ForTraining | Length,
	},
	{
		Name:  "time",
		Help:  "the most that the run may take, scores included, such as 90m",
		Roles: Public | ForTraining | Length,
	},
	{
		Name: "lr",
		Help: "the learning rate (default 3e-5, 4.5e-5 in the default run, 2e-4 for sft, distill and rm; " +
			"at --lora-rank 0, 1e-6, or 2e-5 for sft)",
		Roles: Public | ForTraining | ZeroIsDefault | Amount,
	},
	{
		Name:  "warmup",
		Help:  "steps over which the rate rises to --lr",
		Range: Range{0, mostSteps},
		Roles: Public | ForTraining,
	},
	{
		Name:    "decay",
		Help:    "none, linear or cosine: how the rate falls to 0 by the end",
		Default: "none",
		Choices: []string{"none", "linear", "cosine"},
		Roles:   Public | ForTraining,
	},
	{
		Name:  "weight-decay",
		Help:  "AdamW's weight decay",
		Roles: Public | ForTraining | Amount,
	},
	{
		Name:    "max-grad-norm",
		Help:    "the norm at which the gradient is clipped; 0 clips nothing",
		Default: 1.0,
		Roles:   Public | ForTraining | Amount,
	},
	{
		Name: "updates",
		Help: "optimizer steps in each step, each on a share of its groups " +
			"(default 1, or 2 for dapo, gspo, cispo and the default run)",
		Roles: Public | ForTraining | ZeroIsDefault,
	},
	{
		Name:  "epsilon",
		Help:  "clip a ratio at 1 minus this, in a step's later --updates (default 0.2, or 3e-4 for gspo)",
		Roles: Public | ForTraining | ZeroIsDefault | Amount,
	},
	{
		Name: "epsilon-high",
		Help: "and at 1 plus this; for cispo the cap itself " +
			"(default --epsilon, or 0.28 for dapo, 4e-4 for gspo and 5 for cispo)",
		Roles: Public | ForTraining | ZeroIsDefault | Amount,
	},
	{
		Name: "kl",
		Help: "the weight of the KL distance from the starting policy; for dpo its beta " +
			"(default 0, 0.1 for dpo, or 0.05 with a reward model)",
		Roles: Public | ForTraining | Amount,
	},
	{
		Name: "reward-weight",
		Help: "in distill, how much the reward counts beside the teacher " +
			"(default 1 if --reward is given, else 0, which only measures it)",
		Roles: Public | ForTraining | Amount,
	},
	{
		Name: "scale",
		Help: "none, or std to divide advantages by their group's deviation " +
			"(default none, or std for dapo, gspo and cispo)",
		Roles: Public | ForTraining,
	},
	{
		Name: "discount",
		Help: "credit each turn with the rewards from it on, each weighed by this for every turn between " +
			"(default: all turns share the episode's return)",
		Roles: Public | ForTraining | ZeroIsDefault | Amount,
	},
	{
		Name:  "curriculum",
		Help:  "fill up to half of each step with problems that the model sometimes solves",
		Roles: Public | ForTraining,
	},
	{
		Name:    "max-length",
		Help:    "the longest SFT row or pair, in tokens; longer ones are dropped",
		Default: 2048,
		Range:   Range{2, 1 << 24},
		Roles:   Public | ForTraining,
	},
	{
		Name:  "sft-steps",
		Help:  "--steps of the first of two stages (default 40)",
		Range: Range{0, mostSteps},
		Roles: Public | ForTraining | ZeroIsDefault,
	},
	{
		Name:  "sft-batch",
		Help:  "--batch of the first of two stages (default 4)",
		Range: Range{0, 1 << 16},
		Roles: Public | ForTraining | ZeroIsDefault,
	},
	{
		Name:  "sft-lr",
		Help:  "--lr of the first of two stages (default 2e-4)",
		Roles: Public | ForTraining | ZeroIsDefault | Amount,
	},
	{
		Name:    "lora-rank",
		Help:    "the adapter's rank; 0 trains all weights",
		Default: 16,
		Range:   Range{0, 1 << 10},
		Roles:   Public | ForTraining,
	},
	{
		Name:  "lora-alpha",
		Help:  "the adapter's alpha (default twice its rank)",
		Roles: Public | ForTraining | ZeroIsDefault | Amount,
	},
	{
		Name:  "lora-target-modules",
		Help:  "the layers that get an adapter, such as q_proj,v_proj (default all-linear)",
		Roles: Public | ForTraining,
	},
	{
		Name:  "lora-dropout",
		Help:  "the share of the adapter's inputs that an update drops",
		Roles: Public | ForTraining | Amount,
	},
	{
		Name:    "save-total-limit",
		Help:    "the latest checkpoints to keep, beside the best; 0 keeps all",
		Default: 3,
		Range:   Range{0, mostSteps},
		Roles:   Public | ForTraining | Resumable,
	},
}

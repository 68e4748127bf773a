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
		Help:  "a run or a PEFT folder to continue from, with its model, agent and data",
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
		Name:  "batch",
		Help:  "problems in each step (default 8, or 4 for sft; four times as many on CUDA)",
		Range: Range{1, 1 << 16},
		Roles: Public | ForTraining | ZeroIsDefault,
	},
	{
		Name:  "steps",
		Help:  "steps to take (default 32, 40 for sft, 200 on CUDA, or as many as --time allows)",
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
		Name:  "lr",
		Help:  "the learning rate (default 3e-5, or 2e-4 for sft; at --lora-rank 0, 1e-6 and 2e-5)",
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
		Name:  "updates",
		Help:  "optimizer steps in each step, each on a share of its groups (default 1, or 2 for dapo, gspo and cispo)",
		Roles: Public | ForTraining | ZeroIsDefault,
	},
	{
		Name:  "kl",
		Help:  "the weight of the KL distance from the starting policy; for dpo its beta (default 0, or 0.1)",
		Roles: Public | ForTraining | Amount,
	},
	{
		Name: "scale",
		Help: "none, or std to divide advantages by their group's deviation " +
			"(default none, or std for dapo, gspo and cispo)",
		Roles: Public | ForTraining,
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
}

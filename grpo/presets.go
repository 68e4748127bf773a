package grpo

import "slices"

// A Preset is an algorithm under the name that --algo takes, with the defaults that suit it.
// A zero field is as in plain GRPO.
type Preset struct {
	Name string
	// Algorithm has no Compare where --scale picks that, and Scale is then its default.
	Algorithm
	Scale string
	// Rounds bounds how often a step samples in order to have a batch of groups that teach.
	Rounds int
	// Shaping names a reward that is added to the user's.
	Shaping string

	LR           float64
	Batch, Steps int
}

// Presets lists all algorithms. Clipping does nothing on a batch's first update, so those that are about it take two.
var Presets = []Preset{
	{Name: "grpo"},
	{ // Yu et al. (2025), arXiv:2503.14476.
		Name:      "dapo",
		Algorithm: Algorithm{Loss: Loss{EpsilonHigh: 0.28}, Filters: true, Updates: 2},
		Scale:     "std",
		Rounds:    3,
		Shaping:   "overlong",
	},
	{ // Liu et al. (2025), arXiv:2503.20783.
		Name:      "dr-grpo",
		Algorithm: Algorithm{Loss: Loss{Type: "dr_grpo"}, Compare: Advantages},
	},
	{ // Zheng et al. (2025), arXiv:2507.18071.
		Name:      "gspo",
		Algorithm: Algorithm{Loss: Loss{Type: "grpo", Level: "sequence", Epsilon: 3e-4, EpsilonHigh: 4e-4}, Updates: 2},
		Scale:     "std",
	},
	{ // MiniMax (2025), arXiv:2506.13585, with the cap of arXiv:2510.13786.
		Name:      "cispo",
		Algorithm: Algorithm{Loss: Loss{Type: "cispo", EpsilonHigh: 5}, Updates: 2},
		Scale:     "std",
	},
	{ // Ahmadian et al. (2024), arXiv:2402.14740. "luspo" sums over a reply's tokens: REINFORCE on whole replies.
		Name:      "rloo",
		Algorithm: Algorithm{Loss: Loss{Type: "luspo"}, Compare: LeaveOneOutAdvantages},
	},
	{ // Rejection sampling: SFT on each step's episodes that pass.
		Name:      "rft",
		Algorithm: Algorithm{Loss: Loss{Type: "sft"}, Compare: Passes, Filters: true},
	},
	{ // Rafailov et al. (2023), arXiv:2305.18290.
		Name:      "dpo",
		Algorithm: Algorithm{Loss: Loss{Type: "dpo", Beta: 0.1}, Compare: BestAgainstWorst, Filters: true},
	},
	{ // On-policy distillation: Agarwal et al. (2023), arXiv:2306.13649. See [TeacherAdvantages].
		Name: "distill",
		LR:   2e-4,
	},
	{ // A reward model, by the loss of Ouyang et al. (2022), arXiv:2203.02155.
		Name:      "rm",
		Algorithm: Algorithm{Loss: Loss{Type: "reward"}, Compare: BestAgainstWorst},
		LR:        2e-4,
		Steps:     40,
	},
	{
		Name:      "sft",
		Algorithm: Algorithm{Loss: Loss{Type: "sft"}, Compare: Advantages},
		LR:        2e-4,
		Batch:     4,
		Steps:     40,
	},
}

// Scales has the ways to compare rewards that --scale picks from.
var Scales = map[string]func(rewards []float64) []float64{"none": Advantages, "std": StandardizedAdvantages}

// FindPreset returns the preset of a name.
func FindPreset(name string) (preset Preset, found bool) {
	i := slices.IndexFunc(Presets, func(p Preset) bool { return p.Name == name })
	if i < 0 {
		return Preset{}, false
	}
	return Presets[i], true
}

// PresetNames lists the algorithms' names.
func PresetNames() (names []string) {
	for _, preset := range Presets {
		names = append(names, preset.Name)
	}
	return names
}

package grpo

// Loss is one of TRL's losses, under TRL's names.
type Loss struct {
	// Type is "sft", "dpo", "reward", or a loss_type of GRPOTrainer.
	Type string  `json:"loss_type"`
	Beta float64 `json:"beta"`
	// Ratios are clipped to [1-Epsilon, 1+EpsilonHigh]. For "cispo" EpsilonHigh is itself the cap.
	Epsilon     float64 `json:"epsilon"`
	EpsilonHigh float64 `json:"epsilon_high"`
	// Level is "token", or "sequence" for one ratio an episode.
	Level string `json:"importance_sampling_level"`
	// MaxCompletionLength is the constant that divides "dr_grpo".
	MaxCompletionLength int `json:"max_completion_length"`
}

// HasRatio reports whether the loss weighs a token by how far the policy has moved since it was sampled.
func (l Loss) HasRatio() bool { return l.Type != "sft" && !l.TakesPairs() }

// TakesPairs reports whether the loss sets a chosen reply against a rejected one.
func (l Loss) TakesPairs() bool { return l.Type == "dpo" || l.Type == "reward" }

// UpdateStats describe an update. The pointers are means over its tokens, and nil where they do not apply.
type UpdateStats struct {
	Loss     float64  `json:"loss"`
	GradNorm float64  `json:"grad_norm"`
	Entropy  *float64 `json:"entropy,omitempty"`
	// LogprobGap is the distance between the sampler's and the learner's logprob.
	LogprobGap *float64 `json:"logprob_gap,omitempty"`
	KL         *float64 `json:"kl,omitempty"`
	// Clipped is the share of tokens whose ratio was clipped.
	Clipped *float64 `json:"clipped,omitempty"`
	// Margin is a mean over pairs. In DPO it is how much more logprob the chosen reply has gained than the rejected
	// one, and for a reward model how much higher its rating is.
	Margin *float64 `json:"margin,omitempty"`
	// PairAccuracy is the share of a reward model's pairs that it had in the right order.
	PairAccuracy *float64 `json:"pair_accuracy,omitempty"`
	// ActivationCheckpointing is whether memory was so short that activations were computed twice.
	ActivationCheckpointing bool `json:"activation_checkpointing"`
	// MemoryGB is what the worker held on its device at the end of the update.
	MemoryGB float64 `json:"memory_gb"`
	// Skipped says that the gradient was not finite, so nothing moved.
	Skipped bool `json:"skipped,omitempty"`
}

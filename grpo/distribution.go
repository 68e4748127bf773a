package grpo

// A Distribution is what episodes are drawn from, and so what the learner's logprobs must be of:
//
//	p = softmax(logits / Temperature), cut to the fewest likeliest tokens that add up to TopP, and normalised again
type Distribution struct {
	Temperature float64 `json:"temperature"`
	TopP        float64 `json:"top_p"`
}

// Unchanged is the model's own distribution.
var Unchanged = Distribution{Temperature: 1, TopP: 1}

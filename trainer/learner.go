package trainer

import (
	"context"
	"fmt"

	"github.com/rltool/rltool/grpo"
)

type updateStats struct {
	Loss     float64 `json:"loss"`
	GradNorm float64 `json:"grad_norm"`
	Entropy  float64 `json:"entropy"`
	// LogprobGap is the mean distance between the sampler's and the learner's logprob of a token.
	LogprobGap float64 `json:"logprob_gap"`
	// ActivationCheckpointing is whether memory was so short that activations were computed twice.
	ActivationCheckpointing bool `json:"activation_checkpointing"`
	// MemoryGB is what the worker held on its device at the end of the update.
	MemoryGB float64 `json:"memory_gb"`
}

func (l *loop) startLearner(ctx context.Context) error {
	l.show.Status("Starting the learner")
	o := l.options
	settings := map[string]any{
		"learning_rate": o.LR, "lora_rank": o.LoRARank, "lora_alpha": 2 * o.LoRARank, "max_grad_norm": 1, "seed": o.Seed,
	}
	if err := l.worker.Call(ctx, "/learner/start", settings, nil); err != nil {
		return fmt.Errorf("starting the learner: %w", err)
	}
	return nil
}

// update takes one optimizer step, and saves the adapter and the optimizer to checkpoint.
func (l *loop) update(ctx context.Context, batch grpo.Batch, checkpoint string) (*updateStats, error) {
	var stats updateStats
	if err := l.worker.Call(ctx, "/learner/update", batch, &stats); err != nil {
		return nil, fmt.Errorf("updating: %w", err)
	}
	if err := l.worker.Call(ctx, "/learner/save", map[string]string{"path": checkpoint}, nil); err != nil {
		return nil, fmt.Errorf("saving %s: %w", checkpoint, err)
	}
	return &stats, nil
}

package worker

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/rltool/rltool/grpo"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/run"
)

// LearnerSettings say what is trained, and how.
type LearnerSettings struct {
	Loss grpo.Loss `json:"loss"`
	// Distribution is the one that the sampler draws from.
	Distribution grpo.Distribution `json:"distribution"`
	// Init is the PEFT folder to start from, and to measure KL against. Empty means a new adapter.
	Init      string  `json:"init"`
	LoRARank  int     `json:"lora_rank"`
	LoRAAlpha float64 `json:"lora_alpha"`
	// LoRATargetModules has commas between its names. Empty means those of Init, or else all linear layers.
	LoRATargetModules string  `json:"lora_target_modules"`
	LoRADropout       float64 `json:"lora_dropout"`
	WeightDecay       float64 `json:"weight_decay"`
	MaxGradNorm       float64 `json:"max_grad_norm"`
	Seed              uint64  `json:"seed"`
}

// An Update is one optimizer step.
type Update struct {
	grpo.Batch
	LearningRate float64 `json:"learning_rate"`
}

// StartLearner replaces any learner with a new one.
// It fails if PEFT and TRL do not hold the settings as they were sent.
func (w *Worker) StartLearner(ctx context.Context, settings LearnerSettings) (err error) {
	if settings.Init, err = w.path(ctx, settings.Init); err != nil {
		return err
	}
	var held LearnerSettings
	err = w.callOnCard(ctx, "/learner/start", settings, &held)
	var reply interface{ Status() int }
	if errors.As(err, &reply) && reply.Status() == http.StatusBadRequest { // the settings do not suit the model
		return usage.Errorf("starting the learner: %w", err)
	} else if err != nil {
		return fmt.Errorf("starting the learner: %w", err)
	}
	if held != settings {
		return fmt.Errorf("the learner was given %+v, but holds %+v; "+
			"leave --python out, to use the tested libraries", settings, held)
	}
	return nil
}

// ScorerSettings are those of a learner that only scores, in the shape of an adapter if one is given.
func ScorerSettings(adapter string) (settings LearnerSettings, err error) {
	shape := run.Adapter{Rank: 8, Alpha: 8}
	if adapter != "" {
		shape, err = run.FindAdapter(adapter)
	}
	return LearnerSettings{
		Loss:         grpo.Loss{Type: "sft", Level: "token"},
		Distribution: grpo.Unchanged,
		Init:         adapter,
		LoRARank:     shape.Rank,
		LoRAAlpha:    shape.Alpha,
	}, err
}

// Update takes one optimizer step.
func (w *Worker) Update(ctx context.Context, update Update) (stats grpo.UpdateStats, err error) {
	if err := w.callOnCard(ctx, "/learner/update", update, &stats); err != nil {
		return stats, fmt.Errorf("updating: %w", err)
	}
	return stats, nil
}

// Score returns the learner's logprobs of each row's trained tokens, under an adapter's folder or else the base model.
// A learner of a reward model returns each row's rating in their place.
func (w *Worker) Score(ctx context.Context, rows []grpo.Row, adapter string) ([][]float64, error) {
	return w.ScoreUnder(ctx, grpo.Unchanged, rows, adapter)
}

// ScoreUnder is Score for another distribution than the model's own.
func (w *Worker) ScoreUnder(
	ctx context.Context, distribution grpo.Distribution, rows []grpo.Row, adapter string,
) ([][]float64, error) {
	path, err := w.path(ctx, adapter)
	if err != nil {
		return nil, fmt.Errorf("scoring tokens: %w", err)
	}
	return w.score(ctx, distribution, rows, &path)
}

// ScoreNow is ScoreUnder for the weights that the learner has now.
func (w *Worker) ScoreNow(ctx context.Context, distribution grpo.Distribution, rows []grpo.Row) ([][]float64, error) {
	return w.score(ctx, distribution, rows, nil)
}

func (w *Worker) score(
	ctx context.Context, distribution grpo.Distribution, rows []grpo.Row, adapter *string,
) ([][]float64, error) {
	var reply struct{ Logprobs [][]float64 }
	request := map[string]any{"rows": rows, "adapter": adapter, "distribution": distribution}
	if err := w.callOnCard(ctx, "/learner/score", request, &reply); err != nil {
		return nil, fmt.Errorf("scoring tokens: %w", err)
	}
	return reply.Logprobs, nil
}

// Load takes the adapter and the optimizer from a folder that Save wrote. The reference for KL stays as it is.
func (w *Worker) Load(ctx context.Context, folder string) error {
	path, err := w.path(ctx, folder)
	if err == nil {
		err = w.Call(ctx, "/learner/load", map[string]string{"path": path}, nil)
	}
	if err != nil {
		return fmt.Errorf("loading %s: %w", folder, err)
	}
	return nil
}

// Save writes the adapter and the optimizer to a folder.
func (w *Worker) Save(ctx context.Context, folder string) error {
	return w.write(ctx, "/learner/save", map[string]any{}, folder)
}

// SaveBlank writes an adapter of the learner's shape that changes nothing.
func (w *Worker) SaveBlank(ctx context.Context, folder string) error {
	return w.write(ctx, "/learner/blank", map[string]any{}, folder)
}

// SaveTrial writes a random adapter of the learner's shape that clearly changes the logprobs of the rows.
func (w *Worker) SaveTrial(ctx context.Context, rows []grpo.Row, folder string) error {
	return w.onCard(ctx, func() error { return w.write(ctx, "/learner/trial", map[string]any{"rows": rows}, folder) })
}

// WriteGGUF writes model.gguf in a folder: an adapter, or with none the base model.
func (w *Worker) WriteGGUF(ctx context.Context, adapter, folder string) error {
	w.converting.Lock() // another machine keeps only a few folders
	defer w.converting.Unlock()
	path, err := w.path(ctx, adapter)
	if err != nil {
		return err
	}
	return w.write(ctx, "/gguf", map[string]any{"adapter": path}, folder)
}

func (w *Worker) write(ctx context.Context, route string, request map[string]any, folder string) error {
	err := w.files.receive(ctx, folder, func(path string) error {
		request["path"] = path
		return w.client.Post(ctx, route, request, nil)
	})
	if err != nil {
		return fmt.Errorf("saving %s: %w", folder, w.Explain(ctx, err))
	}
	return nil
}

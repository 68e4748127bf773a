package worker

import (
	"context"
	"errors"
	"io"

	"github.com/rltool/rltool/internal/base/python"
)

// An Environment is what a worker would find. It is filled in as far as the first refusal.
type Environment struct {
	Info
	Python    string  `json:"python"`
	FreeGB    float64 `json:"free_gb"`
	WeightsGB float64 `json:"weights_gb"`
	Refusal   string  `json:"refusal"`
}

// Examine imports all that the worker does and plans the model's memory, but loads no weights.
func Examine(ctx context.Context, config Config, interpreter string) (found Environment, err error) {
	cmd, err := python.Module(ctx, interpreter, "rltool_worker.serve.check")
	if err != nil {
		return found, err
	}
	process, err := python.Start("Python", cmd, io.Discard)
	if err != nil {
		return found, err
	}
	defer process.Stop()
	timedOut := errors.New("it did not answer within --timeout")
	ctx, cancel := context.WithTimeoutCause(ctx, config.startTimeout(), timedOut)
	defer cancel()
	if err := process.Send(config.settings("")); err != nil {
		return found, err
	}
	err = process.Receive(ctx, &found)
	return found, err
}

// Package report logs a run's metrics to TensorBoard and to Weights & Biases, through their own Python libraries.
package report

import (
	"cmp"
	"context"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/rltool/rltool/internal/base/display"
	"github.com/rltool/rltool/internal/base/python"
	"github.com/rltool/rltool/internal/base/secret"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/view/public"
)

// W&B may take this long to log in, or to send what is left at the end.
const replyTimeout = 3 * time.Minute

var targets = []string{"tensorboard", "wandb"}

func names(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ' ' })
}

// Check refuses an unknown name in the list that --report takes.
func Check(list string) error {
	for _, name := range names(list) {
		if !slices.Contains(targets, name) {
			return usage.Unknown("--report", name, targets...)
		}
	}
	return nil
}

// A Reporter is a process that logs. A nil one logs nothing, and one that fails is dropped: it must not end a run.
type Reporter struct {
	process *python.Process
	show    *display.Display
}

// Start returns a reporter for the run in dir, or nil for an empty list.
func Start(ctx context.Context, list string, dir run.Dir, show *display.Display) (*Reporter, error) {
	if len(names(list)) == 0 {
		return nil, nil
	}
	info, err := dir.Description()
	if err != nil {
		return nil, err
	}
	interpreter, err := python.ForReports(ctx, func(status string) { show.Printf("%s", status) })
	if err != nil {
		return nil, err
	}
	args := append([]string{string(dir)}, names(list)...)
	cmd, err := python.ModuleWith(ctx, wandbSecrets, interpreter, "rltool_worker.serve.report", args...)
	if err != nil {
		return nil, err
	}
	r := &Reporter{show: show}
	if r.process, err = python.Start("--report "+list, cmd, io.Discard); err != nil {
		return nil, err
	}
	if err := cmp.Or(r.process.Send(public.Options(info.Options)), r.awaitReply(ctx)); err != nil {
		r.process.Stop()
		return nil, usage.Errorf("%w\nFor wandb, set WANDB_API_KEY, or WANDB_MODE=offline", err)
	}
	return r, nil
}

// wandbSecrets are the only secrets that the reporting process gets.
var wandbSecrets = secret.Online(
	"WANDB_API_KEY", "WANDB_IDENTITY_TOKEN_FILE", "WANDB_CREDENTIALS_FILE", "WANDB_BASE_URL",
)

func (r *Reporter) awaitReply(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, replyTimeout, r.process.Failure("did not answer"))
	defer cancel()
	return r.process.Receive(ctx, new(any))
}

func (r *Reporter) send(message any) {
	if r == nil || r.process == nil {
		return
	}
	if err := cmp.Or(r.process.Send(message), r.awaitReply(context.Background())); err != nil {
		r.show.Printf("Warning: the run goes on without it, but %v", err)
		r.process.Stop()
		r.process = nil
	}
}

// Log records a step's figures.
func (r *Reporter) Log(step int, figures map[string]float64) {
	r.send(map[string]any{"step": step, "figures": figures})
}

// Close waits until all is written.
func (r *Reporter) Close() {
	r.send(nil)
	if r != nil && r.process != nil {
		r.process.Stop()
	}
}

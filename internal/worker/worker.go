// Package worker starts the Python worker, watches it, and calls it.
package worker

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/rltool/rltool/internal/display"
	"github.com/rltool/rltool/internal/python"
	"github.com/rltool/rltool/internal/usage"
	"github.com/rltool/rltool/rollout/server"
)

// ErrLost marks the error of a worker that died, hung or stalled.
var ErrLost = errors.New("the worker was lost")

type lost struct{ error }

func (lost) Is(target error) bool { return target == ErrLost }

const usualLongestEpisode = 8192 // tokens

// Info is what the worker found when it loaded the model.
type Info struct {
	Revision  string `json:"revision"`
	Device    string `json:"device"`
	Precision string `json:"precision"`
	FastPath  bool   `json:"fast_path"`
	MaxBatch  int    `json:"max_batch"`
	// MaxLength is the longest conversation served, in tokens. Memory may hold less than the model's Context.
	MaxLength  int               `json:"max_length"`
	Context    int               `json:"context"`
	ToolFormat string            `json:"tool_format"`
	Libraries  map[string]string `json:"libraries"`
}

// A Worker is a running Python process with a model loaded.
type Worker struct {
	Info
	model    string
	process  *python.Process
	client   *server.Client
	cancel   context.CancelCauseFunc
	watching sync.WaitGroup
	// adapter is the name of the adapter that is loaded, and served the folder of the one in use, if any.
	adapter, served string
}

// Start returns the worker once it serves, and a context that ends with a named error if it dies or hangs.
func Start(ctx context.Context, config Config, show *display.Display, log io.Writer) (*Worker, context.Context, error) {
	interpreter, err := python.Find(ctx, config.Python, func(status string) { show.Printf("%s", status) })
	if err != nil {
		return nil, nil, err
	}
	cmd, err := python.Module(ctx, interpreter, "rltool_worker")
	if err != nil {
		return nil, nil, err
	}
	// oneDNN and PyTorch each keep kernels for 1,024 shapes, most of which never come again: 0.7 GB.
	cmd.Env = append(cmd.Env, "ONEDNN_PRIMITIVE_CACHE_CAPACITY=256", "LRU_CACHE_CAPACITY=256")
	w := &Worker{model: config.Model}
	if w.process, err = python.Start("the worker", cmd, log); err != nil {
		return nil, nil, err
	}
	ctx, w.cancel = context.WithCancelCause(ctx)
	if err := w.connect(ctx, config, show); err != nil {
		w.Stop()
		return nil, nil, err
	}
	w.watching.Go(func() { w.watch(ctx, cmp.Or(config.Heartbeat, 5*time.Second), config.timeout()) })
	if !w.FastPath {
		show.Notice("The fast path does not cover this architecture, so replies are decoded one at a time.")
	}
	if w.MaxLength < min(w.Context, usualLongestEpisode) {
		show.Notice(fmt.Sprintf("Memory holds only %d tokens of conversation, so few replies run at once and longer episodes are cut off.", w.MaxLength))
	}
	return w, ctx, nil
}

var errSilent = errors.New("silent")

func (w *Worker) connect(ctx context.Context, config Config, show *display.Display) error {
	token := rand.Text()
	err := w.process.Send(config.settings(token))
	if err != nil {
		return err
	}
	show.Printf("Loading %s", config.Model)
	defer show.Clear()
	downloaded := show.Download()
	for {
		var message struct {
			Download *struct{ Done, Total int }
			Refusal  string
			Port     int
			Info     Info
		}
		patient, cancel := context.WithTimeoutCause(ctx, config.patience(), errSilent)
		err := w.process.Receive(patient, &message)
		switch cancel(); {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case errors.Is(err, errSilent):
			return lost{w.process.Failure("made no progress in loading; raise --timeout if the model is very large")}
		case err != nil:
			return lost{err}
		case message.Refusal != "":
			return usage.Errorf("%s", message.Refusal)
		case message.Download != nil:
			downloaded(message.Download.Done, message.Download.Total)
		default:
			w.Info = message.Info
			// No timeout: waiting in the worker's queue is no fault, and watch notices a hang.
			w.client, err = server.New(server.Config{URL: fmt.Sprintf("http://127.0.0.1:%d", message.Port), APIKey: token, RetryFor: 30 * time.Second})
			return err
		}
	}
}

// Stop ends the worker and waits for it.
func (w *Worker) Stop() {
	w.cancel(errors.New("the worker was stopped"))
	w.process.Stop()
	w.watching.Wait()
	if w.client != nil {
		w.client.Close()
	}
}

// Call posts to one of the worker's routes.
func (w *Worker) Call(ctx context.Context, route string, request, reply any) error {
	return w.Explain(ctx, w.client.Post(ctx, route, request, reply))
}

// Explain replaces an error by the loss of the worker, if that is behind it. It takes the context that Start returned.
func (w *Worker) Explain(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	// A dying process drops its connections before it is reaped.
	patient, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	if w.client.Post(patient, "/pulse", struct{}{}, nil) != nil {
		<-patient.Done()
	}
	return cmp.Or(context.Cause(ctx), err)
}

// Serve returns the policy of an adapter's folder, or with no folder that of the base model.
// The adapter served before it is unloaded, so its episodes must have ended.
func (w *Worker) Serve(ctx context.Context, folder string, version int) (server.TokenPolicy, error) {
	policy := server.TokenPolicy{Server: w.client, Renderer: w.client, Model: w.model, Version: version, ToolFormat: w.ToolFormat}
	if w.served = folder; folder == "" {
		return policy, nil
	}
	// Servers key their prefix caches by name, so each load has its own, also across a resume.
	policy.Model = fmt.Sprintf("policy-%d-%.6s", version, rand.Text())
	if err := w.Call(ctx, "/v1/load_lora_adapter", map[string]string{"lora_name": policy.Model, "lora_path": folder}, nil); err != nil {
		return policy, fmt.Errorf("loading the adapter: %w", err)
	}
	if w.adapter != "" {
		if err := w.Call(ctx, "/v1/unload_lora_adapter", map[string]string{"lora_name": w.adapter}, nil); err != nil {
			return policy, fmt.Errorf("unloading an adapter: %w", err)
		}
	}
	w.adapter = policy.Model
	return policy, nil
}

// Concurrency keeps the worker's batch full while some episodes are between turns.
func (w *Worker) Concurrency() int { return w.MaxBatch + w.MaxBatch/8 }

// NoticeTools tells the user if tools will be offered by prompting.
func (w *Worker) NoticeTools(show *display.Display, tools string) {
	if tools != "" && w.ToolFormat == "" {
		show.Notice("The model's chat template has no tool calls that rltool reads, so tools are offered in a Hermes-style system prompt.")
	}
}

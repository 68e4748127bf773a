// Package worker starts the Python worker, watches it, and calls it.
package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/rltool/rltool/internal/base/display"
	"github.com/rltool/rltool/rollout/server"
)

// ErrLost marks the error of a worker that died, hung or stalled.
var ErrLost = errors.New("the worker was lost")

// A lostError keeps its own message, and matches ErrLost.
type lostError struct{ error }

func (lostError) Is(target error) bool { return target == ErrLost }

// Lost marks an error as one that only a new start of the worker, and of all that shares its card, can mend.
func Lost(err error) error { return lostError{err} }

// The user is told if memory holds fewer tokens of conversation than this.
const usualLongestEpisode = 8192

// Info is what the worker found when it loaded the model.
type Info struct {
	Revision string `json:"revision"`
	// Folder holds the model's files, on the worker's machine.
	Folder    string `json:"folder"`
	Device    string `json:"device"`
	Precision string `json:"precision"`
	FastPath  bool   `json:"fast_path"`
	MaxBatch  int    `json:"max_batch"`
	// MaxLength is the longest conversation served, in tokens. Memory may hold less than the model's Context.
	MaxLength  int               `json:"max_length"`
	Context    int               `json:"context"`
	ToolFormat string            `json:"tool_format"`
	CallMarks  []string          `json:"call_marks"`
	Libraries  map[string]string `json:"libraries"`
	StopIDs    []int             `json:"stop_ids"`
	// Ranks counts the learner's processes, and GPUs names those of the first one's machine.
	Ranks int      `json:"ranks"`
	GPUs  []string `json:"gpus"`
	// Share is nil unless an engine has a part of the first rank's card.
	Share *Share `json:"share"`
}

// A Worker is a running Python process with a model loaded, here or on another machine.
type Worker struct {
	Info
	Model           string
	Quant           string
	TrustRemoteCode bool
	// MakeRoom is set while an engine takes turns with the learner.
	MakeRoom RoomMaker

	config     Config
	process    process
	files      files
	url, token string
	client     *server.Client
	cancel     context.CancelCauseFunc
	converting sync.Mutex
	watching   sync.WaitGroup
}

// A process is a child, or a session on another machine.
type process interface {
	Exited() <-chan struct{}
	Ended() error
	Failure(what string) error
	Stop()
}

// Start returns the worker once it serves, and a context that ends with a named error if it dies or hangs.
func Start(ctx context.Context, config Config, show *display.Display, log io.Writer) (*Worker, context.Context, error) {
	defer show.Clear()
	w := &Worker{Model: config.Model, Quant: config.Quant, TrustRemoteCode: config.TrustRemoteCode, config: config}
	ctx, w.cancel = context.WithCancelCause(ctx)
	var err error
	if config.Learner != "" {
		err = w.attach(ctx, show)
	} else {
		err = w.launch(ctx, show, log)
	}
	if err == nil {
		// No timeout: waiting in the worker's queue is no fault, and watch notices a hang.
		w.client, err = server.New(server.Config{URL: w.url, APIKey: w.token, RetryFor: 30 * time.Second})
	}
	if err != nil {
		w.Stop()
		return nil, nil, err
	}
	w.watching.Go(func() { w.watch(ctx, cmp.Or(config.Heartbeat, 5*time.Second), config.timeout()) })
	w.noticeLimits(show)
	return w, ctx, nil
}

// amdDriver is the device through which ROCm reaches a GPU.
const amdDriver = "/dev/kfd"

// noticeLimits tells the user what will make sampling slow or short.
func (w *Worker) noticeLimits(show *display.Display) {
	if w.Device == "cuda" && w.Precision == "fp32" && w.config.Precision == "auto" {
		show.Notice("This card has no bf16, and fp16 is not known to be safe for this model, so it computes in fp32.")
	}
	if _, err := os.Stat(amdDriver); err == nil && w.IsHere() && w.Device == "cpu" && w.config.Device == "auto" {
		show.Notice("This machine's AMD GPU is not used. For that, give --python an environment with PyTorch for ROCm.")
	}
	if w.MaxLength < min(w.Context, usualLongestEpisode) {
		show.Notice(fmt.Sprintf("Memory holds only %d tokens of conversation, "+
			"so few replies run at once and longer episodes are cut off.", w.MaxLength))
	}
}

// Stop ends the worker and waits for it.
func (w *Worker) Stop() {
	w.cancel(errors.New("the worker was stopped"))
	if w.process != nil {
		w.process.Stop()
	}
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
	// A dying process drops its connections before its exit is seen. So if the worker does not answer, this gives
	// watch some time to cancel the context with the real cause.
	graceCtx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	if w.client.Post(graceCtx, "/pulse", struct{}{}, nil) != nil {
		<-graceCtx.Done()
	}
	return cmp.Or(context.Cause(ctx), err)
}

// Policy returns the base model on the worker's own server. Without that server it still renders.
func (w *Worker) Policy() server.TokenPolicy {
	return server.TokenPolicy{
		Server:     w.client,
		Renderer:   w.client,
		Model:      w.Model,
		ToolFormat: w.ToolFormat,
		CallMarks:  w.CallMarks,
		StopIDs:    w.StopIDs,
	}
}

// Tokenize returns the ids of the prompt for a question.
func (w *Worker) Tokenize(ctx context.Context, question string) ([]int, error) {
	var reply struct{ Tokens []int }
	request := map[string]any{"messages": []map[string]string{{"role": "user", "content": question}}}
	err := w.Call(ctx, "/tokenize", request, &reply)
	return reply.Tokens, err
}

// Detokenize returns the text of some ids, with their special tokens.
func (w *Worker) Detokenize(ctx context.Context, ids []int) (string, error) {
	var reply struct{ Prompt string }
	err := w.Call(ctx, "/detokenize", map[string]any{"tokens": ids}, &reply)
	return reply.Prompt, err
}

// LoadAdapter gives the worker's own server an adapter.
func (w *Worker) LoadAdapter(ctx context.Context, name, folder string) error {
	path, err := w.path(ctx, folder)
	if err != nil {
		return err
	}
	return w.Call(ctx, "/v1/load_lora_adapter", map[string]string{"lora_name": name, "lora_path": path}, nil)
}

// IsHere reports whether the worker runs on this machine.
func (w *Worker) IsHere() bool { return w.config.Learner == "" }

// SpareGPUs returns the GPUs of this machine that no rank uses.
func (w *Worker) SpareGPUs() []string {
	if !w.IsHere() || len(w.GPUs) <= w.Ranks {
		return nil
	}
	return w.GPUs[w.Ranks:]
}

// NoticeTools tells the user if tools will be offered by prompting.
func (w *Worker) NoticeTools(show *display.Display, tools string) {
	if tools != "" && w.ToolFormat == "" {
		show.Notice("The model's chat template has no tool calls that rltool reads, " +
			"so tools are offered in a Hermes-style system prompt.")
	}
}

// Package worker starts the Python worker, watches it, and calls it.
package worker

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rltool/rltool/internal/display"
	"github.com/rltool/rltool/internal/python"
	"github.com/rltool/rltool/internal/usage"
	"github.com/rltool/rltool/rollout/server"
)

// Config says what to load, and where.
type Config struct {
	Model, Python, Device, Precision, Quant string
	// MemoryGB is the most that the worker plans to use. Zero means what is free.
	MemoryGB float64
	// Heartbeat is the time between health checks. Zero means five seconds.
	Heartbeat time.Duration
}

// A worker that misses this many checks in a row has hung. They are counted, not timed, so a laptop may sleep.
const missedHeartbeats = 12

const usualLongestEpisode = 8192 // tokens

// Check refuses what can be refused without Python.
func (c Config) Check() error {
	if devices := []string{"auto", "cpu", "cuda", "mps"}; !slices.Contains(devices, c.Device) {
		return usage.Unknown("device", c.Device, devices...)
	}
	if precisions := []string{"auto", "bf16", "fp32"}; !slices.Contains(precisions, c.Precision) {
		return usage.Unknown("precision", c.Precision, precisions...)
	}
	if quants := []string{"none", "8bit", "4bit"}; !slices.Contains(quants, c.Quant) {
		return usage.Unknown("quantisation", c.Quant, quants...)
	}
	if !(c.MemoryGB >= 0) || math.IsInf(c.MemoryGB, 0) {
		return usage.Errorf("--memory %v is no amount of memory; give gigabytes, such as 8", c.MemoryGB)
	}
	_, err := os.Stat(filepath.Join(c.Model, "config.json"))
	onHub := !filepath.IsAbs(c.Model) && !strings.HasPrefix(c.Model, ".") && strings.Count(c.Model, "/") <= 1
	if c.Model == "" || err != nil && !onHub {
		return usage.Errorf("no model at %q; give a folder with a config.json, or a Hugging Face name such as Qwen/Qwen3-0.6B", c.Model)
	}
	return nil
}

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
	model   string
	process *python.Process
	client  *server.Client
	cancel  context.CancelCauseFunc
	adapter string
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
	cmd.Env = append(cmd.Env,
		// Where bytecode may not be kept, every start compiles the libraries again.
		"PYTHONDONTWRITEBYTECODE=",
		// oneDNN and PyTorch each keep kernels for 1,024 shapes, most of which never come again: 0.7 GB.
		"ONEDNN_PRIMITIVE_CACHE_CAPACITY=256", "LRU_CACHE_CAPACITY=256")
	w := &Worker{model: config.Model}
	if w.process, err = python.Start("the worker", cmd, log); err != nil {
		return nil, nil, err
	}
	ctx, w.cancel = context.WithCancelCause(ctx)
	if err := w.connect(ctx, config, show); err != nil {
		w.Stop()
		return nil, nil, err
	}
	if config.Heartbeat == 0 {
		config.Heartbeat = 5 * time.Second
	}
	go w.watch(ctx, config.Heartbeat)
	if !w.FastPath {
		show.Notice("The fast path does not cover this architecture, so replies are decoded one at a time.")
	}
	if w.MaxLength < min(w.Context, usualLongestEpisode) {
		show.Notice(fmt.Sprintf("Memory holds only %d tokens of conversation, so few replies run at once and longer episodes are cut off.", w.MaxLength))
	}
	return w, ctx, nil
}

func (w *Worker) connect(ctx context.Context, config Config, show *display.Display) error {
	token := rand.Text()
	err := w.process.Send(map[string]any{
		"token": token, "model": config.Model, "device": config.Device, "precision": config.Precision,
		"quant": config.Quant, "memory_gb": config.MemoryGB,
	})
	if err != nil {
		return err
	}
	show.Printf("Loading %s", config.Model)
	defer show.Clear()
	var downloaded func(done, total int)
	for {
		var message struct {
			Download *struct{ Done, Total int }
			Refusal  string
			Port     int
			Info     Info
		}
		switch err := w.process.Receive(ctx, &message); {
		case err != nil:
			return err
		case message.Refusal != "":
			return usage.Errorf("%s", message.Refusal)
		case message.Download != nil:
			if downloaded == nil {
				downloaded = show.Counter("Downloading, in MB")
			}
			downloaded(message.Download.Done/1e6, message.Download.Total/1e6+1)
		default:
			w.Info = message.Info
			// No timeout: waiting in the worker's queue is no fault, and watch notices a hang.
			w.client, err = server.New(server.Config{URL: fmt.Sprintf("http://127.0.0.1:%d", message.Port), APIKey: token, RetryFor: 30 * time.Second})
			return err
		}
	}
}

func (w *Worker) watch(ctx context.Context, heartbeat time.Duration) {
	ticker := time.NewTicker(heartbeat)
	defer ticker.Stop()
	for missed := 0; missed < missedHeartbeats; {
		select {
		case <-ctx.Done():
			return
		case <-w.process.Exited():
			w.cancel(w.process.Ended())
			return
		case <-ticker.C:
			check, done := context.WithTimeout(ctx, heartbeat)
			if _, err := w.client.Models(check); err != nil {
				missed++
			} else {
				missed = 0
			}
			done()
		}
	}
	w.cancel(w.process.Failure(fmt.Sprintf("has not answered for %v", missedHeartbeats*heartbeat)))
}

// Stop ends the worker and waits for it.
func (w *Worker) Stop() {
	w.cancel(errors.New("the worker was stopped"))
	w.process.Stop()
}

// Call posts to one of the worker's routes. If the worker died of it, that is the error.
func (w *Worker) Call(ctx context.Context, route string, request, reply any) error {
	err := w.client.Post(ctx, route, request, reply)
	if err == nil {
		return nil
	}
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(2 * time.Second): // a dying process drops its connections before it is reaped
		return err
	}
}

// Serve returns the policy of an adapter's folder, or with no folder that of the base model.
// The adapter served before it is unloaded, so its episodes must have ended.
func (w *Worker) Serve(ctx context.Context, folder string, version int) (server.TokenPolicy, error) {
	policy := server.TokenPolicy{Server: w.client, Renderer: w.client, Model: w.model, Version: version, ToolFormat: w.ToolFormat}
	if folder == "" {
		return policy, nil
	}
	// Servers key their prefix caches by name, so each version has its own.
	policy.Model = fmt.Sprintf("policy-%d", version)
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

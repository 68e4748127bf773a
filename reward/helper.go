package reward

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os/exec"
	"sync"
	"time"

	"github.com/rltool/rltool/internal/python"
)

// A Python helper may import large libraries or load a model before it is ready.
const startTimeout = 10 * time.Minute

// A helper is a long-lived child that answers each JSON line with one. It starts on first use.
type helper struct {
	name    string
	timeout time.Duration
	command func(context.Context) (*exec.Cmd, error)
	// greets is true if the child writes a line once it is ready.
	greets bool

	mu      sync.Mutex
	process *python.Process
}

func pythonHelper(name string, options Options, module string, args ...string) *helper {
	return &helper{name: name, timeout: options.Timeout, greets: true, command: func(ctx context.Context) (*exec.Cmd, error) {
		interpreter, err := python.Find(ctx, options.Python, func(status string) {
			fmt.Fprintln(cmp.Or(options.Progress, io.Discard), status)
		})
		if err != nil {
			return nil, err
		}
		return python.Module(ctx, interpreter, module, args...)
	}}
}

func (h *helper) call(ctx context.Context, request, reply any) (err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	defer func() {
		if err != nil {
			h.stop() // a late reply would be taken for the next request's
		}
	}()
	if h.process == nil {
		if err := h.start(ctx); err != nil {
			return err
		}
	}
	if err := h.process.Send(request); err != nil {
		return err
	}
	return h.receive(ctx, reply, cmp.Or(h.timeout, time.Minute))
}

func (h *helper) start(ctx context.Context) error {
	cmd, err := h.command(ctx)
	if err != nil {
		return err
	}
	if h.process, err = python.Start(h.name, cmd, io.Discard); err != nil || !h.greets {
		return err
	}
	return h.receive(ctx, new(any), startTimeout)
}

func (h *helper) receive(ctx context.Context, reply any, timeout time.Duration) error {
	bounded, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err := h.process.Receive(bounded, reply)
	if err != nil && bounded.Err() != nil && ctx.Err() == nil {
		return h.process.Failure(fmt.Sprintf("timed out after %v (flush each line that it writes, or raise --reward-timeout)", timeout))
	}
	return err
}

func (h *helper) stop() {
	if h.process != nil {
		h.process.Stop()
		h.process = nil
	}
}

func (h *helper) Close() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.stop()
	return nil
}

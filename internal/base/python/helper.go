package python

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os/exec"
	"sync"
	"time"

	"github.com/rltool/rltool/internal/base/secret"
)

// A Python helper may import large libraries or load a model before it is ready.
const startTimeout = 10 * time.Minute

// A Helper is a long-lived child that answers each JSON line with one.
// It starts on first use, and is safe for concurrent use.
type Helper struct {
	// Name is what errors call it.
	Name string
	// Timeout bounds a reply, by default to a minute. Remedy is what to tell a user when it runs out.
	Timeout time.Duration
	Remedy  string
	Command func(context.Context) (*exec.Cmd, error)
	// Greets is true if the child writes a line once it is ready.
	Greets bool

	mu      sync.Mutex
	process *Process
}

// ModuleHelper returns a helper that runs a module of the embedded package. named and status are those of [Find].
func ModuleHelper(
	name, named string, status func(string), secrets secret.Filter, module string, args ...string,
) *Helper {
	return &Helper{Name: name, Greets: true, Command: func(ctx context.Context) (*exec.Cmd, error) {
		interpreter, err := Find(ctx, named, status)
		if err != nil {
			return nil, err
		}
		return ModuleWith(ctx, secrets, interpreter, module, args...)
	}}
}

// Call sends a request and decodes the reply. After an error, the next call starts the child again.
func (h *Helper) Call(ctx context.Context, request, reply any) (err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if ctx.Err() != nil { // a caller that gave up in the queue must not cost the others their child
		return context.Cause(ctx)
	}
	defer func() {
		if err != nil {
			h.stop() // a late reply would be taken for the next request's
		}
	}()
	if h.process == nil {
		if err := h.start(ctx, new(any)); err != nil {
			return err
		}
	}
	if err := h.process.Send(request); err != nil {
		return err
	}
	return h.receive(ctx, reply, cmp.Or(h.Timeout, time.Minute))
}

// Ready starts the child unless it is running, and then decodes its greeting.
func (h *Helper) Ready(ctx context.Context, greeting any) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.process != nil || ctx.Err() != nil {
		return context.Cause(ctx)
	}
	err := h.start(ctx, greeting)
	if err != nil {
		h.stop()
	}
	return err
}

func (h *Helper) start(ctx context.Context, greeting any) error {
	cmd, err := h.Command(ctx)
	if err != nil {
		return err
	}
	if h.process, err = Start(h.Name, cmd, io.Discard); err != nil || !h.Greets {
		return err
	}
	return h.receive(ctx, greeting, startTimeout)
}

func (h *Helper) receive(ctx context.Context, reply any, timeout time.Duration) error {
	bounded, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err := h.process.Receive(bounded, reply)
	if err != nil && bounded.Err() != nil && ctx.Err() == nil {
		return h.process.Failure(fmt.Sprintf("timed out after %v (%s)", timeout, h.Remedy))
	}
	return err
}

func (h *Helper) stop() {
	if h.process != nil {
		h.process.Stop()
		h.process = nil
	}
}

// Close stops the child, if it was started.
func (h *Helper) Close() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.stop()
	return nil
}

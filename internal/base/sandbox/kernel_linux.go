package sandbox

import (
	"context"
	"fmt"
	"io"
	"os"
	"sync"
)

// A kernelEngine confines processes with Landlock and seccomp. It keeps a warden for each that runs at once.
type kernelEngine struct {
	python      installation
	landlockABI int
	filter      filter
	limits      limits

	mu     sync.Mutex
	idle   []*warden
	closed bool
}

func openKernel(ctx context.Context, s *Sandbox) (_ engine, err error) {
	k := &kernelEngine{landlockABI: landlockABI(), limits: s.limits}
	if s.landlockABI != nil {
		k.landlockABI = min(k.landlockABI, *s.landlockABI)
	}
	if k.landlockABI < 1 {
		return nil, errNoLandlock
	}
	if k.filter, err = newFilter(); err != nil {
		return nil, err
	}
	if k.python, err = findInstallation(ctx, s); err != nil {
		return nil, err
	}
	return k, nil
}

func (k *kernelEngine) String() string {
	return fmt.Sprintf("Landlock (version %d) and seccomp, on %s", k.landlockABI, k.python.executable)
}

func (k *kernelEngine) start(stdio [3]*os.File, _ io.Writer) (stopFunc, error) {
	w, err := k.takeWarden()
	if err != nil {
		return nil, err
	}
	if err := w.start(stdio); err != nil {
		return nil, err
	}
	return func() (bool, error) {
		timedOut, err := w.stop()
		if err == nil {
			k.putBack(w)
		}
		return timedOut, err
	}, nil
}

func (k *kernelEngine) takeWarden() (*warden, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if len(k.idle) == 0 {
		return newWarden(k)
	}
	w := k.idle[len(k.idle)-1]
	k.idle = k.idle[:len(k.idle)-1]
	return w, nil
}

func (k *kernelEngine) putBack(w *warden) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.closed {
		w.close()
		return
	}
	k.idle = append(k.idle, w)
}

func (k *kernelEngine) close() {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, w := range k.idle {
		w.close()
	}
	k.idle = nil
	k.closed = true
}

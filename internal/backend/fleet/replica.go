package fleet

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/rltool/rltool/internal/backend/models"
	"github.com/rltool/rltool/internal/base/python"
	"github.com/rltool/rltool/internal/base/secret"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/rollout/server"
)

const knockEvery = 500 * time.Millisecond

// A replica is one server. The worker's own has no name.
type replica struct {
	name   string
	client *server.Client
	// launch and process are nil unless the fleet owns the server.
	launch  func() *exec.Cmd
	process *python.Process
}

func (r *replica) builtIn() bool { return r.name == "" }

// A member is a replica from when it joins until it is dropped. What it held before is not trusted.
type member struct {
	*replica
	description
	base   server.TokenPolicy
	anchor *anchor
	// busy counts its turns under way, and given the problems that it has been given.
	busy, given int
	dropped     bool
}

// A failing call is soon given up, since another replica can take it, or else the fleet waits for this one.
func (c Config) connect(url, key string) (*server.Client, error) {
	return server.New(server.Config{URL: url, APIKey: key, KeyAdvice: models.KeyAdvice("--key-env"), RetryFor: time.Second, Timeout: c.Timeout})
}

// connectTo reaches a server that the user has started.
func (c Config) connectTo(url string) (*server.Client, error) {
	key, err := secret.Key("openai", url, c.KeyEnv)
	if err != nil {
		return nil, err
	}
	return c.connect(url, key)
}

// patient bounds a load. The worker has a deadline of its own, which goes by progress.
func (f *Fleet) patient(ctx context.Context, r *replica) (context.Context, context.CancelFunc) {
	if r.builtIn() {
		return context.WithCancel(ctx)
	}
	return context.WithTimeoutCause(ctx, f.config.Timeout, fmt.Errorf("no answer within %v (--timeout)", f.config.Timeout))
}

// join gives a replica the current version. It is given turns only once it has proved to use it.
func (f *Fleet) join(ctx context.Context, r *replica) error {
	m, err := f.meet(ctx, r)
	if err != nil {
		return err
	}
	// This comes before the lock, so that a replica which hangs holds up no step.
	s, err := f.admit(ctx, m, &version{folder: f.blank})
	if err != nil {
		return err
	}
	f.loading.Lock()
	defer f.loading.Unlock()
	if f.current.folder != f.blank {
		if err = m.shelf.unload(ctx, s.policy.Model); err == nil {
			s, err = f.admit(ctx, m, f.current)
		}
	}
	if err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.current.seats = append(f.current.seats, s)
	close(f.joined)
	f.joined = make(chan struct{})
	return nil
}

// meet finds out what a replica is, and unloads what this run has left on it.
func (f *Fleet) meet(ctx context.Context, r *replica) (m *member, err error) {
	ctx, cancel := f.patient(ctx, r)
	defer cancel()
	m = &member{replica: r, base: f.worker.Policy()}
	if r.builtIn() {
		m.shelf = workerShelf{f.worker}
		return m, nil
	}
	if err := f.start(ctx, r); err != nil {
		return nil, err
	}
	if m.description, err = describe(ctx, r.client, f.worker); err != nil {
		return nil, f.refusal(m, err)
	}
	m.base.Server, m.base.Dialect, m.base.Context = r.client, m.dialect, m.context
	for _, name := range m.loaded {
		if strings.HasPrefix(name, f.prefix()) || m.dialect == server.Llama {
			_ = m.shelf.unload(ctx, name) // it may be on its way out already
		}
	}
	return m, nil
}

func (f *Fleet) admit(ctx context.Context, m *member, v *version) (*seat, error) {
	s, err := f.load(ctx, m, v)
	if err == nil {
		if err = f.prove(ctx, s, v.folder); err != nil && v.folder != "" {
			_ = m.shelf.unload(ctx, s.policy.Model) // the first error is the one to show
		}
	}
	if err != nil && !m.builtIn() {
		return nil, f.refusal(m, err)
	}
	return s, err
}

// statusOf is 0 unless a server gave the error as its considered answer.
func statusOf(err error) int {
	answer, answered := errors.AsType[interface {
		error
		Status() int
	}](err)
	if !answered || answer.Status() == http.StatusTooManyRequests || answer.Status() > http.StatusNotImplemented {
		return 0
	}
	return answer.Status()
}

// refusal adds the launch flags that training needs, unless the server could not be reached at all.
func (f *Fleet) refusal(m *member, err error) error {
	switch {
	case statusOf(err) == 0 && !usage.Is(err):
		return fmt.Errorf("%s: %w", m.name, err)
	case statusOf(err) == http.StatusUnauthorized && m.process == nil:
		return usage.Errorf("%s cannot train: %w", m.name, err)
	case m.process != nil:
		return usage.Errorf("%w", m.process.Failure(fmt.Sprintf("cannot train: %v", err)))
	}
	return usage.Errorf("%s cannot train: %w\n%s", m.name, err, f.advice(m.dialect))
}

// drop takes a replica out of the fleet, until it answers again.
func (f *Fleet) drop(m *member, cause error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if m.dropped || f.life.Err() != nil {
		return
	}
	m.dropped, f.emptied, f.fault = true, time.Now(), cause
	f.current.seats = slices.DeleteFunc(f.current.seats, func(s *seat) bool { return s.member == m })
	f.await(m.replica, cause)
}

func (f *Fleet) await(r *replica, cause error) {
	f.show.Notice(fmt.Sprintf("%s is dropped until it answers again: %v", r.name, cause))
	f.chores.Go(func() {
		for pause := knockEvery; ; pause = min(2*pause, 10*time.Second) {
			if r.stop(); f.join(f.life, r) == nil {
				f.show.Notice(r.name + " has rejoined, on the current version.")
				return
			}
			select {
			case <-f.life.Done():
				return
			case <-time.After(pause):
			}
		}
	})
}

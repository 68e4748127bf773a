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

// A dropped replica is tried again after a pause, which doubles from the first of these to the second.
const (
	firstRejoinPause = 500 * time.Millisecond
	maxRejoinPause   = 10 * time.Second
)

// A replica is one server.
type replica struct {
	// name is empty for the worker's built-in server.
	name   string
	client *server.Client
	// These are nil unless the fleet starts the server itself.
	command func() *exec.Cmd
	process *python.Process
	cause   *causeLog
}

func (r *replica) builtIn() bool { return r.name == "" }

// A member is a replica from when it joins until it is dropped. A replica that rejoins becomes a new member,
// because the server may have restarted, and nothing that was known about it still holds.
type member struct {
	*replica
	serverInfo
	// basePolicy samples the base model on this replica.
	basePolicy server.TokenPolicy
	baseline   *baseline
	// replicaTurns counts the turns under way here, on all versions.
	replicaTurns     int
	problemsAssigned int
	dropped          bool
}

// newClient returns a client that soon gives up on a failing call, since the fleet does its own retrying.
func (c Config) newClient(address server.Config) (*server.Client, error) {
	address.KeyAdvice = models.KeyAdvice("--key-env")
	address.RetryFor = time.Second
	address.Timeout = c.Timeout
	return server.New(address)
}

// newExternalClient returns a client for a server that the user has started, with the user's key.
func (c Config) newExternalClient(url string) (*server.Client, error) {
	key, err := secret.Key("openai", url, c.KeyEnv)
	if err != nil {
		return nil, err
	}
	return c.newClient(server.Config{URL: url, APIKey: key})
}

// withLoadTimeout limits the time that a replica may take to start or to load an adapter.
// The built-in server gets no limit, because the worker is watched for progress instead.
func (f *Fleet) withLoadTimeout(ctx context.Context, r *replica) (context.Context, context.CancelFunc) {
	if r.builtIn() {
		return context.WithCancel(ctx)
	}
	cause := fmt.Errorf("no answer within %v (--timeout)", f.config.Timeout)
	return context.WithTimeoutCause(ctx, f.config.Timeout, cause)
}

// join loads the current version on a replica. The replica gets turns only once it has shown that it uses it.
func (f *Fleet) join(ctx context.Context, r *replica) error {
	m, err := f.newMember(ctx, r)
	if err != nil {
		return err
	}
	// The base model is tried before the lock is taken, so that a replica which hangs holds up no training step.
	d, err := f.loadAndVerify(ctx, m, &version{folder: f.blankAdapter})
	if err != nil {
		return err
	}
	if err := f.checkDistribution(ctx, d); err != nil {
		_ = m.loader.unload(ctx, d.policy.Model) // the first error is the one to show
		return f.explainFailure(m, err)
	}
	f.loading.Lock()
	defer f.loading.Unlock()
	if f.current.folder != f.blankAdapter {
		if err := m.loader.unload(ctx, d.policy.Model); err != nil {
			return err
		}
		d, err = f.loadAndVerify(ctx, m, f.current)
		if err != nil {
			return err
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.current.deployments = append(f.current.deployments, d)
	close(f.joined)
	f.joined = make(chan struct{})
	return nil
}

// newMember starts a replica if the fleet owns it, asks what kind of server it is, and unloads any adapters that
// this run has left on it.
func (f *Fleet) newMember(ctx context.Context, r *replica) (*member, error) {
	ctx, cancel := f.withLoadTimeout(ctx, r)
	defer cancel()
	m := &member{replica: r, basePolicy: f.worker.Policy()}
	if r.builtIn() {
		m.loader = workerLoader{f.worker}
		return m, nil
	}
	err := f.start(ctx, r)
	if err != nil {
		return nil, err
	}
	m.serverInfo, err = inspect(ctx, r.client, f.worker)
	if err != nil {
		return nil, f.explainFailure(m, err)
	}
	if err := f.config.checkDialect(m.dialect); err != nil {
		return nil, err
	}
	m.basePolicy.Server = r.client
	m.basePolicy.Dialect = m.dialect
	m.basePolicy.Context = m.contextLength
	for _, name := range m.loaded {
		if strings.HasPrefix(name, f.adapterPrefix()) || m.dialect == server.Llama {
			_ = m.loader.unload(ctx, name) // it may be on its way out already
		}
	}
	return m, nil
}

// loadAndVerify loads a version on a replica, and unloads it again if the replica fails the check.
func (f *Fleet) loadAndVerify(ctx context.Context, m *member, v *version) (*deployment, error) {
	d, err := f.load(ctx, m, v)
	if err != nil {
		return nil, f.explainFailure(m, err)
	}
	if err := f.verify(ctx, d, v.folder); err != nil {
		if v.folder != "" {
			_ = m.loader.unload(ctx, d.policy.Model) // the first error is the one to show
		}
		return nil, f.explainFailure(m, err)
	}
	return d, nil
}

// An httpError is a server's reply with a status other than success.
type httpError interface {
	error
	Status() int
}

// refusalStatus returns the HTTP status with which a server refused a request.
// It returns 0 if the server did not answer, or was only overloaded or unavailable.
func refusalStatus(err error) int {
	reply, answered := errors.AsType[httpError](err)
	if !answered || reply.Status() == http.StatusTooManyRequests || reply.Status() > http.StatusNotImplemented {
		return 0
	}
	return reply.Status()
}

// explainFailure words the error of a replica that could not join. If the server answered and is set up wrongly,
// the result is a usage error, with the server's log or the launch flags that training needs.
func (f *Fleet) explainFailure(m *member, err error) error {
	switch {
	case m.builtIn():
		return err
	case refusalStatus(err) == 0 && !usage.Is(err):
		return fmt.Errorf("%s: %w", m.name, err)
	case m.process != nil:
		return usage.Errorf("%w", m.process.Failure(fmt.Sprintf("cannot train: %v", err)))
	case refusalStatus(err) == http.StatusUnauthorized:
		return usage.Errorf("%s cannot train: %w", m.name, err)
	}
	return usage.Errorf("%s cannot train: %w\n%s", m.name, err, f.launchAdvice(m.dialect))
}

// drop takes a replica out of the fleet, until it answers again.
func (f *Fleet) drop(m *member, cause error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if m.dropped || f.lifetime.Err() != nil {
		return
	}
	m.dropped = true
	f.lastDropTime = time.Now()
	f.lastDropCause = cause
	f.current.deployments = slices.DeleteFunc(f.current.deployments, func(d *deployment) bool { return d.member == m })
	f.rejoinInBackground(m.replica, cause)
}

// rejoinInBackground tells the user why a replica is out, and tries to join it until that works or the fleet closes.
func (f *Fleet) rejoinInBackground(r *replica, cause error) {
	f.show.Notice(fmt.Sprintf("%s is dropped until it answers again: %v", r.name, cause))
	f.background.Go(func() {
		for pause := firstRejoinPause; ; pause = min(2*pause, maxRejoinPause) {
			r.stop() // join starts a new process, if the fleet owns the server
			if f.join(f.lifetime, r) == nil {
				f.show.Notice(r.name + " has rejoined, on the current version.")
				return
			}
			select {
			case <-f.lifetime.Done():
				return
			case <-time.After(pause):
			}
		}
	})
}

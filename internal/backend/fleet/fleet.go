// Package fleet keeps the policy's current version on the servers that sample it.
//
// A replica is one server: the worker's built-in one, an engine that rltool starts, or one that the user has started.
// Each version of the policy is an adapter, which is loaded on every replica. A replica that fails is dropped, and
// rejoins on the current version once it answers again.
package fleet

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rltool/rltool/internal/backend/worker"
	"github.com/rltool/rltool/internal/base/display"
	"github.com/rltool/rltool/rollout"
	"github.com/rltool/rltool/rollout/server"
)

// A Fleet is a policy that spreads its turns over the replicas.
// Each turn begins on the newest version. On the built-in server it moves on to each later one, and elsewhere it
// finishes on the version that it began on.
type Fleet struct {
	config   Config
	worker   *worker.Worker
	show     *display.Display
	replicas []*replica
	// scratch is a temporary folder, and blankAdapter the folder of an adapter that changes nothing and so stands
	// for the base model. Both are empty with the built-in server.
	scratch, blankAdapter string
	socketFolders         []string

	// Close cancels lifetime, and then waits for the background work of unloading and rejoining.
	lifetime   context.Context
	cancel     context.CancelFunc
	background sync.WaitGroup
	// loading lets one version be loaded at a time, so that a replica cannot rejoin on an old one.
	loading   sync.Mutex
	hasLoaded atomic.Bool
	card      card

	// mu guards the fields below, and the counters and flags of every member and deployment.
	mu      sync.Mutex
	current *version
	// joined is closed and replaced whenever a replica joins.
	joined chan struct{}
	// These say when and why a replica was last dropped. They are read while no replica is live.
	lastDropTime  time.Time
	lastDropCause error
}

// A version is one state of the policy's weights.
type version struct {
	number int
	// folder holds the adapter. It is empty for the base model on the built-in server.
	folder string
	// deployments has an entry for each live replica.
	deployments []*deployment
	// byProblem keeps the turns of a problem on one replica, whose prefix cache holds its prompt.
	byProblem map[string]*deployment
}

// A deployment is one version loaded on one replica.
type deployment struct {
	*member
	policy server.TokenPolicy
	// activeTurns counts the turns under way on this version alone.
	activeTurns int
	// A retired deployment gets no new turns, and is unloaded when its last one ends.
	retired bool
}

// Serve makes an adapter's folder the policy, or with no folder the base model.
func (f *Fleet) Serve(ctx context.Context, folder string, number int) error {
	f.loading.Lock()
	defer f.loading.Unlock()
	next := &version{number: number, folder: cmp.Or(folder, f.blankAdapter), byProblem: map[string]*deployment{}}
	if next.folder == f.current.folder {
		return nil
	}
	f.mu.Lock()
	old := slices.Clone(f.current.deployments)
	f.mu.Unlock()

	loaded := make([]*deployment, len(old))
	err := f.onEach(ctx, old, func(i int) (err error) {
		loaded[i], err = f.load(ctx, old[i].member, next)
		return err
	})
	if err != nil {
		return err
	}
	// The switch comes before the check, because the built-in server holds one version at a time.
	live := f.switchTo(next, loaded, old)
	if f.config.StartsVLLM() {
		return nil // it has passed the trial, which shows more than the probe
	}
	return f.onEach(ctx, live, func(i int) error { return f.verify(ctx, live[i], next.folder) })
}

// switchTo sends new turns to the next version, and retires the old deployments.
// It returns those of the loaded deployments whose replicas are still live.
func (f *Fleet) switchTo(next *version, loaded, old []*deployment) []*deployment {
	f.mu.Lock()
	defer f.mu.Unlock()
	live := slices.DeleteFunc(loaded, func(d *deployment) bool { return d == nil || d.dropped })
	next.deployments = slices.Clone(live)
	f.current = next
	for _, d := range old {
		d.retired = true
		f.unloadIfDrained(d)
	}
	return live
}

// onEach calls do for all the deployments at once, and drops each replica on which it fails.
// It returns an error only if the run must not go on.
func (f *Fleet) onEach(ctx context.Context, deployments []*deployment, do func(i int) error) error {
	failures := make([]error, len(deployments))
	var calls sync.WaitGroup
	for i := range deployments {
		calls.Go(func() { failures[i] = do(i) })
	}
	calls.Wait()
	for i, err := range failures {
		if err == nil {
			continue
		}
		fatal := ctx.Err() != nil || deployments[i].builtIn() || errors.Is(err, errAdapterIgnored)
		if fatal {
			return err
		}
		f.drop(deployments[i].member, err)
	}
	return nil
}

// load puts a version on a replica. The deployment gets no turns yet.
func (f *Fleet) load(ctx context.Context, m *member, v *version) (*deployment, error) {
	ctx, cancel := f.withLoadTimeout(ctx, m.replica)
	defer cancel()
	d := &deployment{member: m, policy: m.basePolicy}
	d.policy.Version = v.number
	// Once there has been an adapter, the base model is served only to be scored.
	if m.builtIn() && f.config.Staleness > 0 && (v.folder != "" || !f.hasLoaded.Load()) {
		d.policy.VersionOf = f.versionOf
	}
	if v.folder == "" {
		return d, nil
	}
	// Servers key their prefix caches by the adapter's name. So each load gets a new name, even after a resume.
	name := fmt.Sprintf("%s%d-%.6s", f.adapterPrefix(), v.number, rand.Text())
	f.hasLoaded.Store(true)
	err := f.whileAwake(ctx, func() (err error) {
		d.policy.Model, err = m.loader.load(ctx, name, v.folder)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("loading the adapter: %w", err)
	}
	return d, nil
}

// versionOf reads the version from the name that load has given it.
func (f *Fleet) versionOf(name string) (number int) {
	_, _ = fmt.Sscanf(strings.TrimPrefix(name, f.adapterPrefix()), "%d-", &number)
	return number
}

// unloadIfDrained unloads a retired deployment in the background, if its turns have ended. The caller holds f.mu.
func (f *Fleet) unloadIfDrained(d *deployment) {
	drained := d.retired && d.activeTurns == 0
	hasAdapter := d.policy.Model != d.basePolicy.Model
	if !drained || d.dropped || !hasAdapter {
		return
	}
	f.background.Go(func() {
		// Close unloads too, after it has cancelled the lifetime.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(f.lifetime), 20*time.Second)
		defer cancel()
		if err := d.loader.unload(ctx, d.policy.Model); err != nil && !d.builtIn() {
			f.drop(d.member, fmt.Errorf("unloading an adapter: %w", err))
		}
	})
}

// maxTransientFailures is how often a turn may fail on replicas that are healthy, as when a queue is full.
const maxTransientFailures = 8

// retries counts the failures of one turn.
type retries struct {
	start             time.Time
	transientFailures int
	deadReplicas      int
}

// Sample draws a turn from the current version. If the turn's replica dies, the turn moves to another.
func (f *Fleet) Sample(ctx context.Context, call rollout.Call) (rollout.Turn, error) {
	return f.sample(ctx, call, (*deployment).withAdapter)
}

func (f *Fleet) sample(
	ctx context.Context, call rollout.Call, modelOn func(*deployment) server.TokenPolicy,
) (rollout.Turn, error) {
	tried := retries{start: time.Now()}
	for {
		d, err := f.acquire(ctx, call.Problem)
		if err != nil {
			return rollout.Turn{}, err
		}
		turn, err := f.sampleOn(ctx, modelOn(d), call)
		retry := err != nil && f.handleFailure(ctx, d, err, &tried)
		f.release(d)
		if !retry {
			return turn, err
		}
	}
}

func (f *Fleet) sampleOn(
	ctx context.Context, policy server.TokenPolicy, call rollout.Call,
) (turn rollout.Turn, err error) {
	err = f.whileAwake(ctx, func() (err error) {
		turn, err = policy.Sample(ctx, call)
		return err
	})
	return turn, err
}

// handleFailure counts a turn's failure, drops the replica if it has died, and reports whether to try again.
func (f *Fleet) handleFailure(ctx context.Context, d *deployment, err error, tried *retries) (retry bool) {
	if ctx.Err() != nil || errors.Is(err, rollout.ErrContextFull) || d.builtIn() {
		return false
	}
	if f.healthy(ctx, d) {
		tried.transientFailures++
		badRequest := refusalStatus(err)/100 == 4
		return !badRequest && tried.transientFailures < maxTransientFailures && time.Since(tried.start) < f.config.Wait
	}
	if ctx.Err() != nil { // the health check was cancelled, so it says nothing about the replica
		return false
	}
	f.drop(d.member, err)
	tried.deadReplicas++
	// If more die than this, it is probably the request that kills them.
	return tried.deadReplicas <= 1+len(f.replicas)
}

// acquire counts a turn on the problem's replica, and returns the current version there. The first turn of a
// problem goes to the least busy replica. If no replica is live, it waits for one.
func (f *Fleet) acquire(ctx context.Context, problem string) (*deployment, error) {
	f.mu.Lock()
	for len(f.current.deployments) == 0 {
		joined := f.joined
		cause := f.lastDropCause
		timeLeft := f.config.Wait - time.Since(f.lastDropTime)
		f.mu.Unlock()
		select {
		case <-joined:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(timeLeft):
			return nil, fmt.Errorf("no server has answered for %v: %w", f.config.Wait, cause)
		}
		f.mu.Lock()
	}
	defer f.mu.Unlock()
	d := f.current.byProblem[problem]
	if d == nil || d.dropped {
		d = slices.MinFunc(f.current.deployments, compareLoad)
		f.current.byProblem[problem] = d
		d.problemsAssigned++
	}
	d.activeTurns++
	d.replicaTurns++
	return d, nil
}

// compareLoad orders replicas by their turns under way, and then by the problems that they have had.
func compareLoad(a, b *deployment) int {
	return cmp.Or(a.replicaTurns-b.replicaTurns, a.problemsAssigned-b.problemsAssigned)
}

// release ends a turn that acquire counted.
func (f *Fleet) release(d *deployment) {
	f.mu.Lock()
	defer f.mu.Unlock()
	d.activeTurns--
	d.replicaTurns--
	f.unloadIfDrained(d)
}

// BuiltIn returns the current version on the worker's own server, which must be the one that samples.
func (f *Fleet) BuiltIn() server.TokenPolicy { return f.current.deployments[0].policy }

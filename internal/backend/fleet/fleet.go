// Package fleet keeps the policy's current version on the servers that sample it.
package fleet

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/rltool/rltool/internal/backend/worker"
	"github.com/rltool/rltool/internal/base/display"
	"github.com/rltool/rltool/rollout"
	"github.com/rltool/rltool/rollout/server"
)

// A Fleet is a policy. Each turn begins on the newest version, and finishes on it.
type Fleet struct {
	config Config
	worker *worker.Worker
	show   *display.Display
	// scratch is a temporary folder, and blank the adapter that stands for the base model, if one does.
	scratch, blank string
	replicas       []*replica

	// life ends with Close, which waits for the chores.
	life   context.Context
	end    context.CancelFunc
	chores sync.WaitGroup
	// loading lets one version be loaded at a time, so that a replica cannot rejoin on an old one.
	loading sync.Mutex

	mu      sync.Mutex
	current *version
	// joined is closed and replaced when a replica joins. While none is live, emptied says since when, and fault why.
	joined  chan struct{}
	emptied time.Time
	fault   error
}

type version struct {
	number int
	folder string
	// seats are where it is loaded, and homes where each problem's turns go, for the prefix cache.
	seats []*seat
	homes map[string]*seat
}

// A seat is one version on one replica.
type seat struct {
	*member
	policy  server.TokenPolicy
	turns   int
	retired bool
}

// Serve makes an adapter's folder the policy, or with no folder the base model. Turns under way finish as they began.
func (f *Fleet) Serve(ctx context.Context, folder string, number int) error {
	f.loading.Lock()
	defer f.loading.Unlock()
	next := &version{number: number, folder: cmp.Or(folder, f.blank), homes: map[string]*seat{}}
	if next.folder == f.current.folder {
		return nil
	}
	f.mu.Lock()
	old := slices.Clone(f.current.seats)
	f.mu.Unlock()
	seats := make([]*seat, len(old))
	err := f.onEach(ctx, old, func(i int) (err error) {
		seats[i], err = f.load(ctx, old[i].member, next)
		return err
	})
	if err != nil {
		return err
	}
	// New turns move over before the probe, which the built-in server answers only once the old version's have ended.
	f.mu.Lock()
	seats = slices.DeleteFunc(seats, func(s *seat) bool { return s == nil || s.dropped })
	f.current, next.seats = next, slices.Clone(seats)
	for _, s := range old {
		s.retired = true
		f.unloadIfDrained(s)
	}
	f.mu.Unlock()
	return f.onEach(ctx, seats, func(i int) error { return f.prove(ctx, seats[i], next.folder) })
}

// onEach works on all seats at once. It drops a replica that fails, and fails itself only if the run must not go on.
func (f *Fleet) onEach(ctx context.Context, seats []*seat, do func(i int) error) error {
	failures := make([]error, len(seats))
	var all sync.WaitGroup
	for i := range seats {
		all.Go(func() { failures[i] = do(i) })
	}
	all.Wait()
	for i, err := range failures {
		if err != nil && (ctx.Err() != nil || seats[i].builtIn() || errors.Is(err, errIgnored)) {
			return err
		} else if err != nil {
			f.drop(seats[i].member, err)
		}
	}
	return nil
}

func (f *Fleet) load(ctx context.Context, m *member, v *version) (*seat, error) {
	ctx, cancel := f.patient(ctx, m.replica)
	defer cancel()
	s := &seat{member: m, policy: m.base}
	if s.policy.Version = v.number; v.folder == "" {
		return s, nil
	}
	// Servers key their prefix caches by name, so each load has its own, also across a resume.
	var err error
	if s.policy.Model, err = m.shelf.load(ctx, fmt.Sprintf("%s%d-%.6s", f.prefix(), v.number, rand.Text()), v.folder); err != nil {
		return nil, fmt.Errorf("loading the adapter: %w", err)
	}
	return s, nil
}

// unloadIfDrained needs the lock to be held.
func (f *Fleet) unloadIfDrained(s *seat) {
	if s.retired && s.turns == 0 && !s.dropped && s.policy.Model != s.base.Model {
		f.chores.Go(func() {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(f.life), 20*time.Second)
			defer cancel()
			if err := s.shelf.unload(ctx, s.policy.Model); err != nil && !s.builtIn() {
				f.drop(s.member, fmt.Errorf("unloading an adapter: %w", err))
			}
		})
	}
}

// A turn is tried this often on replicas that are well, after a passing fault such as a full queue.
const triesWhenWell = 8

// Sample moves a turn to another replica if its own has died.
func (f *Fleet) Sample(ctx context.Context, call rollout.Call) (rollout.Turn, error) {
	for start, deaths, tries := time.Now(), 0, 0; ; {
		s, err := f.enter(ctx, call.Problem)
		if err != nil {
			return rollout.Turn{}, err
		}
		turn, err := s.policy.Sample(ctx, call)
		again := err != nil && ctx.Err() == nil && !errors.Is(err, rollout.ErrContextFull) && !s.builtIn()
		if again && s.answers(ctx) {
			tries++
			again = statusOf(err)/100 != 4 && tries < triesWhenWell && time.Since(start) < f.config.Wait
		} else if again = again && ctx.Err() == nil; again {
			f.drop(s.member, err)
			deaths++
			again = deaths <= 1+len(f.replicas) // or else it is the request that kills them
		}
		if f.leave(s); !again {
			return turn, err
		}
	}
}

// enter counts a turn on the problem's replica, which at first is the least busy. With none live, it waits for one.
func (f *Fleet) enter(ctx context.Context, problem string) (*seat, error) {
	f.mu.Lock()
	for len(f.current.seats) == 0 {
		joined, fault, left := f.joined, f.fault, f.config.Wait-time.Since(f.emptied)
		f.mu.Unlock()
		select {
		case <-joined:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(left):
			return nil, fmt.Errorf("no server has answered for %v: %w", f.config.Wait, fault)
		}
		f.mu.Lock()
	}
	defer f.mu.Unlock()
	s := f.current.homes[problem]
	if s == nil || s.dropped {
		s = slices.MinFunc(f.current.seats, func(a, b *seat) int { return cmp.Or(a.busy-b.busy, a.given-b.given) })
		f.current.homes[problem] = s
		s.given++
	}
	s.turns++
	s.busy++
	return s, nil
}

func (f *Fleet) leave(s *seat) {
	f.mu.Lock()
	defer f.mu.Unlock()
	s.turns--
	s.busy--
	f.unloadIfDrained(s)
}

// BuiltIn returns the current version on the worker's own server, which must be the one that samples.
func (f *Fleet) BuiltIn() server.TokenPolicy { return f.current.seats[0].policy }

package trainer

import (
	"context"
	"math"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/rltool/rltool/rollout"
)

// A pipeline runs groups in the background, in the order given, and hands over those that have ended.
type pipeline struct {
	runner  rollout.Runner
	room    *semaphore.Weighted
	running sync.WaitGroup
	// queued is closed once the last group given has started all its episodes, and ended hears of each episode's end.
	queued, ended chan struct{}

	mu      sync.Mutex
	flights []*flight
	version int
	// active counts the episodes in flight. idle adds up the time with none, until idleSince.
	active    int
	idle      time.Duration
	idleSince time.Time
}

// A flight is one group, from when it is given until it is taken or dropped.
type flight struct {
	rollout.Group
	// index is the problem's, and version the policy's when the first episode began.
	index, version, finished int
	cancel                   context.CancelFunc
}

func (f *flight) landed() bool { return f.finished == len(f.Episodes) }

func newPipeline(runner rollout.Runner) *pipeline {
	p := &pipeline{
		runner: runner, room: semaphore.NewWeighted(int64(max(1, runner.Concurrency))),
		queued: make(chan struct{}), ended: make(chan struct{}, 1), idleSince: time.Now(),
	}
	close(p.queued)
	return p
}

// start gives it one problem's tasks.
func (p *pipeline) start(ctx context.Context, index int, tasks []rollout.Task) {
	f := &flight{Group: rollout.Group{Problem: tasks[0].Problem, Episodes: make([]rollout.Episode, len(tasks))}, index: index, version: math.MaxInt}
	ctx, f.cancel = context.WithCancel(ctx)
	p.mu.Lock()
	p.flights = append(p.flights, f)
	p.mu.Unlock()
	ahead, queued := p.queued, make(chan struct{})
	p.queued = queued
	p.running.Go(func() {
		defer close(queued)
		<-ahead
		for i, task := range tasks {
			if p.room.Acquire(ctx, 1) != nil {
				return
			}
			p.begin(f)
			p.running.Go(func() {
				defer p.room.Release(1)
				p.end(f, i, p.runner.Episode(ctx, task.Problem, task.Seed))
			})
		}
	})
}

func (p *pipeline) begin(f *flight) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.active++; p.active == 1 {
		p.idle += time.Since(p.idleSince)
	}
	f.version = min(f.version, p.version)
}

func (p *pipeline) end(f *flight, i int, episode rollout.Episode) {
	p.mu.Lock()
	defer p.mu.Unlock()
	f.Episodes[i], f.finished = episode, f.finished+1
	p.active, p.idleSince = p.active-1, time.Now()
	select {
	case p.ended <- struct{}{}:
	default:
	}
}

// dropBefore drops the groups that began before a version.
func (p *pipeline) dropBefore(version int) (dropped int) {
	if p == nil {
		return 0
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.remove(len(p.flights), func(f *flight) bool { return f.version < version }))
}

// advance notes the version now served.
func (p *pipeline) advance(version int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.version = version
}

// take waits until count groups have ended, and returns the earliest given.
func (p *pipeline) take(ctx context.Context, count int, progress func(done, total int)) (taken []*flight, err error) {
	for ctx.Err() == nil {
		p.mu.Lock()
		var finished []int
		for _, f := range p.flights {
			finished = append(finished, f.finished)
		}
		slices.Sort(finished)
		done, total := 0, count*len(p.flights[0].Episodes)
		for _, n := range finished[len(finished)-count:] {
			done += n
		}
		if done == total {
			taken = p.remove(count, (*flight).landed)
		}
		p.mu.Unlock()
		if progress(done, total); taken != nil {
			break
		}
		select {
		case <-p.ended:
		case <-ctx.Done():
		}
	}
	return taken, context.Cause(ctx)
}

// remove needs the lock to be held.
func (p *pipeline) remove(most int, chosen func(*flight) bool) (removed []*flight) {
	p.flights = slices.DeleteFunc(p.flights, func(f *flight) bool {
		if len(removed) == most || !chosen(f) {
			return false
		}
		f.cancel()
		removed = append(removed, f)
		return true
	})
	return removed
}

// pending returns the problems of the groups that are still to be taken.
func (p *pipeline) pending() (indexes []int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, f := range p.flights {
		indexes = append(indexes, f.index)
	}
	return indexes
}

// takeIdle returns the time with no episode in flight since it was last asked.
func (p *pipeline) takeIdle() (idle time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if idle, p.idle = p.idle, 0; p.active == 0 {
		idle, p.idleSince = idle+time.Since(p.idleSince), time.Now()
	}
	return idle
}

// clear gives up the groups that have not been taken.
func (p *pipeline) clear() {
	if p != nil {
		p.mu.Lock()
		p.remove(len(p.flights), func(*flight) bool { return true })
		p.mu.Unlock()
		p.running.Wait()
	}
}

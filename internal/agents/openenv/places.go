package openenv

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
)

// A place that another client frees is noticed within this time.
const retryPause = 500 * time.Millisecond

// places makes episodes wait for a server that takes fewer connections than there are episodes.
type places struct {
	// patience bounds the time for which the server may be full of other clients alone.
	patience time.Duration
	// onFull is called when the server first turns an episode away.
	onFull func()

	held atomic.Int64
	// scarce is true once the server has been full. Episodes then connect one by one, in the order of their coming.
	scarce atomic.Bool
	queue  *semaphore.Weighted
	freed  chan struct{}
	// shutOutSince is when the server was first found full with no place held here. Only the queue's head uses it.
	shutOutSince time.Time
}

func newPlaces(patience time.Duration, onFull func()) *places {
	return &places{patience: patience, onFull: onFull, queue: semaphore.NewWeighted(1), freed: make(chan struct{}, 1)}
}

// take calls connect until the server has room. If that succeeds, the caller holds a place until it calls free.
func (p *places) take(ctx context.Context, connect func() error) error {
	if !p.scarce.Load() {
		if err := p.try(connect); !hasCode(err, codeFull) {
			return err
		}
		if !p.scarce.Swap(true) {
			p.onFull()
		}
	}
	if err := p.queue.Acquire(ctx, 1); err != nil {
		return context.Cause(ctx)
	}
	defer p.queue.Release(1)
	for {
		err := p.try(connect)
		if !hasCode(err, codeFull) {
			p.shutOutSince = time.Time{}
			return err
		}
		if p.isShutOut() {
			return fmt.Errorf("other clients have held all its places for %v (--agent-timeout): %w", p.patience, err)
		}
		select {
		case <-p.freed:
		case <-time.After(retryPause):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (p *places) try(connect func() error) error {
	err := connect()
	if err == nil {
		p.held.Add(1)
	}
	return err
}

// isShutOut is asked each time that the server is full.
func (p *places) isShutOut() bool {
	if p.held.Load() > 0 || p.shutOutSince.IsZero() {
		p.shutOutSince = time.Now()
	}
	return time.Since(p.shutOutSince) > p.patience
}

func (p *places) free() {
	p.held.Add(-1)
	select {
	case p.freed <- struct{}{}:
	default:
	}
}

package models

import (
	"context"
	"errors"
	"hash/crc32"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/rltool/rltool/eval"
	"github.com/rltool/rltool/rollout"
	"github.com/rltool/rltool/rollout/server"
)

// A server that has failed goes to the end of the line for this long, or every call would wait out its retries.
const rest = time.Minute

// A Chain is a policy that asks its models in turn, until one answers. A nil one has had no calls.
type Chain struct {
	Name string
	// models has the replicas of each.
	models [][]*link

	mu   sync.Mutex
	used eval.Usage
}

type link struct {
	client *server.Client
	model  string
	// inPlaceOf is the name of the model that was asked for, if this one is its fallback.
	inPlaceOf string
	policy    rollout.Policy
	limit     *rate.Limiter
	failed    time.Time
}

// Sample returns a turn that names the model which answered.
func (c *Chain) Sample(ctx context.Context, call rollout.Call) (rollout.Turn, error) {
	var failures error
	for _, l := range c.line(call.Problem) {
		if err := l.limit.Wait(ctx); err != nil {
			return rollout.Turn{}, err
		}
		turn, err := l.policy.Sample(ctx, call)
		if ctx.Err() != nil || errors.Is(err, rollout.ErrContextFull) || errors.Is(err, rollout.ErrRefused) {
			return turn, err
		}
		c.mu.Lock()
		if err == nil {
			turn.InPlaceOf = l.inPlaceOf
			c.used, l.failed = c.used.With(turn), time.Time{}
			c.mu.Unlock()
			return turn, nil
		}
		failures, l.failed = errors.Join(failures, err), time.Now()
		c.mu.Unlock()
	}
	return rollout.Turn{}, failures
}

// line puts the servers in the order to ask them. A problem begins at the same replica each time, for its prefix cache.
func (c *Chain) line(problem string) []*link {
	c.mu.Lock()
	defer c.mu.Unlock()
	var well, resting []*link
	for _, replicas := range c.models {
		first := crc32.ChecksumIEEE([]byte(problem)) % uint32(len(replicas))
		for _, l := range slices.Concat(replicas[first:], replicas[:first]) {
			if time.Since(l.failed) < rest {
				resting = append(resting, l)
			} else {
				well = append(well, l)
			}
		}
	}
	return append(well, resting...)
}

// Usage counts the calls that each model has answered.
func (c *Chain) Usage() eval.Usage {
	if c == nil {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.used)
}

// Close drops the idle connections.
func (c *Chain) Close() {
	if c == nil {
		return
	}
	for _, l := range slices.Concat(c.models...) {
		l.client.Close()
	}
}

package models

import (
	"context"
	"errors"
	"hash/crc32"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/rltool/rltool/eval"
	"github.com/rltool/rltool/rollout"
	"github.com/rltool/rltool/rollout/server"
)

// A server that has failed is asked last for this long. Otherwise every call would wait out its retries.
const cooldown = time.Minute

// A Chain is a policy that asks its models in turn, until one answers.
// Usage and Close may be called on a nil Chain.
type Chain struct {
	Name string
	// models has the replicas of each model: first the chosen one, and then its fallbacks.
	models [][]*replica
	posts  atomic.Uint64

	mu   sync.Mutex
	used eval.Usage
}

// A replica is one server of one model.
type replica struct {
	client *server.Client
	model  string
	// inPlaceOf is the name of the model that was asked for, if this one is its fallback.
	inPlaceOf string
	policy    rollout.Policy
	limiter   *rate.Limiter
	// failedAt is zero unless its last call failed. The mutex of the Chain guards it.
	failedAt time.Time
}

// Sample returns a turn that names the model which answered.
func (c *Chain) Sample(ctx context.Context, call rollout.Call) (rollout.Turn, error) {
	var failures error
	for _, r := range c.inOrder(call.Problem) {
		if err := r.limiter.Wait(ctx); err != nil {
			return rollout.Turn{}, err
		}
		turn, err := r.policy.Sample(ctx, call)
		if ctx.Err() != nil || errors.Is(err, rollout.ErrContextFull) || errors.Is(err, rollout.ErrRefused) {
			return turn, err
		}
		if err == nil {
			turn.InPlaceOf = r.inPlaceOf
			c.recordSuccess(r, turn)
			return turn, nil
		}
		c.recordFailure(r)
		failures = errors.Join(failures, err)
	}
	return rollout.Turn{}, failures
}

// Post sends a request of the caller's own making to the chosen model, on each of its replicas in turn.
func (c *Chain) Post(ctx context.Context, route string, request map[string]any, reply any) error {
	replicas := c.models[0]
	r := replicas[c.posts.Add(1)%uint64(len(replicas))]
	if err := r.limiter.Wait(ctx); err != nil {
		return err
	}
	request["model"] = r.model
	return r.client.Post(ctx, route, request, reply)
}

func (c *Chain) recordSuccess(r *replica, turn rollout.Turn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.used = c.used.With(turn)
	r.failedAt = time.Time{}
}

func (c *Chain) recordFailure(r *replica) {
	c.mu.Lock()
	defer c.mu.Unlock()
	r.failedAt = time.Now()
}

// inOrder returns the servers in the order to ask them. A problem begins at the same replica each time, whose prefix
// cache then holds its prompt.
func (c *Chain) inOrder(problem string) []*replica {
	c.mu.Lock()
	defer c.mu.Unlock()
	var healthy, coolingDown []*replica
	for _, replicas := range c.models {
		first := crc32.ChecksumIEEE([]byte(problem)) % uint32(len(replicas))
		for _, r := range slices.Concat(replicas[first:], replicas[:first]) {
			if time.Since(r.failedAt) < cooldown {
				coolingDown = append(coolingDown, r)
			} else {
				healthy = append(healthy, r)
			}
		}
	}
	return append(healthy, coolingDown...)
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
	closeAll(slices.Concat(c.models...))
}

func closeAll(replicas []*replica) {
	for _, r := range replicas {
		r.client.Close()
	}
}

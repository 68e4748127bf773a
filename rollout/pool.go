package rollout

import (
	"context"
	"math"
	"slices"
	"sync"
	"time"
)

// GroupsScoredAtOnce is small, since a judge is asked about each reply of a group at once.
const GroupsScoredAtOnce = 4

// A Pool runs groups of episodes in the order given, and scores each group as it ends, while others are still sampled.
// S is a scored group. One goroutine uses a pool, and calls [Pool.Clear] at the end.
type Pool[S any] struct {
	// AnyOrder lets a group overtake a slow one that was started before it, in [Pool.Take] and in [AwaitTurn].
	AnyOrder bool

	runner Runner
	score  func(context.Context, Group) (S, error)
	// episodesCtx is the caller's. scoringCtx also ends at the first error of score, which would only repeat itself.
	// It outlives a dropped group, since to interrupt a user's program is to have to start it again.
	episodesCtx, scoringCtx context.Context
	stopScoring             context.CancelCauseFunc
	scoringSlots            chan struct{}
	running                 sync.WaitGroup
	// changed hears whenever an episode has ended or a group has been scored.
	changed chan struct{}

	mu sync.Mutex
	// groups are those that have been neither taken nor dropped, and queue has those with an episode still to start.
	groups, queue []*pendingGroup[S]
	version       int
	inFlight      int
	failures      failureCount
	// idle adds up the time with no episode in flight, until idleSince.
	idle      time.Duration
	idleSince time.Time
}

// A Result is a group that has ended, under the ID that it was started with.
type Result[S any] struct {
	ID     int
	Scored S
	// Err is not nil if scoring has failed.
	Err error
}

type pendingGroup[S any] struct {
	Result[S]
	tasks    []Task
	episodes []Episode
	ctx      context.Context
	cancel   context.CancelFunc
	// version is the policy's when the first episode began.
	version        int
	started, ended int
	// scored is closed once it has its result.
	scored chan struct{}
	// settled is closed once a group whose episodes have all ended has been scored, or will not be.
	settled chan struct{}
}

func (g *pendingGroup[S]) isScored() bool {
	select {
	case <-g.scored:
		return true
	default:
		return false
	}
}

// NewPool returns an empty pool. score must be safe for concurrent use.
func NewPool[S any](ctx context.Context, runner Runner, score func(context.Context, Group) (S, error)) *Pool[S] {
	p := &Pool[S]{
		runner:       runner,
		score:        score,
		episodesCtx:  ctx,
		scoringSlots: make(chan struct{}, GroupsScoredAtOnce),
		changed:      make(chan struct{}, 1),
		idleSince:    time.Now(),
	}
	p.scoringCtx, p.stopScoring = context.WithCancelCause(ctx)
	p.runner.Concurrency = max(1, runner.Concurrency)
	return p
}

// Start queues one problem's tasks as a group.
func (p *Pool[S]) Start(id int, tasks []Task) {
	group := &pendingGroup[S]{tasks: tasks, episodes: make([]Episode, len(tasks)), version: math.MaxInt}
	group.ID = id
	group.scored = make(chan struct{})
	group.settled = make(chan struct{})
	group.ctx, group.cancel = context.WithCancel(withShared(p.episodesCtx))
	p.mu.Lock()
	defer p.mu.Unlock()
	p.groups = append(p.groups, group)
	p.queue = append(p.queue, group)
	p.fill()
}

// fill starts episodes from the queue for as long as there is room. The lock must be held.
func (p *Pool[S]) fill() {
	for len(p.queue) > 0 && p.inFlight < p.runner.Concurrency {
		group := p.queue[0]
		if group.ctx.Err() != nil {
			p.queue = p.queue[1:]
			continue
		}
		if p.inFlight == 0 {
			p.idle += time.Since(p.idleSince)
		}
		i := group.started
		p.inFlight++
		group.started++
		group.version = min(group.version, p.version)
		if group.started == len(group.tasks) {
			p.queue = p.queue[1:]
		}
		p.running.Go(func() { p.runEpisode(group, i) })
	}
}

func (p *Pool[S]) runEpisode(group *pendingGroup[S], i int) {
	episode, kept := p.runner.episode(group.ctx, group.tasks[i].Problem, group.tasks[i].Seed)
	if kept != nil {
		defer kept.Close()
	}

	p.mu.Lock()
	if group.ctx.Err() == nil { // an episode that was called off says nothing about the model or its server
		group.episodes[i] = episode
		group.ended++
		p.failures.add(episode)
	}
	complete := group.ended == len(group.tasks)
	p.inFlight--
	p.idleSince = time.Now()
	p.fill()
	p.mu.Unlock()
	p.announce()

	if complete {
		p.scoreGroup(group)
		close(group.settled)
	} else if kept != nil {
		p.awaitSettled(group)
	}
}

// awaitSettled waits until no reward can look into a group's worlds. One may still be at work on a dropped group.
func (p *Pool[S]) awaitSettled(group *pendingGroup[S]) {
	select {
	case <-group.settled:
	case <-group.ctx.Done():
	}
	p.mu.Lock()
	complete := group.ended == len(group.tasks)
	p.mu.Unlock()
	if complete {
		<-group.settled
	}
}

func (p *Pool[S]) scoreGroup(group *pendingGroup[S]) {
	p.scoringSlots <- struct{}{}
	freeSlot := sync.OnceFunc(func() { <-p.scoringSlots })
	defer freeSlot()
	if dropped := group.ctx.Err() != nil && p.episodesCtx.Err() == nil; dropped {
		return
	}
	ctx := context.WithValue(p.scoringCtx, turnKey{}, func() {
		if !p.AnyOrder {
			freeSlot() // an earlier group may need it
			p.awaitEarlier(group)
		}
	})
	scored, err := p.score(ctx, Group{Problem: group.tasks[0].Problem, Episodes: group.episodes})
	if err != nil {
		p.stopScoring(err)
		err = context.Cause(p.scoringCtx)
	}
	group.Scored, group.Err = scored, err
	close(group.scored)
	p.announce()
}

type turnKey struct{}

// AwaitTurn is for a reward that may have a state, such as a user's program. Within a pool's scoring it waits until
// the groups that were started earlier have been scored, so that one seed always gives it the same order.
func AwaitTurn(ctx context.Context) {
	if await, inPool := ctx.Value(turnKey{}).(func()); inPool {
		await()
	}
}

func (p *Pool[S]) awaitEarlier(group *pendingGroup[S]) {
	p.mu.Lock()
	earlier := slices.Clone(p.groups[:max(0, slices.Index(p.groups, group))])
	p.mu.Unlock()
	for _, other := range earlier {
		select {
		case <-other.scored:
		case <-other.ctx.Done():
		}
	}
}

func (p *Pool[S]) announce() {
	select {
	case p.changed <- struct{}{}:
	default: // it has yet to hear of an earlier change
	}
}

func (p *Pool[S]) awaitChange() error {
	select {
	case <-p.changed:
	case <-p.episodesCtx.Done():
	}
	return context.Cause(p.episodesCtx)
}

// Take waits for the earliest count groups to be scored, or under AnyOrder for any so many, and returns them.
// It tells progress how many of their episodes have ended.
func (p *Pool[S]) Take(count int, progress func(done, total int)) ([]Result[S], error) {
	for {
		done, total, ready := p.progressTowards(count)
		progress(done, total)
		if ready && p.episodesCtx.Err() == nil {
			return p.takeScored(count), nil
		}
		if err := p.awaitChange(); err != nil {
			return nil, err
		}
	}
}

// progressTowards counts the episodes of the groups that are furthest along.
func (p *Pool[S]) progressTowards(count int) (done, total int, ready bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	candidates := p.groups
	if !p.AnyOrder {
		candidates = candidates[:count]
	}
	ended := make([]int, len(candidates))
	scored := 0
	for i, group := range candidates {
		ended[i] = group.ended
		if group.isScored() {
			scored++
		}
	}
	slices.Sort(ended)
	for _, n := range ended[len(ended)-count:] {
		done += n
	}
	return done, count * len(p.groups[0].tasks), scored >= count
}

func (p *Pool[S]) takeScored(most int) (results []Result[S]) {
	for _, group := range p.remove(most, (*pendingGroup[S]).isScored) {
		results = append(results, group.Result)
	}
	return results
}

// remove takes groups out of the pool, and calls off what is left of them.
func (p *Pool[S]) remove(most int, chosen func(*pendingGroup[S]) bool) (removed []*pendingGroup[S]) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.groups = slices.DeleteFunc(p.groups, func(group *pendingGroup[S]) bool {
		if len(removed) == most || !chosen(group) {
			return false
		}
		group.cancel()
		removed = append(removed, group)
		return true
	})
	return removed
}

// SetVersion notes the version of the policy that is now served.
func (p *Pool[S]) SetVersion(version int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.version = version
}

// DropBefore drops the groups that began before a version, and counts them. That bounds staleness.
func (p *Pool[S]) DropBefore(version int) int {
	return len(p.remove(math.MaxInt, func(g *pendingGroup[S]) bool { return g.version < version }))
}

// Pending returns the IDs of the groups that are still to be taken.
func (p *Pool[S]) Pending() (ids []int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, group := range p.groups {
		ids = append(ids, group.ID)
	}
	return ids
}

// TakeIdleTime returns the time with no episode in flight since it was last asked.
func (p *Pool[S]) TakeIdleTime() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	idle := p.idle
	p.idle = 0
	if p.inFlight == 0 {
		idle += time.Since(p.idleSince)
		p.idleSince = time.Now()
	}
	return idle
}

// Clear drops all groups that have not been taken, interrupts their scoring, and waits until nothing runs.
func (p *Pool[S]) Clear() {
	p.remove(math.MaxInt, func(*pendingGroup[S]) bool { return true })
	p.stopScoring(nil)
	p.running.Wait()
	p.scoringCtx, p.stopScoring = context.WithCancelCause(p.episodesCtx)
}

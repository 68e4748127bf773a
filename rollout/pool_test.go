package rollout_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rltool/rltool/internal/testkit"
	"github.com/rltool/rltool/rollout"
)

func unscored(_ context.Context, group rollout.Group) (rollout.Group, error) { return group, nil }

func noProgress(int, int) {}

func problemOf(call rollout.Call) int { return testkit.Must(strconv.Atoi(call.Messages[0].Content)) }

func sayFine(rollout.Call) (rollout.Reply, error) { return say("fine"), nil }

// startGroups starts a group of size episodes for each of count problems, under the problem's number.
func startGroups(pool *rollout.Pool[rollout.Group], count, size int) {
	for i, tasks := range slices.Collect(slices.Chunk(rollout.Tasks(numbered(count), size, 5), size)) {
		pool.Start(i, tasks)
	}
}

func idsOf(results []rollout.Result[rollout.Group]) (ids []int) {
	for _, result := range results {
		ids = append(ids, result.ID)
	}
	return ids
}

func TestGroupsRunTogetherWithSeedsOfTheirOwn(t *testing.T) {
	seeds := func() (all []string) {
		var arrived sync.WaitGroup
		arrived.Add(12)
		policy := policyFunc(func(call rollout.Call) (rollout.Reply, error) {
			arrived.Done()
			arrived.Wait()
			return say(fmt.Sprint(call.Seed)), nil
		})
		pool := rollout.NewPool(t.Context(), rollout.Runner{Agent: direct, Policy: policy, Concurrency: 12}, unscored)
		defer pool.Clear()
		startGroups(pool, 3, 4)
		for _, result := range testkit.Must(pool.Take(3, noProgress)) {
			for _, episode := range result.Scored.Episodes {
				all = append(all, episode.Output)
			}
		}
		return all
	}
	if got := seeds(); !slices.Equal(got, seeds()) || len(slices.Compact(slices.Sorted(slices.Values(got)))) != 12 {
		t.Errorf("want 12 different seeds, the same each time: %v", got)
	}
}

// Each side waits for the other, so a pool that did one after the other would never end.
func TestAGroupIsScoredWhileALaterOneIsSampled(t *testing.T) {
	scoring, sampling := make(chan struct{}), make(chan struct{})
	policy := policyFunc(func(call rollout.Call) (rollout.Reply, error) {
		if problemOf(call) == 1 {
			close(sampling)
			<-scoring
		}
		return say("fine"), nil
	})
	score := func(_ context.Context, group rollout.Group) (rollout.Group, error) {
		if group.Problem.Question == "0" {
			close(scoring)
			<-sampling
		}
		return group, nil
	}
	pool := rollout.NewPool(t.Context(), rollout.Runner{Agent: direct, Policy: policy}, score)
	defer pool.Clear()
	startGroups(pool, 2, 1)
	if got := idsOf(testkit.Must(pool.Take(2, noProgress))); !slices.Equal(got, []int{0, 1}) {
		t.Errorf("got the groups %v, want them in the order given", got)
	}
}

func TestSeveralGroupsAreScoredAtOnce(t *testing.T) {
	var arrived sync.WaitGroup
	arrived.Add(3)
	score := func(_ context.Context, group rollout.Group) (rollout.Group, error) {
		arrived.Done()
		arrived.Wait()
		return group, nil
	}
	pool := rollout.NewPool(t.Context(), rollout.Runner{Agent: direct, Policy: policyFunc(sayFine)}, score)
	defer pool.Clear()
	startGroups(pool, 3, 2)
	if got := testkit.Must(pool.Take(3, noProgress)); len(got) != 3 {
		t.Errorf("got %d groups", len(got))
	}
}

func TestTheFirstErrorOfARewardStopsTheOthersAndKeepsTheEpisodes(t *testing.T) {
	broken := errors.New("broken")
	score := func(ctx context.Context, group rollout.Group) (rollout.Group, error) {
		if group.Problem.Question == "1" {
			return group, broken
		}
		<-ctx.Done()
		return group, ctx.Err()
	}
	pool := rollout.NewPool(t.Context(), rollout.Runner{Agent: direct, Policy: policyFunc(sayFine)}, score)
	defer pool.Clear()
	startGroups(pool, 9, 2)
	for _, result := range testkit.Must(pool.Take(9, noProgress)) {
		if !errors.Is(result.Err, broken) || result.Scored.Episodes[1].Output != "fine" {
			t.Errorf("got %+v", result)
		}
	}
}

func TestOnlyGroupsThatBeganUnderAnOldVersionAreDropped(t *testing.T) {
	release := make(chan struct{})
	policy := policyFunc(func(rollout.Call) (rollout.Reply, error) {
		<-release
		return say("fine"), nil
	})
	pool := rollout.NewPool(t.Context(), rollout.Runner{Agent: direct, Policy: policy, Concurrency: 3}, unscored)
	defer pool.Clear()
	startGroups(pool, 4, 2) // there is room for the first group and half of the second
	pool.SetVersion(1)
	dropped := pool.DropBefore(1)
	close(release)
	if got := idsOf(testkit.Must(pool.Take(2, noProgress))); dropped != 2 || !slices.Equal(got, []int{2, 3}) {
		t.Errorf("dropped %d and took %v", dropped, got)
	}
}

func TestOverATenthOfFailuresEndsAJob(t *testing.T) {
	for _, c := range []struct {
		oneIn, mostRun int
		fails          bool
	}{{10, 200, false}, {5, 110, true}, {1, 10, true}} {
		policy := policyFunc(func(call rollout.Call) (rollout.Reply, error) {
			if problemOf(call)%c.oneIn == 0 {
				return rollout.Reply{}, errors.New("outage")
			}
			return say("fine"), nil
		})
		ran := 0
		pool := rollout.NewPool(t.Context(), rollout.Runner{Agent: direct, Policy: policy}, unscored)
		job := rollout.Job{Tasks: rollout.Tasks(numbered(200), 1, 0)}
		err := pool.Run(job, func(rollout.Result[rollout.Group]) error {
			ran++
			return nil
		})
		if errors.As(err, new(*rollout.FailureError)) != c.fails || ran > c.mostRun || !c.fails && ran != 200 {
			t.Errorf("one in %d failing ran %d and gave %v", c.oneIn, ran, err)
		}
	}
}

func TestAnInterruptedJobHandsOverAllThatEndedWellAndNothingElse(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	policy := policyFunc(func(call rollout.Call) (rollout.Reply, error) {
		if problemOf(call) == 7 {
			interrupt()
		}
		return say("fine"), nil
	})
	var ids []int
	pool := rollout.NewPool(ctx, rollout.Runner{Agent: direct, Policy: policy}, unscored)
	err := pool.Run(rollout.Job{Tasks: rollout.Tasks(numbered(20), 1, 0)}, func(r rollout.Result[rollout.Group]) error {
		ids = append(ids, r.ID)
		return nil
	})
	if slices.Sort(ids); !errors.Is(err, context.Canceled) || !slices.Equal(ids, []int{0, 1, 2, 3, 4, 5, 6}) {
		t.Errorf("got %v and %v", ids, err)
	}
}

func TestAfterItsDeadlineAJobFinishesOnlyTheProblemThatItHasBegun(t *testing.T) {
	var calls atomic.Int32
	policy := policyFunc(func(rollout.Call) (rollout.Reply, error) {
		calls.Add(1)
		return say("fine"), nil
	})
	job := rollout.Job{Tasks: rollout.Tasks(numbered(5), 3, 0), Until: time.Unix(1, 0)}
	pool := rollout.NewPool(t.Context(), rollout.Runner{Agent: direct, Policy: policy}, unscored)
	if err := pool.Run(job, func(rollout.Result[rollout.Group]) error { return nil }); err != nil || calls.Load() != 3 {
		t.Errorf("ran %d episodes, with %v", calls.Load(), err)
	}
}

func TestARewardThatAwaitsItsTurnGetsTheGroupsInTheOrderGiven(t *testing.T) {
	const groups = 3 * rollout.GroupsScoredAtOnce
	var othersWait sync.WaitGroup
	othersWait.Add(groups - 1)
	policy := policyFunc(func(call rollout.Call) (rollout.Reply, error) {
		if problemOf(call) == 0 { // it ends last
			othersWait.Wait()
		}
		return say("fine"), nil
	})
	var order []int
	score := func(ctx context.Context, group rollout.Group) (rollout.Group, error) {
		number := testkit.Must(strconv.Atoi(group.Problem.Question))
		if number > 0 {
			othersWait.Done()
		}
		rollout.AwaitTurn(ctx)
		order = append(order, number)
		return group, nil
	}
	pool := rollout.NewPool(t.Context(), rollout.Runner{Agent: direct, Policy: policy, Concurrency: groups}, score)
	defer pool.Clear()
	startGroups(pool, groups, 1)
	if taken := idsOf(testkit.Must(pool.Take(groups, noProgress))); !slices.Equal(order, taken) {
		t.Errorf("scored them in the order %v", order)
	}
}

func TestClearInterruptsScoringAndLeavesThePoolUsable(t *testing.T) {
	scoring := make(chan struct{})
	hang := sync.OnceFunc(func() { close(scoring) })
	var cleared atomic.Bool
	score := func(ctx context.Context, group rollout.Group) (rollout.Group, error) {
		if !cleared.Load() {
			hang()
			<-ctx.Done()
		}
		return group, ctx.Err()
	}
	pool := rollout.NewPool(t.Context(), rollout.Runner{Agent: direct, Policy: policyFunc(sayFine)}, score)
	defer pool.Clear()
	startGroups(pool, 1, 1)
	<-scoring
	pool.Clear()
	cleared.Store(true)
	startGroups(pool, 1, 1)
	if result := testkit.Must(pool.Take(1, noProgress))[0]; result.Err != nil {
		t.Error(result.Err)
	}
}

// sharer answers with what it has computed for its group, and fails to compute it for problem 1.
type sharer struct{ computed *atomic.Int32 }

func (s sharer) Solve(ctx context.Context, _ rollout.Model, prompt []rollout.Message) (rollout.Reply, error) {
	text, err := rollout.OncePerGroup(ctx, "key", func() (string, error) {
		s.computed.Add(1)
		if prompt[0].Content == "1" {
			return "", errors.New("outage")
		}
		return prompt[0].Content, nil
	})
	return say(text), err
}

func TestAGroupSharesAValueButNoErrorAndNothingWithOtherGroups(t *testing.T) {
	agent := sharer{new(atomic.Int32)}
	pool := rollout.NewPool(t.Context(), rollout.Runner{Agent: agent, Concurrency: 12}, unscored)
	defer pool.Clear()
	startGroups(pool, 3, 4)
	last := testkit.Must(pool.Take(3, noProgress))[2].Scored.Episodes[3]
	if agent.computed.Load() != 1+4+1 || last.Output != "2" {
		t.Errorf("computed it %d times, and the last episode is %+v", agent.computed.Load(), last)
	}
}

package trainer

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/view/advice"
	"github.com/rltool/rltool/rollout"
)

// So many refused problems in a row are taken to stand for the whole set.
const mostRefused = 64

// A sampler is the source of a stage that learns from the policy's own episodes.
type sampler struct {
	policy   *policy
	problems []dataset.Problem
	schedule *schedule
	options  *Options
}

func (s *sampler) groups(ctx context.Context, next *run.State) ([]run.Group, run.Flow, error) {
	start := time.Now()
	// Stale groups go first, since they hold old versions on the servers.
	dropped := 0
	if s.dropsOldGroups() {
		dropped = s.policy.dropBefore(next.PolicyVersion - s.options.Staleness)
	}
	if err := s.policy.serve(ctx, *next); err != nil {
		return nil, run.Flow{}, err
	}
	s.policy.trainerState.Store(s.schedule.trainerState())
	groups, err := s.sample(ctx, next)
	flow := run.Flow{
		Staleness:          meanStaleness(groups, next.PolicyVersion),
		DroppedGroups:      dropped,
		LearnerIdleSeconds: time.Since(start).Seconds(),
	}
	if s.schedule.taken()+1 == s.schedule.stage.Steps {
		s.policy.pool.Clear() // what has run ahead would only slow the last update
	}
	// A first step that earns nothing ends the run, unless the held-out score shows that to be bad luck.
	if err == nil && s.schedule.taken() == 0 && !s.policy.hasEarnedReward && !s.options.Distills() {
		err = advice.CheckSignal(s.options, run.Records(groups))
	}
	return groups, flow, err
}

func (s *sampler) takeIdleTime() time.Duration { return s.policy.takeIdleTime() }

// sample takes the first groups to be scored. Under --staleness it starts more than it takes.
// Where the algorithm allows more rounds, it takes more in place of those that were tied.
func (s *sampler) sample(ctx context.Context, next *run.State) (groups []run.Group, err error) {
	stage := s.schedule.stage
	rng := rand.New(rand.NewPCG(s.options.Seed, uint64(next.Step)))
	passRates := curriculum{}
	maps.Copy(passRates, next.PassRates)

	var restarted []int
	if s.policy.pool == nil {
		s.policy.startPool(ctx, s.options.Staleness > 0 && !s.options.InOrder)
		restarted = next.Pending
	}
	pool := s.policy.pool
	pool.SetVersion(next.PolicyVersion)

	wanted := stage.Batch
	for round := 0; round < stage.Rounds && wanted > 0; {
		ahead := s.stepsAhead() * stage.Batch
		lacking := max(0, wanted+ahead-len(pool.Pending())-len(restarted))
		revisited := passRates.revisit(rng, lacking/2)
		fresh := shuffled(len(s.problems), s.options.Seed, next.Drawn, lacking-len(revisited))
		s.start(slices.Concat(restarted, revisited, fresh), rng.Uint64())
		next.Drawn += len(fresh)
		restarted = nil

		if groups, err = s.take(groups, wanted, next.Step, passRates); err != nil {
			return groups, err
		}
		if allFailed(groups) {
			// The server has refused every problem so far, so the round is repeated with others.
			// Twice the number of problems spans a whole epoch.
			if len(groups) >= min(mostRefused, 2*len(s.problems)) {
				episodes := len(run.Records(groups))
				return groups, &rollout.FailureError{Failed: episodes, Ran: episodes, Last: groups[0][0].Error}
			}
			continue
		}
		// About half of the groups tie, so twice as many as are lacking are sampled.
		wanted = min(stage.Batch, 2*(stage.Batch-countTeaching(groups)))
		round++
	}
	next.PassRates = passRates
	next.Pending = pool.Pending()
	return groups, nil
}

// dropsOldGroups is false in order, where no group can grow too old, and on the built-in server, where a slow reply
// moves on to each new version and so holds no old one.
func (s *sampler) dropsOldGroups() bool {
	fleet := s.policy.fleet // nil in a forecast on a chat server
	return !s.options.InOrder && fleet != nil && !fleet.IsBuiltIn()
}

// stepsAhead is how many later steps have their problems in flight. Where every group is trained, none is started
// for a step that will not come. Otherwise the spare groups let the last steps pass over slow ones too.
func (s *sampler) stepsAhead() int {
	if s.dropsOldGroups() {
		return s.options.Staleness
	}
	return int(max(0, min(float64(s.options.Staleness), s.schedule.stepsLeft()-1)))
}

// start gives the pool a group for each of these problems, under the problem's index.
func (s *sampler) start(indexes []int, seed uint64) {
	var problems []dataset.Problem
	for _, i := range indexes {
		problems = append(problems, s.problems[i])
	}
	size := s.options.Gen
	tasks := rollout.Tasks(problems, size, seed)
	for n, i := range indexes {
		s.policy.pool.Start(i, tasks[n*size:(n+1)*size])
	}
}

// take adds count more groups to those of a step.
func (s *sampler) take(groups []run.Group, count, step int, passRates curriculum) ([]run.Group, error) {
	results, err := s.policy.pool.Take(count, s.policy.show.Counter(s.schedule.label("sampling")))
	if err != nil {
		return groups, err
	}
	earlier := len(groups)
	for _, result := range results {
		result.Scored.SetPlace(step, len(groups))
		groups = append(groups, result.Scored)
		err = cmp.Or(err, result.Err)
		if s.options.Curriculum {
			passRates.observe(result.ID, result.Scored)
		}
	}
	return groups, errors.Join(checkOutage(groups[earlier:]), err)
}

// meanStaleness returns by how many versions a group's oldest turn lags the learner, on average.
func meanStaleness(groups []run.Group, version int) float64 {
	total := 0
	for _, group := range groups {
		lag := 0
		for _, record := range group {
			for _, turn := range record.Turns {
				if turn.Trained {
					lag = max(lag, version-turn.PolicyVersion)
				}
			}
		}
		total += lag
	}
	return float64(total) / float64(max(1, len(groups)))
}

// checkOutage fails if over a tenth of the episodes did.
// A refused problem does not count, since it would stop every resumed run at the same step.
func checkOutage(groups []run.Group) error {
	var failure rollout.FailureError
	for _, group := range groups {
		for _, record := range group {
			failure.Ran++
			if record.Stop == rollout.StopFailed && !record.Refused {
				failure.Failed++
				failure.Last = record.Error
			}
		}
	}
	if failure.Failed*10 > failure.Ran {
		return &failure
	}
	return nil
}

func allFailed(groups []run.Group) bool {
	ran := func(r run.Record) bool { return r.Stop != rollout.StopFailed }
	return !slices.ContainsFunc(groups, func(g run.Group) bool { return slices.ContainsFunc(g, ran) })
}

func countTeaching(groups []run.Group) (count int) {
	for _, group := range groups {
		if group.Teaches() {
			count++
		}
	}
	return count
}

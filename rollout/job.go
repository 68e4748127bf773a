package rollout

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"time"
)

// A Job is a list of episodes that are all to be run and scored, each on its own, as in an evaluation.
type Job struct {
	Tasks []Task
	// Until, if set, is the time after which no further problem is started.
	Until time.Time
	// Earlier counts episodes of the same job that have ended well before, towards the share that may fail.
	Earlier int
	// FirstAlone starts no other episode until the first has ended, which it then does much sooner.
	FirstAlone bool
	// Progress, if set, hears how many episodes have ended.
	Progress func(done, total int)
}

// A FailureError reports that too many episodes failed.
type FailureError struct {
	Failed, Ran int
	// Last is the last failed episode's error.
	Last string
}

func (e *FailureError) Error() string {
	return fmt.Sprintf("%d of %d episodes failed, the last with: %s", e.Failed, e.Ran, e.Last)
}

// Run starts a job's tasks in order, and hands each result to ended, with its task's index as the ID.
// It starts no more after an error of ended. A pool runs one job, and nothing beside it.
//
// If over a tenth of the episodes fail, no more are started, and the error is a [*FailureError]. Those that are
// [Episode.Refused] would be so again, so they end the job only once they are over half.
func (p *Pool[S]) Run(job Job, ended func(Result[S]) error) error {
	defer p.Clear()
	started, done := 0, 0
	hopeless := false
	// Sampling waits for a scorer that lags, since an interruption loses the episodes that are not yet handed over.
	mostUnfinished := 2*p.runner.Concurrency + GroupsScoredAtOnce
	for {
		interrupted := context.Cause(p.episodesCtx)
		if interrupted != nil {
			p.running.Wait() // so that what has ended well is still handed over
		}
		var failure error
		for _, result := range p.takeScored(math.MaxInt) {
			failure = cmp.Or(failure, ended(result))
			done++
			if job.Progress != nil {
				job.Progress(done, len(job.Tasks))
			}
		}
		if err := cmp.Or(interrupted, failure); err != nil {
			return err
		}

		room, failures := p.status()
		room = min(room, mostUnfinished-(started-done))
		if job.FirstAlone && done == 0 {
			room = min(room, 1-started)
		}
		hopeless = hopeless || failures.tooMany(job, p.runner.Concurrency)
		for ; room > 0 && !hopeless && job.mayStart(started); room-- {
			p.Start(started, job.Tasks[started:started+1])
			started++
		}
		if done < started {
			_ = p.awaitChange() // the next round sees an interruption
		} else if hopeless {
			return &failures.FailureError
		} else {
			return context.Cause(p.episodesCtx)
		}
	}
}

func (p *Pool[S]) status() (room int, failures failureCount) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.runner.Concurrency - p.inFlight, p.failures
}

func (j Job) mayStart(i int) bool {
	if i == len(j.Tasks) {
		return false
	}
	late := !j.Until.IsZero() && time.Now().After(j.Until)
	return !late || i == 0 || j.Tasks[i].Sample > 0
}

type failureCount struct {
	FailureError
	// refused counts those of the failed episodes that the server would refuse again.
	refused int
}

func (c *failureCount) add(episode Episode) {
	c.Ran++
	if episode.Stop == StopFailed {
		c.Failed++
		c.Last = episode.Error
	}
	if episode.Refused {
		c.refused++
	}
}

func (c failureCount) tooMany(job Job, concurrency int) bool {
	outages := c.Failed - c.refused
	all := len(job.Tasks) + job.Earlier
	// A server that fails a whole first wave is down: waiting for a tenth to fail would only take longer.
	down := job.Earlier == 0 && c.Failed == c.Ran && outages >= max(concurrency, 8)
	return down || outages*10 > all || c.refused*2 > all
}

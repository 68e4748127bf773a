package worker

import (
	"context"
	"fmt"
	"time"
)

// A worker that misses this many checks in a row has hung. They are counted, not timed, so a laptop may sleep.
const maxMissedHeartbeats = 12

// A pulse is the worker's answer to a health check.
type pulse struct {
	Busy bool
	// Beats counts the units of work done so far: a token for each running reply, or a micro-batch.
	Beats int
}

// watch cancels the worker's context if the worker exits, stops answering, or is busy without progress for timeout.
// Requests have no deadline besides this one, so one that only waits in the queue does not time out.
func (w *Worker) watch(ctx context.Context, heartbeat, timeout time.Duration) {
	period := max(time.Millisecond, min(heartbeat, timeout/2))
	ticker := time.NewTicker(period)
	defer ticker.Stop()
	var (
		last       pulse
		missed     int
		stalledFor time.Duration
	)
	for {
		select {
		case <-ctx.Done():
			return
		case <-w.process.Exited():
			w.cancel(lostError{w.process.Ended()})
			return
		case <-ticker.C:
		}
		now, err := w.readPulse(ctx, heartbeat)
		switch {
		case err != nil: // which shows neither progress nor a stall
			missed++
		case now.Busy && now == last:
			missed = 0
			stalledFor += period
		default:
			missed = 0
			stalledFor = 0
			last = now
		}
		if missed == maxMissedHeartbeats {
			silentFor := maxMissedHeartbeats * heartbeat
			w.cancel(lostError{w.process.Failure(fmt.Sprintf("has not answered for %v", silentFor))})
		} else if stalledFor >= timeout {
			w.cancel(lostError{w.process.Failure(fmt.Sprintf("has made no progress for %v (--timeout)", timeout))})
		}
	}
}

func (w *Worker) readPulse(ctx context.Context, timeout time.Duration) (now pulse, err error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err = w.client.Post(ctx, "/pulse", struct{}{}, &now)
	return now, err
}

package worker

import (
	"context"
	"fmt"
	"time"
)

// A worker that misses this many checks in a row has hung. They are counted, not timed, so a laptop may sleep.
const missedHeartbeats = 12

// A pulse counts the worker's units of work: a token for each running reply, or a micro-batch.
type pulse struct {
	Busy  bool
	Beats int
}

// watch is the deadline of every request and update. It goes by progress, so waiting in the queue is no time-out.
func (w *Worker) watch(ctx context.Context, heartbeat, timeout time.Duration) {
	period := max(time.Millisecond, min(heartbeat, timeout/2))
	ticker := time.NewTicker(period)
	defer ticker.Stop()
	var last pulse
	for missed, stalled := 0, time.Duration(0); ; {
		select {
		case <-ctx.Done():
			return
		case <-w.process.Exited():
			w.cancel(lost{w.process.Ended()})
			return
		case <-ticker.C:
		}
		var now pulse
		check, done := context.WithTimeout(ctx, heartbeat)
		if missed++; w.client.Post(check, "/pulse", struct{}{}, &now) == nil {
			missed = 0
		}
		done()
		if stalled += period; !now.Busy || now != last {
			stalled, last = 0, now
		}
		if missed == missedHeartbeats {
			w.cancel(lost{w.process.Failure(fmt.Sprintf("has not answered for %v", missedHeartbeats*heartbeat))})
		} else if stalled >= timeout {
			w.cancel(lost{w.process.Failure(fmt.Sprintf("has made no progress for %v (--timeout)", timeout))})
		}
	}
}

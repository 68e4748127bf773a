package trainer

import (
	"context"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/testkit"
	"github.com/rltool/rltool/internal/testkit/doubles"
)

// latency is log-normal: with a sigma of 1, one reply in a hundred takes ten times the median.
func latency(median time.Duration, seed int64) time.Duration {
	return time.Duration(float64(median) * math.Exp(rand.New(rand.NewPCG(uint64(seed), 0)).NormFloat64()))
}

// simulate trains on scripted replicas that each run so many replies at once, and queue the rest.
func simulate(b *testing.B, o Options, replicas, capacity int, median, update time.Duration) []run.Metrics {
	var urls []string
	for range replicas {
		room := make(chan struct{}, capacity)
		urls = append(urls,
			testkit.StartEngine(b, testkit.VLLM, func(ctx context.Context, s doubles.Sample) doubles.Sampled {
				if !testkit.IsProbe(s) {
					room <- struct{}{}
					select {
					case <-time.After(latency(median, *s.Seed)):
					case <-ctx.Done():
					}
					<-room
				}
				return testkit.Coin(ctx, s)
			}).URL)
	}
	b.Setenv("SCRIPTED_UPDATE", update.String())
	o.Server, o.Python = strings.Join(urls, ","), os.Args[0]
	job := testkit.Must(Prepare(b.Context(), o, io.Discard))
	expectSeven(job)
	return runJob(b, job)
}

func total(steps []run.Metrics, of func(run.Metrics) float64) (sum float64) {
	for _, m := range steps {
		sum += of(m)
	}
	return sum
}

func seconds(m run.Metrics) float64 { return m.Seconds }

// BenchmarkStaleness compares step rates, where an update takes as long as the synchronous loop's sampling does on
// average.
func BenchmarkStaleness(b *testing.B) {
	const steps, median = 40, 100 * time.Millisecond
	take := func(staleness int, update time.Duration) []run.Metrics {
		o := benchmarkOptions(b, "guesses", steps, 8)
		o.Staleness = staleness
		return simulate(b, o, 1, 128, median, update)
	}
	for b.Loop() {
		update := duration(total(take(0, 0), func(m run.Metrics) float64 { return m.SampleSeconds }) / steps)
		synchronous := total(take(0, update), seconds)
		for staleness := 1; staleness <= 2; staleness++ {
			ahead := take(staleness, update)
			b.ReportMetric(synchronous/total(ahead, seconds), fmt.Sprint("times-at-", staleness))
			b.ReportMetric(total(ahead, func(m run.Metrics) float64 { return float64(m.DroppedGroups) }),
				fmt.Sprint("dropped-at-", staleness))
		}
	}
}

// BenchmarkReplicas keeps 1,024 episodes in flight on 8 replicas of 128. The ideal has every place busy, and every
// episode trained.
func BenchmarkReplicas(b *testing.B) {
	const warmUp, median = 4, 2 * time.Second
	for b.Loop() {
		o := benchmarkOptions(b, "guesses", 24, 256)
		o.Staleness = 8
		steps := simulate(b, o, 8, 128, median, 0)[warmUp:]
		ideal := 1024 / (median.Seconds() * math.Exp(0.5)) // the log-normal's mean
		rate := float64(len(steps)*o.Batch*o.Gen) / total(steps, seconds)
		b.ReportMetric(rate, "episodes/s")
		b.ReportMetric(rate/ideal, "of-ideal")
	}
}

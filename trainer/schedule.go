package trainer

import (
	"math"
	"math/rand/v2"
	"time"
)

// shuffled returns count indexes below n, from a position in an endless series of shuffles. The seed alone fixes that series.
func shuffled(n int, seed uint64, at, count int) []int {
	chosen := make([]int, 0, count)
	for len(chosen) < count {
		epoch, offset := at/n, at%n
		order := rand.New(rand.NewPCG(seed, uint64(epoch))).Perm(n)
		more := order[offset:min(n, offset+count-len(chosen))]
		chosen, at = append(chosen, more...), at+len(more)
	}
	return chosen
}

// decays give the share of the peak rate, at a progress from 0 to 1.
var decays = map[string]func(progress float64) float64{
	"none":   func(float64) float64 { return 1 },
	"linear": func(p float64) float64 { return 1 - p },
	"cosine": func(p float64) float64 { return (1 + math.Cos(math.Pi*p)) / 2 },
}

// learningRate returns peak * min(1, step/warmup) * decay(progress), for a stage's step counted from 1.
func learningRate(peak float64, step, warmup int, decay string, progress float64) float64 {
	return peak * min(1, float64(step)/float64(max(1, warmup))) * decays[decay](progress)
}

// A clock forecasts from the stage's steps so far, and from the last held-out score.
type clock struct {
	// started is when the run began, less any time in which it stood still.
	started                       time.Time
	scoring, validating, stepping time.Duration
	steps                         int
}

func duration(seconds float64) time.Duration { return time.Duration(seconds * float64(time.Second)) }

func (c clock) perStep() time.Duration { return c.stepping / time.Duration(max(1, c.steps)) }

func (l *loop) taken() int { return l.state.Step - l.state.StageFrom }

// spare returns the time that --time leaves for steps, after the scores still to come.
func (l *loop) spare() time.Duration {
	if l.options.Time == 0 {
		return math.MaxInt64
	}
	return l.options.Time - time.Since(l.clock.started) - l.clock.validating - l.clock.scoring*time.Duration(len(l.stages())-l.state.Stage)
}

// goesOn reports whether the stage takes another step. It takes at least one.
func (l *loop) goesOn() bool {
	return l.taken() == 0 || (l.state.Drops < sustainedDrop || l.pardoned) && l.stepsLeft() >= 1
}

// stepsLeft goes by steps or by time, whichever ends the stage first.
func (l *loop) stepsLeft() float64 {
	left := float64(l.spare() / max(1, l.clock.perStep()))
	if l.stage.steps > 0 {
		left = min(left, float64(l.stage.steps-l.taken()))
	}
	return left
}

// stageProgress runs from 0 towards 1.
func (l *loop) stageProgress() float64 {
	return float64(l.taken()) / (float64(l.taken()) + max(1, l.stepsLeft()))
}

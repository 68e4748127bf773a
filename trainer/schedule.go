package trainer

import (
	"fmt"
	"math"
	"time"

	"github.com/rltool/rltool/internal/config"
	"github.com/rltool/rltool/reward"
)

// A schedule says how long a stage goes on, and at what learning rate.
type schedule struct {
	stage   config.Stage
	options *Options
	journal *journal
	// scoresLeft counts the held-out scores that follow, for which --time must leave room.
	scoresLeft int
}

func (s *schedule) taken() int { return s.journal.state.StepsInStage() }

// goesOn reports whether the stage takes another step. It takes at least one.
func (s *schedule) goesOn() bool {
	stopsEarly := s.journal.state.StopsEarly() && !s.journal.overridesEarlyStop
	return s.taken() == 0 || !stopsEarly && s.stepsLeft() >= 1
}

// spareTime is what --time leaves for steps, after the scores still to come.
func (s *schedule) spareTime() time.Duration {
	if s.options.Time == 0 {
		return math.MaxInt64
	}
	clock := s.journal.clock
	return s.options.Time - time.Since(clock.started) - clock.validating - clock.scoring*time.Duration(s.scoresLeft)
}

// stepsLeft goes by steps or by time, whichever ends the stage first.
func (s *schedule) stepsLeft() float64 {
	left := float64(s.spareTime() / max(1, s.journal.clock.perStep()))
	if s.stage.Steps > 0 {
		left = min(left, float64(s.stage.Steps-s.taken()))
	}
	return left
}

// trainerState counts the stage's steps. Where only --time bounds them, their number is forecast from those so far.
func (s *schedule) trainerState() reward.TrainerState {
	state := reward.TrainerState{GlobalStep: s.taken(), MaxSteps: s.stage.Steps}
	if state.MaxSteps == 0 && s.taken() > 0 {
		state.MaxSteps = s.taken() + int(s.stepsLeft())
	}
	return state
}

// timeLeft includes the stage's held-out score.
func (s *schedule) timeLeft() time.Duration {
	left := s.spareTime()
	if s.stage.Steps > 0 {
		left = min(left, s.journal.clock.perStep()*time.Duration(s.stage.Steps-s.taken()))
	}
	return max(0, left) + s.journal.clock.scoring
}

// learningRate is that of the next step.
func (s *schedule) learningRate() float64 {
	taken := float64(s.taken())
	progress := taken / (taken + max(1, s.stepsLeft()))
	return learningRate(s.stage.LR, s.taken()+1, s.options.Warmup, s.options.Decay, progress)
}

// learningRate returns peak * min(1, step/warmup) * decay(progress), for a stage's step counted from 1.
// progress runs from 0 towards 1.
func learningRate(peak float64, step, warmup int, decay string, progress float64) float64 {
	rate := peak * min(1, float64(step)/float64(max(1, warmup)))
	switch decay {
	case "linear":
		return rate * (1 - progress)
	case "cosine":
		return rate * ((1 + math.Cos(math.Pi*progress)) / 2)
	}
	return rate
}

// number counts a step out of the stage's last, where that is known.
func (s *schedule) number(step int, separator string) string {
	if s.stage.Steps == 0 {
		return fmt.Sprint(step)
	}
	return fmt.Sprint(step, separator, s.journal.state.StageFrom+s.stage.Steps)
}

// label says what the next step is doing.
func (s *schedule) label(doing string) string {
	return fmt.Sprintf("Step %s, %s", s.number(s.journal.state.Step+1, " of "), doing)
}

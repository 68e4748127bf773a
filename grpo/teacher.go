package grpo

import (
	"gonum.org/v1/gonum/floats"

	"github.com/rltool/rltool/rollout"
)

// TeacherAdvantages returns the teacher's logprob minus the student's, for each token that the student has sampled.
// Their mean estimates -KL(student || teacher), so learning from them moves the student towards the teacher.
// It returns nil unless both have a logprob for each token.
func TeacherAdvantages(teacher, student []float64) []float64 {
	if len(teacher) == 0 || len(teacher) != len(student) {
		return nil
	}
	return floats.SubTo(make([]float64, len(teacher)), teacher, student)
}

// TaughtTokens returns those advantages for all of an episode's turns, end to end.
func TaughtTokens(episode rollout.Episode, teacher TokenValues) (advantages []float64) {
	for t := range min(len(teacher), len(episode.Turns)) {
		advantages = append(advantages, TeacherAdvantages(teacher[t], episode.Turns[t].Logprobs)...)
	}
	return advantages
}

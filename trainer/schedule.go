package trainer

import (
	"math/rand/v2"

	"github.com/rltool/rltool/dataset"
)

// problemsAt returns the problems of a step, counted from 1. Each epoch is a new shuffle,
// and the seed and the step alone fix the result.
func problemsAt(problems []dataset.Problem, seed uint64, step, batch int) []dataset.Problem {
	chosen := make([]dataset.Problem, 0, batch)
	for at := (step - 1) * batch; len(chosen) < batch; {
		epoch, offset := at/len(problems), at%len(problems)
		order := rand.New(rand.NewPCG(seed, uint64(epoch))).Perm(len(problems))
		for _, i := range order[offset:min(len(order), offset+batch-len(chosen))] {
			chosen = append(chosen, problems[i])
			at++
		}
	}
	return chosen
}

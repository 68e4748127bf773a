package demo

import (
	"slices"

	"github.com/rltool/rltool/dataset"
)

// Unseen leaves out the problems that are among the examples, since none may be shown its own answer.
func Unseen(examples, problems []dataset.Problem) []dataset.Problem {
	shown := dataset.Overlap(examples, problems)
	return slices.DeleteFunc(slices.Clone(problems), func(p dataset.Problem) bool {
		return slices.ContainsFunc(shown, func(e dataset.Problem) bool { return e.ID == p.ID })
	})
}

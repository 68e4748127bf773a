package eval_test

import (
	"fmt"

	"github.com/rltool/rltool/eval"
)

func ExampleCompare() {
	solving := func(count int) []eval.Outcome {
		outcomes := make([]eval.Outcome, 100)
		for i := range outcomes {
			outcomes[i].Problem.Question, outcomes[i].Correct = fmt.Sprint("Problem ", i), i < count
		}
		return outcomes
	}
	// Two problems fixed and none broken is as likely as two coins that fall alike.
	c := eval.Compare(solving(50), solving(52))
	fmt.Printf("%d fixed, %d broken, p = %.1f\n", c.Fixed, c.Broken, c.PValue)
	// Output: 2 fixed, 0 broken, p = 0.5
}

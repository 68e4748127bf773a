package reward_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/reward"
	"github.com/rltool/rltool/rollout"
)

func ExampleGrade() {
	verdict := reward.Grade(`That is 3 * 750, so \boxed{2,250} dollars in 3 days.`, "2250")
	fmt.Println(verdict.Correct, verdict.Rule)
	// Output: true box
}

type polite struct{}

func (polite) Score(_ context.Context, _ dataset.Problem, attempts []reward.Attempt) ([]float64, error) {
	scores := make([]float64, len(attempts))
	for i, attempt := range attempts {
		if strings.HasPrefix(attempt.Output, "Gladly") {
			scores[i] = 1
		}
	}
	return scores, nil
}

func ExampleMix_Score() {
	mix := reward.Mix{
		{Name: "accuracy", Weight: 1, Reward: reward.Accuracy()}, {Name: "polite", Weight: 0.25, Reward: polite{}},
	}
	var attempts []reward.Attempt
	for _, output := range []string{"Gladly: 7", "7", "Gladly: 8"} {
		attempts = append(attempts, reward.Attempt{
			Episode: rollout.Episode{Output: output}, Verdict: reward.Grade(output, "7"),
		})
	}
	scores, err := mix.Score(context.Background(), dataset.Problem{Gold: "7"}, attempts)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(scores[0].Reward, scores[1].Reward, scores[2].Reward)
	// Output: 1.25 1 0.25
}

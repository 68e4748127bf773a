package trainer_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/rollout"
	"github.com/rltool/rltool/trainer"
)

// Preparing loads no model. job.Run would train, and return the verdict's figures.
func ExamplePrepare() {
	options := trainer.Defaults()
	options.Data, options.Algo, options.EvalLimit = "wordmath", "sft,grpo", 100
	job, err := trainer.Prepare(context.Background(), options, os.Stderr)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(len(job.Train), "problems to train on, and", len(job.HeldOut), "held out")
	// Output: 6000 problems to train on, and 100 held out
}

// A countdown is an environment. Its world wants the numbers from some start down to 1, one in each reply.
type countdown struct{}

func (countdown) Reset(_ context.Context, _ dataset.Problem, seed uint64) (rollout.World, error) {
	return &counting{next: 2 + int(seed%3)}, nil
}

type counting struct{ next int }

func (w *counting) Prompt() []rollout.Message {
	task := fmt.Sprintf("Count down from %d to 1, with one number in each reply.", w.next)
	return []rollout.Message{{Role: rollout.RoleUser, Content: task}}
}

func (w *counting) Step(_ context.Context, reply rollout.Message) (rollout.Outcome, error) {
	if strings.TrimSpace(reply.Content) != fmt.Sprint(w.next) {
		return rollout.Outcome{Done: true}, nil
	}
	w.next--
	return rollout.Outcome{Observation: "Go on.", Reward: 1, Done: w.next == 0}, nil
}

func (*counting) Tools() []rollout.Tool { return nil }
func (*counting) Close() error          { return nil }

// An environment needs no data and no reward of the options. job.Run would train in it.
func ExamplePrepareIn() {
	job, err := trainer.PrepareIn(context.Background(), countdown{}, trainer.Defaults(), os.Stderr)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(len(job.Train), "seeds to train on,", len(job.HeldOut), "held out, and the reward", job.Reward[0].Name)
	// Output: 10000 seeds to train on, 300 held out, and the reward env
}

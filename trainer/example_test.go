package trainer_test

import (
	"context"
	"fmt"
	"log"
	"os"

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

package dataset_test

import (
	"context"
	"fmt"
	"log"

	"github.com/rltool/rltool/dataset"
)

func ExampleOpen() {
	source, err := dataset.Open(context.Background(), "wordmath", dataset.Options{})
	if err != nil {
		log.Fatal(err)
	}
	problems, err := source.Problems("", dataset.Test)
	if err != nil {
		log.Fatal(err)
	}
	for _, message := range problems[0].Prompt("Be brief.") {
		fmt.Println(message.Role)
	}
	fmt.Println(len(problems), "test problems")
	// Output:
	// system
	// user
	// 1000 test problems
}

// Command locked prints the path of the locked environment's interpreter, for the test and benchmark scripts.
// Given "vllm", it prints that of the vllm program.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"slices"

	"github.com/rltool/rltool/internal/base/python"
)

func main() {
	log.SetFlags(0)
	status := func(status string) { log.Print(status) }
	var path string
	var err error
	if slices.Contains(os.Args, "vllm") {
		path, _, err = python.VLLM(context.Background(), status)
	} else {
		path, err = python.Find(context.Background(), "", status)
	}
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(path)
}

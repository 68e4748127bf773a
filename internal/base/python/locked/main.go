// Command locked prints the path of the locked environment's interpreter, for the test and benchmark scripts.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/rltool/rltool/internal/base/python"
)

func main() {
	log.SetFlags(0)
	interpreter, err := python.Find(context.Background(), "", func(status string) { log.Print(status) })
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(interpreter)
}

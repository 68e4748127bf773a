package tool_test

import (
	"context"
	"fmt"
	"log"

	"github.com/rltool/rltool/rollout/tool"
)

func ExampleNew() {
	calculator, err := tool.New("calculator")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(calculator.Call(context.Background(), []byte(`{"expression": "0.1 + 0.2"}`)))
	// Output: 0.3 <nil>
}

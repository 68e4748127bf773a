package server_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/rltool/rltool/rollout"
	"github.com/rltool/rltool/rollout/server"
)

func ExampleClient_Chat() {
	standIn := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"choices": [{"message": {"role": "assistant", "content": "97"}}]}`)
	}))
	defer standIn.Close()

	client, err := server.New(server.Config{URL: standIn.URL})
	if err != nil {
		log.Panic(err)
	}
	messages := []rollout.Message{{Role: rollout.RoleUser, Content: "Name a prime above 90."}}
	question := rollout.Request{Messages: messages}
	call := rollout.Call{Request: question, Sampling: rollout.Sampling{MaxTokens: 64}}
	turn, err := client.Chat("my-model").Sample(context.Background(), call)
	fmt.Println(turn.Reply.Content, err)
	// Output: 97 <nil>
}

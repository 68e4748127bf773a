package testkit

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
)

// A ChatRequest is what a scripted chat server was asked.
type ChatRequest struct {
	Messages []struct{ Role, Content string }
	Body     string `json:"-"`
}

// Last is the content of the last message.
func (r ChatRequest) Last() string { return r.Messages[len(r.Messages)-1].Content }

// ChatServer serves one model, "scripted", until the test ends, and returns its URL.
func ChatServer(t testing.TB, answer func(ChatRequest) (status int, body string)) string {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /v1/models", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"data": [{"id": "scripted"}]}`)
	})
	mux.HandleFunc("POST /v1/chat/completions", func(w http.ResponseWriter, r *http.Request) {
		request := ChatRequest{Body: string(Must(io.ReadAll(r.Body)))}
		if err := json.Unmarshal([]byte(request.Body), &request); err != nil {
			t.Errorf("the request is not JSON: %v", err)
		}
		status, body := answer(request)
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.URL
}

// Say is a chat server's answer with this content.
func Say(content string) (status int, body string) {
	return http.StatusOK, `{"choices": [{"finish_reason": "stop", "message": {"role": "assistant", "content": ` +
		string(Must(json.Marshal(content))) + `}}], "usage": {"completion_tokens": 5}}`
}

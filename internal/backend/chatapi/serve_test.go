package chatapi_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/sashabaranov/go-openai"

	"github.com/rltool/rltool/internal/backend/chatapi"
	"github.com/rltool/rltool/internal/testkit"
	"github.com/rltool/rltool/rollout/server"
	"github.com/rltool/rltool/rollout/wire"
)

// echo stands in for the worker. Its reply is the last message, a character a token, and a ! breaks it off.
// To "Who are you?" it replies with the first message.
func echo(w http.ResponseWriter, r *http.Request) {
	var request struct {
		Messages  []wire.Message
		Prompt    []rune
		MaxTokens int `json:"max_tokens"`
	}
	if _ = json.NewDecoder(r.Body).Decode(&request); r.URL.Path == "/tokenize" {
		text := request.Messages[len(request.Messages)-1].Content
		if text == "Who are you?" {
			text = request.Messages[0].Content
		}
		_ = json.NewEncoder(w).Encode(map[string]any{"tokens": []rune(text)})
		return
	}
	if len(request.Prompt) > 300 {
		http.Error(w, `{"error": {"message": "the maximum context length is 300"}}`, http.StatusBadRequest)
		return
	}
	finish := "stop"
	for i, token := range request.Prompt {
		if token == '!' {
			return
		} else if i == request.MaxTokens {
			finish = "length"
			break
		}
		quoted := testkit.Must(json.Marshal(string(token)))
		fmt.Fprintf(w, "data: {\"choices\": [{\"text\": %s, \"token_ids\": [%d]}]}\n\n", quoted, token)
	}
	fmt.Fprintf(w, "data: {\"choices\": [{\"finish_reason\": %q}]}\n\n", finish)
}

func start(t *testing.T, key, toolFormat string) (*openai.Client, string) {
	worker := httptest.NewServer(http.HandlerFunc(echo))
	client := testkit.Must(server.New(server.Config{URL: worker.URL}))
	policy := server.TokenPolicy{Server: client, Renderer: client, ToolFormat: toolFormat}
	model := chatapi.Model{Name: "org/mine", System: "The run's.", MaxTokens: 200, Policy: policy}
	served := httptest.NewServer(chatapi.Handler(model, key))
	t.Cleanup(worker.Close)
	t.Cleanup(served.Close)
	config := openai.DefaultConfig(key)
	config.BaseURL = served.URL + "/v1"
	return openai.NewClientWithConfig(config), served.URL
}

func asking(text string) openai.ChatCompletionRequest {
	messages := []openai.ChatCompletionMessage{{Role: "user", Content: text}}
	return openai.ChatCompletionRequest{Model: "org/mine", Messages: messages}
}

func summary(content string, calls []openai.ToolCall, finish openai.FinishReason, usage openai.Usage) string {
	for _, call := range calls {
		content += "|" + call.Function.Name + call.Function.Arguments
	}
	return fmt.Sprintf("%s|%s|%d", content, finish, usage.CompletionTokens)
}

func streamed(t *testing.T, client *openai.Client, request openai.ChatCompletionRequest) (
	all string, chunks int, err error,
) {
	request.StreamOptions = &openai.StreamOptions{IncludeUsage: true}
	stream, err := client.CreateChatCompletionStream(t.Context(), request)
	if err != nil {
		return "", 0, err
	}
	defer stream.Close()
	var calls []openai.ToolCall
	for finish := openai.FinishReasonNull; ; chunks++ {
		chunk, err := stream.Recv()
		if err != nil {
			return all, chunks, err
		}
		if chunk.Usage != nil {
			return summary(all, calls, finish, *chunk.Usage), chunks, nil
		}
		delta := chunk.Choices[0].Delta
		all, calls, finish = all+delta.Content, append(calls, delta.ToolCalls...), chunk.Choices[0].FinishReason
	}
}

func TestAStreamAddsUpToTheWholeReply(t *testing.T) {
	const call = `<tool_call>{"name": "add", "arguments": {"a": 1}}</tool_call>`
	for _, c := range []struct {
		text, format, want string
		stops              []string
		tools              bool
		most, leastChunks  int
	}{
		{text: " Grüße, 世界 \n", want: " Grüße, 世界 \n|stop|12", leastChunks: 8},
		{text: "one two", most: 5, want: "one t|length|5"},
		{text: "a ENE b END c", stops: []string{"c", "END"}, want: "a ENE b |stop|11"},
		{text: "ends in EN", stops: []string{"END", ""}, want: "ends in EN|stop|10"},
		{text: "So:\n" + call + call, tools: true, want: `So:|add{"a": 1}|add{"a": 1}|tool_calls|126`},
		{text: call + " a < b", tools: true, want: `a < b|add{"a": 1}|tool_calls|67`},
		{text: call, want: call + "|stop|61", leastChunks: 50},
		{text: "x <tool_call>{oops", tools: true, want: "x <tool_call>{oops|stop|18"},
		{text: `{"name": "add", "parameters": {}}`, format: "llama3", tools: true, want: "|add{}|tool_calls|33"},
		{text: `{"plain": 1}`, format: "llama3", tools: true, want: `{"plain": 1}|stop|12`},
		{text: "Who are you?", want: "The run's.|stop|10"},
	} {
		client, _ := start(t, "", c.format)
		request := asking(c.text)
		if request.Stop, request.MaxCompletionTokens = c.stops, c.most; c.tools {
			request.Tools = []openai.Tool{{Type: "function", Function: &openai.FunctionDefinition{Name: "add"}}}
		}
		whole := testkit.Must(client.CreateChatCompletion(t.Context(), request))
		choice := whole.Choices[0]
		got := summary(choice.Message.Content, choice.Message.ToolCalls, choice.FinishReason, whole.Usage)
		if got != c.want {
			t.Errorf("whole: got %q, want %q", got, c.want)
		}
		if got, chunks, err := streamed(t, client, request); got != c.want || chunks < c.leastChunks || err != nil {
			t.Errorf("streamed: got %q in %d chunks (%v), want %q", got, chunks, err, c.want)
		}
	}
}

func TestAReplyThatBreaksOffIsAnError(t *testing.T) {
	client, _ := start(t, "", "")
	_, whole := client.CreateChatCompletion(t.Context(), asking("so far!"))
	_, _, inStream := streamed(t, client, asking("so far!"))
	for _, err := range []error{whole, inStream} {
		if api, ok := errors.AsType[*openai.APIError](err); !ok || api.Type != "server_error" {
			t.Errorf("got %v", err)
		}
	}
}

func TestErrorsAreShapedAsOpenAIs(t *testing.T) {
	_, open := start(t, "", "")
	client, locked := start(t, "secret", "")
	models := testkit.Must(client.ListModels(t.Context()))
	if testkit.Must(client.GetModel(t.Context(), models.Models[0].ID)).ID != "org/mine" {
		t.Errorf("got %v", models)
	}
	const chat, hello = "/v1/chat/completions", `{"messages": [{"role": "user", "content": "Hi"}]`
	for _, c := range []struct {
		url, body, header string
		status            int
		words             string
	}{
		{open + chat, hello + `, "stop": "i", "temperature": 0, "top_p": 0.9, "user": "me"}`, "", 200, `"content":"H"`},
		{open + chat,
			`{"messages": [{"role": "developer", "content": [{"type": "text", "text": "Mine."}]}, {"role": "user", ` +
				`"content": "Who are you?"}]}`, "", 200, "Mine."},
		{open + chat, `{`, "", 400, "not the JSON"},
		{open + chat, `{"messages": []}`, "", 400, `"param":"messages"`},
		{open + chat, hello + `, "temperature": 3}`, "", 400, `"param":"temperature"`},
		{open + chat, hello + `, "max_tokens": 0}`, "", 400, `"param":"max_tokens"`},
		{open + chat, hello + `, "n": 2}`, "", 400, `"param":"n"`},
		{open + chat, hello + `, "tool_choice": {"type": "function"}}`, "", 400, `"param":"tool_choice"`},
		{open + chat, hello + `, "model": "other"}`, "", 404, "model_not_found"},
		{open + chat, `{"messages": [{"role": "user", "content": [{"type": "image_url"}]}]}`, "", 400, "only text"},
		{open + chat, `{"stream": true, "messages": [{"role": "user", "content": "` + strings.Repeat("a", 301) + `"}]}`,
			"", 400, "context_length_exceeded"},
		{open + chat, `{"model": "` + strings.Repeat("a", 8<<20), "", 413, "8 MB"},
		{open + "/v1/embeddings", `{}`, "", 404, "chat/completions"},
		{open + chat, hello + "}", "Host: rebound.example", 403, "localhost"},
		{open + chat, hello + "}", "Origin: https://page.example", 403, "web page"},
		{locked + chat, hello + "}", "Authorization: Bearer guess", 401, "invalid_api_key"},
	} {
		payload := strings.NewReader(c.body)
		request := testkit.Must(http.NewRequestWithContext(t.Context(), http.MethodPost, c.url, payload))
		if name, value, _ := strings.Cut(c.header, ": "); name == "Host" {
			request.Host = value
		} else if name != "" {
			request.Header.Set(name, value)
		}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		body := testkit.Must(io.ReadAll(response.Body))
		var shaped openai.ErrorResponse
		_ = response.Body.Close()
		if json.Unmarshal(body, &shaped) != nil || (shaped.Error == nil) != (c.status == 200) ||
			response.StatusCode != c.status || !strings.Contains(string(body), c.words) {
			t.Errorf("%.100s gave %d %s", c.body, response.StatusCode, body)
		}
	}
}

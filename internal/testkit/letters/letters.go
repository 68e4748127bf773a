// Package letters is a scripted policy whose ids can be read.
package letters

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/rltool/rltool/grpo"
	"github.com/rltool/rltool/internal/testkit"
	"github.com/rltool/rltool/rollout"
	"github.com/rltool/rltool/rollout/server"
)

const endOfTurn = "\x01"

// A Policy has a token for each character. It ignores stop strings, as a server may.
type Policy struct {
	server.TokenPolicy
	mu sync.Mutex
	// drawn has each prompt with its reply.
	drawn []string
}

// New gives reply each prompt, written as "[role]text" for each message. A reply that ends in "..." is cut off.
func New(t testing.TB, reply func(prompt string) string) *Policy {
	l := &Policy{}
	scripted := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request struct {
			Messages       []struct{ Role, Content string }
			After          *int
			CutOff         bool `json:"after_cut_off"`
			Prompt, Tokens []rune
			Prefix         string
		}
		_ = json.NewDecoder(r.Body).Decode(&request)
		var answer any
		switch r.URL.Path {
		case "/tokenize":
			text := map[bool]string{true: endOfTurn}[request.CutOff]
			if request.After != nil {
				request.Messages = request.Messages[*request.After+1:]
			}
			for _, m := range request.Messages {
				text += fmt.Sprintf("[%s]%s%s", m.Role, m.Content, endOfTurn)
			}
			answer = map[string]any{"tokens": []rune(text + "[assistant]")}
		case "/detokenize":
			answer = map[string]any{"prompt": strings.TrimSuffix(string(request.Tokens), endOfTurn), "count": len([]rune(request.Prefix))}
		default:
			text, finish, ending := reply(strings.ReplaceAll(string(request.Prompt), endOfTurn, "")), "stop", endOfTurn
			if strings.HasSuffix(text, "...") {
				finish, ending = "length", ""
			}
			l.mu.Lock()
			l.drawn = append(l.drawn, string(request.Prompt)+"\x02"+text+ending)
			l.mu.Unlock()
			answer = map[string]any{"choices": []any{map[string]any{"text": text, "finish_reason": finish, "token_ids": []rune(text + ending)}}}
		}
		_ = json.NewEncoder(w).Encode(answer)
	}))
	client := testkit.Must(server.New(server.Config{URL: scripted.URL}))
	t.Cleanup(func() { client.Close(); scripted.Close() })
	l.TokenPolicy = server.TokenPolicy{Server: client, Renderer: client}
	return l
}

// Trained returns the stretches of an episode that are trained, sorted. It fails the test unless each reply
// that was drawn is trained once, from its start, and after the very prompt that it was drawn from.
func (l *Policy) Trained(t testing.TB, episode rollout.Episode) (stretches []string) {
	t.Helper()
	var batch grpo.Batch
	batch.Add(episode, 1)
	left := slices.Clone(l.drawn)
	for _, row := range batch.Rows {
		var text []rune
		for i, start := 0, 0; i < len(row.Tokens); i++ {
			if text = append(text, rune(row.Tokens[i])); !row.Trained[i] {
				start = i + 1
			} else if i+1 == len(row.Tokens) || !row.Trained[i+1] {
				at := slices.IndexFunc(left, func(d string) bool { return strings.HasPrefix(d, string(text[:start])+"\x02"+string(text[start:])) })
				if at < 0 {
					t.Fatalf("%q is trained after %q, where it was not drawn", string(text[start:]), string(text[:start]))
				}
				left, stretches = slices.Delete(left, at, at+1), append(stretches, strings.TrimSuffix(string(text[start:]), endOfTurn))
			}
		}
	}
	if len(left) > 0 {
		t.Errorf("drawn and not trained: %q", left)
	}
	return slices.Sorted(slices.Values(stretches))
}

// Package letters is a scripted policy with a token for each character, so that a test can read token ids as text.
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

const (
	endOfTurn = "\x01"
	// replyMark separates a prompt from its reply in Policy.drawn.
	replyMark = "\x02"
)

// A Policy has a token for each character. It ignores stop strings, as a server may.
type Policy struct {
	server.TokenPolicy
	mu sync.Mutex
	// drawn has each prompt with its reply.
	drawn []string
}

// A request has the fields of all the routes that the policy calls.
type request struct {
	Messages       []struct{ Role, Content string }
	After          *int
	CutOff         bool `json:"after_cut_off"`
	Prompt, Tokens []rune
	Prefix         string
}

// New gives reply each prompt, written as "[role]text" for each message. A reply that ends in "..." is cut off.
func New(t testing.TB, reply func(prompt string) string) *Policy {
	p := &Policy{}
	scripted := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var req request
		_ = json.NewDecoder(r.Body).Decode(&req)
		var answer map[string]any
		switch r.URL.Path {
		case "/tokenize":
			answer = tokenize(req)
		case "/detokenize":
			answer = detokenize(req)
		default:
			answer = p.complete(string(req.Prompt), reply)
		}
		_ = json.NewEncoder(w).Encode(answer)
	}))
	client := testkit.Must(server.New(server.Config{URL: scripted.URL}))
	t.Cleanup(func() {
		client.Close()
		scripted.Close()
	})
	p.TokenPolicy = server.TokenPolicy{Server: client, Renderer: client}
	return p
}

func tokenize(req request) map[string]any {
	var text string
	if req.CutOff {
		text = endOfTurn
	}
	if req.After != nil {
		req.Messages = req.Messages[*req.After+1:]
	}
	for _, m := range req.Messages {
		text += fmt.Sprintf("[%s]%s%s", m.Role, m.Content, endOfTurn)
	}
	return map[string]any{"tokens": []rune(text + "[assistant]")}
}

func detokenize(req request) map[string]any {
	return map[string]any{"prompt": strings.TrimSuffix(string(req.Tokens), endOfTurn), "count": len([]rune(req.Prefix))}
}

// complete draws a reply, and records it with its prompt.
func (p *Policy) complete(prompt string, reply func(prompt string) string) map[string]any {
	text := reply(strings.ReplaceAll(prompt, endOfTurn, ""))
	finish := "stop"
	tokens := text + endOfTurn
	if strings.HasSuffix(text, "...") {
		finish = "length"
		tokens = text
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.drawn = append(p.drawn, prompt+replyMark+tokens)
	choice := map[string]any{"text": text, "finish_reason": finish, "token_ids": []rune(tokens)}
	return map[string]any{"choices": []any{choice}}
}

// Trained returns the stretches of an episode that are trained, sorted. It fails the test unless each reply
// that was drawn is trained once, from its start, and after the very prompt that it was drawn from.
func (p *Policy) Trained(t testing.TB, episode rollout.Episode) (stretches []string) {
	t.Helper()
	var batch grpo.Batch
	batch.Add(episode, 1)
	untrained := slices.Clone(p.drawn)
	for _, row := range batch.Rows {
		for _, span := range trainedSpans(row) {
			i := slices.IndexFunc(untrained, func(drawn string) bool {
				return strings.HasPrefix(drawn, span.before+replyMark+span.text)
			})
			if i < 0 {
				t.Fatalf("%q is trained after %q, where it was not drawn", span.text, span.before)
			}
			untrained = slices.Delete(untrained, i, i+1)
			stretches = append(stretches, strings.TrimSuffix(span.text, endOfTurn))
		}
	}
	if len(untrained) > 0 {
		t.Errorf("drawn and not trained: %q", untrained)
	}
	return slices.Sorted(slices.Values(stretches))
}

// A span is an unbroken run of trained tokens, with all of its row that comes before it.
type span struct{ before, text string }

func trainedSpans(row grpo.Row) (spans []span) {
	var text []rune
	start := 0
	for i, token := range row.Tokens {
		text = append(text, rune(token))
		if !row.Trained[i] {
			start = i + 1
			continue
		}
		spanEnds := i+1 == len(row.Tokens) || !row.Trained[i+1]
		if spanEnds {
			spans = append(spans, span{before: string(text[:start]), text: string(text[start:])})
		}
	}
	return spans
}

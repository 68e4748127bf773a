// Package budget keeps each of an agent's requests within a number of tokens, by rewriting its history.
//
// It stands between the agent and the recording model. So each turn is recorded, and trained, after the prompt that the model really saw.
package budget

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/rltool/rltool/internal/tools/kit"
	"github.com/rltool/rltool/rollout"
)

// Wrap returns the agent within a budget.
func Wrap(a rollout.Agent, tokens int) rollout.Agent { return bounded{a, tokens} }

type bounded struct {
	rollout.Agent
	tokens int
}

func (a bounded) Solve(ctx context.Context, inner rollout.Model, prompt []rollout.Message) (rollout.Reply, error) {
	return a.Agent.Solve(ctx, &model{Model: inner, tokens: a.tokens, question: prompt[len(prompt)-1].Content}, prompt)
}

// A model is one episode's. It remembers its rewrites, so that a later request extends one, and shares its ids.
type model struct {
	rollout.Model
	tokens   int
	question string

	mu       sync.Mutex
	rewrites []rewrite
}

type rewrite struct {
	from []rollout.Message
	to   history
}

const (
	leastRoom   = 96
	mostSummary = 256
)

func (m *model) Chat(ctx context.Context, request rollout.Request) (rollout.Reply, error) {
	if request.Outside != nil {
		return m.Model.Chat(ctx, request)
	}
	original, h := slices.Clone(request.Messages), m.recall(request.Messages)
	if h.messages != nil {
		request.Messages = h.structured()
	} else {
		h = history{messages: original, task: taskIn(original, m.question)}
	}
	if offered := toolTokens(request.Tools); offered+tokens(request.Messages...) > m.tokens {
		h, err := m.compress(ctx, h, offered)
		if err != nil {
			return rollout.Reply{}, err
		}
		m.mu.Lock()
		m.rewrites = append(m.rewrites, rewrite{original, h})
		m.mu.Unlock()
		request.Messages = h.structured()
	}
	return m.Model.Chat(ctx, request)
}

// recall returns the latest rewrite that opens the messages, with the rest of them, or else nothing.
func (m *model) recall(messages []rollout.Message) history {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, r := range slices.Backward(m.rewrites) {
		if n := len(r.from); n <= len(messages) && reflect.DeepEqual(r.from, messages[:n]) {
			r.to.messages = slices.Concat(r.to.messages, messages[n:])
			return r.to
		}
	}
	return history{}
}

// compress fills three quarters of the room, so that the next turns fit without another rewrite.
func (m *model) compress(ctx context.Context, h history, offered int) (history, error) {
	fixed := func() int { return offered + tokens(h.with(nil).messages...) + estimate(summaryHeading) }
	var middle string
	if needed := fixed() + leastRoom; needed > m.tokens { // as when the agent has put its own work into the task
		whole := h.messages[h.task].Content
		var short string
		short, middle = withoutMiddle(whole, needed-m.tokens)
		if short == "" || strings.Contains(whole, m.question) && !strings.Contains(short, m.question) {
			return h, fmt.Errorf("%w: the question, system prompt and tools take about %d tokens; raise --context-budget to %d or more",
				rollout.ErrRefused, fixed(), needed)
		}
		h.messages = slices.Clone(h.messages)
		h.messages[h.task].Content = short
	}
	task, room := h.messages[h.task].Content, m.tokens-fixed()
	summaryTokens := min(room/4, mostSummary)
	kept, dropped := choose(h.gather(), h.task, task, room*3/4-summaryTokens)
	h = h.with(kept)
	var err error
	h.summary, err = m.summarise(ctx, task, h.summary, middle+dropped, summaryTokens)
	return h, err
}

const summaryPrompt = "%s\n%s\n\nThe task is: %s\n\nWrite down briefly the facts above that the task needs. Keep names and numbers."

// summarise folds text into the summary, in pieces whose requests are within the budget too.
func (m *model) summarise(ctx context.Context, task, summary, text string, length int) (_ string, err error) {
	task, _ = clip(task, m.tokens/4)
	summary, _ = clip(summary, length)
	for text != "" {
		var piece string
		piece, text = clip(text, m.tokens-tokens(rollout.Message{Content: summaryPrompt + task + summary}))
		if summary, err = kit.Ask(ctx, m.Model, fmt.Sprintf(summaryPrompt, summary, piece, task), length); err != nil {
			return "", err
		}
		summary, _ = clip(summary, length)
	}
	return summary, nil
}

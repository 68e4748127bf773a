// Package budget keeps each of an agent's requests within a number of tokens, by rewriting its history.
//
// It stands between the agent and the model that records turns. So each turn is recorded, and trained, with the
// prompt that the model really saw.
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

// Wrap returns the agent with each of its requests limited to the given number of tokens.
func Wrap(agent rollout.Agent, tokens int) rollout.Agent {
	return budgetedAgent{Agent: agent, budget: tokens}
}

type budgetedAgent struct {
	rollout.Agent
	budget int
}

func (a budgetedAgent) Solve(
	ctx context.Context, inner rollout.Model, prompt []rollout.Message,
) (rollout.Reply, error) {
	question := prompt[len(prompt)-1].Content
	return a.Agent.Solve(ctx, &model{Model: inner, budget: a.budget, question: question}, prompt)
}

// A model compresses the requests of one episode. It remembers its rewrites, so that a later request extends an
// earlier one and the two share their token ids.
type model struct {
	rollout.Model
	budget   int
	question string

	mu       sync.Mutex
	rewrites []rewrite
}

// A rewrite is the messages that the agent sent, and the compressed history that took their place.
type rewrite struct {
	from []rollout.Message
	to   history
}

const (
	// minFreeTokens is the least room that the system prompt, the tools and the task must leave.
	minFreeTokens    = 96
	maxSummaryTokens = 256
)

func (m *model) Chat(ctx context.Context, request rollout.Request) (rollout.Reply, error) {
	if request.Outside != nil {
		return m.Model.Chat(ctx, request)
	}
	original := slices.Clone(request.Messages)
	current := m.latestRewrite(request.Messages)
	if current.messages != nil {
		request.Messages = current.withSummary()
	} else {
		current = history{messages: original, task: findTask(original, m.question)}
	}

	toolCost := toolTokens(request.Tools)
	if toolCost+tokens(request.Messages...) > m.budget {
		compressed, err := m.compress(ctx, current, toolCost)
		if err != nil {
			return rollout.Reply{}, err
		}
		m.mu.Lock()
		m.rewrites = append(m.rewrites, rewrite{from: original, to: compressed})
		m.mu.Unlock()
		request.Messages = compressed.withSummary()
	}
	return m.Model.Chat(ctx, request)
}

// latestRewrite finds the latest rewrite of a prefix of the messages, and returns its history followed by the
// remaining messages. The history is empty if there is no such rewrite.
func (m *model) latestRewrite(messages []rollout.Message) history {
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

// compress keeps the most useful exchanges and summarises the rest. It fills only three quarters of the free room,
// so that the next turns fit without another rewrite.
func (m *model) compress(ctx context.Context, h history, toolCost int) (history, error) {
	// The task itself can be too long, as when the agent has put its own work into it.
	var cutFromTask string
	fixed := fixedTokens(h, toolCost)
	if needed := fixed + minFreeTokens; needed > m.budget {
		whole := h.messages[h.task].Content
		short, middle := cutMiddle(whole, needed-m.budget)
		losesQuestion := strings.Contains(whole, m.question) && !strings.Contains(short, m.question)
		if short == "" || losesQuestion {
			return h, fmt.Errorf("%w: the question, system prompt and tools take about %d tokens; "+
				"raise --context-budget to %d or more", rollout.ErrRefused, fixed, needed)
		}
		h.messages = slices.Clone(h.messages)
		h.messages[h.task].Content = short
		cutFromTask = middle
	}

	task := h.messages[h.task].Content
	room := m.budget - fixedTokens(h, toolCost)
	summaryTokens := min(room/4, maxSummaryTokens)
	kept, dropped := chooseExchanges(h.exchanges(), h.task, task, room*3/4-summaryTokens)
	h = h.keeping(kept)
	var err error
	h.summary, err = m.summarise(ctx, task, h.summary, cutFromTask+dropped, summaryTokens)
	return h, err
}

// fixedTokens counts what every request holds: the tools, the system prompt, the task and the summary's heading.
func fixedTokens(h history, toolCost int) int {
	return toolCost + tokens(h.keeping(nil).messages...) + estimateTokens(summaryHeading)
}

const summaryPrompt = "%s\n%s\n\nThe task is: %s\n\n" +
	"Write down briefly the facts above that the task needs. Keep names and numbers."

// summarise folds text into the summary. It goes piece by piece, so that its own requests are within the budget too.
func (m *model) summarise(ctx context.Context, task, summary, text string, maxTokens int) (string, error) {
	task, _ = clip(task, m.budget/4)
	summary, _ = clip(summary, maxTokens)
	for text != "" {
		room := m.budget - tokens(rollout.Message{Content: summaryPrompt + task + summary})
		piece, rest := clip(text, room)
		reply, err := kit.Ask(ctx, m.Model, fmt.Sprintf(summaryPrompt, summary, piece, task), maxTokens)
		if err != nil {
			return "", err
		}
		summary, _ = clip(reply, maxTokens)
		text = rest
	}
	return summary, nil
}

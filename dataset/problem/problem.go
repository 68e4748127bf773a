// Package problem holds the types that all others share: a problem, its messages and its columns.
// It stands apart from the readers in dataset, so that what only computes need not compile them.
package problem

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
)

// A Problem is a question and what is known about its answer.
type Problem struct {
	ID string `json:"id"`
	// Context is the conversation before the question, if any.
	Context  []Message `json:"context,omitempty"`
	Question string    `json:"question"`
	// Prefill is how the reply begins, where the data gives that.
	// The model goes on from there, and is not trained on it.
	Prefill string `json:"prefill,omitempty"`
	// Gold is the bare final answer, with a number in its plainest form: 2250, 2.5.
	Gold string `json:"gold"`
	// Accepted are other answers that are as right as the gold.
	Accepted []string `json:"accepted,omitempty"`
	// Solution is the worked answer, where the source has one.
	Solution string `json:"solution,omitempty"`
	// Work is all that follows the question, where that is more than one reply of text.
	// It includes tool calls and their results.
	Work []Message `json:"work,omitempty"`
	// Rejected is a reply that is worse than the solution, in a set of preference pairs.
	Rejected string `json:"rejected,omitempty"`
	// Tests judge the reply to a programming problem, which needs no gold.
	Tests *Tests `json:"tests,omitempty"`
	// Benchmark names the one whose rules grade the problem, if any, and Category is its part of that.
	Benchmark string `json:"benchmark,omitempty"`
	Category  string `json:"category,omitempty"`
	// Scene is what the agent's tools need to know of the problem, such as the documents that they read.
	Scene json.RawMessage `json:"scene,omitempty"`
	// Columns is the rest of the problem's row as it was read, the answer's column too.
	Columns Columns `json:"columns,omitempty"`
	// GoldColumns names those of them that the answer, the solution or a verdict on a reply was read from.
	GoldColumns []string `json:"-"`
	// Stem is nil unless the prompt is more than the row's plain question.
	Stem *Stem `json:"-"`
}

// Prompt returns the messages that put the problem to a model. A system prompt replaces the problem's own.
func (p Problem) Prompt(system string) []Message {
	messages := slices.Clone(p.Context)
	if system != "" {
		messages = slices.DeleteFunc(messages, func(m Message) bool { return m.Role == "system" })
		messages = slices.Insert(messages, 0, Message{Role: "system", Content: system})
	}
	return append(messages, Message{Role: "user", Content: p.Question})
}

// PrefilledPrompt is the prompt, and after it the prefill as a reply that is yet to be finished.
func (p Problem) PrefilledPrompt(system string) []Message {
	if p.Prefill == "" {
		return p.Prompt(system)
	}
	return append(p.Prompt(system), Message{Role: "assistant", Content: p.Prefill})
}

var calculatorNote = regexp.MustCompile(`<<[^<>=\n]*=[^<>\n]*>>`)

// Demonstration returns the messages after the question that a model should learn to write: the work, else
// the solution, else the gold. GSM8K's <<2*3=6>> notes are left out, as no calculator answers them.
// It is nil if they do not go on from the prefill, as a bare gold does not.
func (p Problem) Demonstration() []Message {
	replies := p.Work
	if text := cmp.Or(p.Solution, p.Gold); replies == nil && text != "" {
		replies = []Message{{Role: "assistant", Content: calculatorNote.ReplaceAllString(text, "")}}
	}
	if len(replies) == 0 || !strings.HasPrefix(replies[0].Content, strings.TrimSpace(p.Prefill)) {
		return nil
	}
	if p.Prefill != "" && p.Work == nil && p.Solution == "" {
		return nil
	}
	return replies
}

// Tools returns the JSON list of tools in the problem's "tools" column, or "".
func (p Problem) Tools() string {
	text, _ := p.Columns.Get("tools").(string)
	if list, isList := p.Columns.Get("tools").([]any); isList && len(list) > 0 {
		var written strings.Builder
		encoder := json.NewEncoder(&written)
		encoder.SetEscapeHTML(false)
		_ = encoder.Encode(list) // it was read from JSON
		return strings.TrimSpace(written.String())
	}
	if !strings.HasPrefix(strings.Join(strings.Fields(text), ""), "[{") {
		return ""
	}
	return text
}

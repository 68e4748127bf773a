// Package dataset reads problems, and writes them as SFT and RL sets.
package dataset

import (
	"strings"

	"github.com/rltool/rltool/internal/number"
)

// A Problem is a question and what is known about its answer.
type Problem struct {
	ID       string `json:"id"`
	Question string `json:"question"`
	// Gold is the bare final answer, with a number in its plainest form: 2250, 2.5.
	Gold string `json:"gold"`
	// Solution is the worked answer, where the source has one.
	Solution string `json:"solution,omitempty"`
}

// A Message is one line of a written prompt or conversation.
type Message struct {
	Role    string `json:"role" parquet:"role"`
	Content string `json:"content" parquet:"content"`
}

// Prompt returns the messages that put the problem to a model, under a system prompt if there is one.
func (p Problem) Prompt(system string) []Message {
	var messages []Message
	if system != "" {
		messages = append(messages, Message{"system", system})
	}
	return append(messages, Message{"user", p.Question})
}

// setAnswer takes a bare answer, or a worked one that ends in GSM8K's "#### 72".
func (p *Problem) setAnswer(answer string) {
	p.Gold = strings.TrimSpace(answer)
	if mark := strings.LastIndex(answer, "####"); mark >= 0 {
		p.Solution, p.Gold = p.Gold, strings.TrimSpace(answer[mark+len("####"):])
	}
	if value, ok := number.Parse(p.Gold, number.Point); ok {
		p.Gold = number.Format(value)
	}
}

package budget

import (
	"strings"

	"github.com/rltool/rltool/rollout"
)

// A chat server has no tokenizer to ask. English takes about four bytes a token, and numbers, code and Chinese nearer three.
const (
	bytesPerToken    = 3
	tokensPerMessage = 4
)

func estimate(text string) int { return (len(text) + bytesPerToken - 1) / bytesPerToken }

func tokens(messages ...rollout.Message) (total int) {
	for _, m := range messages {
		total += tokensPerMessage + estimate(m.Content)
		for _, call := range m.ToolCalls {
			total += tokensPerMessage + estimate(call.Name+call.Arguments)
		}
	}
	return total
}

func toolTokens(tools []rollout.ToolSpec) (total int) {
	for _, t := range tools {
		total += tokensPerMessage + estimate(t.Name+t.Description+string(t.Parameters))
	}
	return total
}

// clip divides a text after at most so many tokens, between two characters and if it can between two words.
func clip(text string, most int) (head, rest string) {
	if estimate(text) <= most {
		return text, ""
	}
	end := 0
	for at := range text {
		if at > most*bytesPerToken {
			break
		}
		end = at
	}
	if gap := strings.LastIndexAny(text[:end], " \n"); gap > end/2 {
		end = gap + 1
	}
	return text[:end], text[end:]
}

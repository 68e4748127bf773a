package budget

import (
	"strings"

	"github.com/rltool/rltool/rollout"
)

// Tokens are estimated, since a chat server has no tokenizer to ask. English takes about four bytes a token, and
// numbers, code and Chinese nearer three.
const (
	bytesPerToken    = 3
	tokensPerMessage = 4
)

func estimateTokens(text string) int { return (len(text) + bytesPerToken - 1) / bytesPerToken }

// tokens estimates how many tokens the messages take in a prompt.
func tokens(messages ...rollout.Message) (total int) {
	for _, m := range messages {
		total += tokensPerMessage + estimateTokens(m.Content)
		for _, call := range m.ToolCalls {
			total += tokensPerMessage + estimateTokens(call.Name+call.Arguments)
		}
	}
	return total
}

func toolTokens(tools []rollout.ToolSpec) (total int) {
	for _, t := range tools {
		total += tokensPerMessage + estimateTokens(t.Name+t.Description+string(t.Parameters))
	}
	return total
}

// clip splits a text after at most maxTokens tokens: between two words if it can, and never within a character.
func clip(text string, maxTokens int) (head, rest string) {
	if estimateTokens(text) <= maxTokens {
		return text, ""
	}
	end := 0
	for at := range text {
		if at > maxTokens*bytesPerToken {
			break
		}
		end = at
	}
	if gap := strings.LastIndexAny(text[:end], " \n"); gap > end/2 {
		end = gap + 1
	}
	return text[:end], text[end:]
}

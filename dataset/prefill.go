package dataset

import (
	"strings"
	"unicode"
)

// prefillIn returns the reply that ends a conversation, if it is only the start of one. TRL means that by a reply
// at the end of a prompt, and DeepSeek, Mistral and Qwen by a mark on the message.
func (l *layout) prefillIn(row Columns, name string, replies []Message) (prefill string, ok bool) {
	if !l.prefills || len(replies) != 1 || usesTools(replies[0]) {
		return "", false
	}
	list, _ := l.messagesAt(row, name).([]any)
	fields, _ := list[len(list)-1].(map[string]any)
	if fields["prefix"] != true && fields["partial"] != true {
		if plainName(name) != "prompt" {
			return "", false
		}
		if _, finished := finalAnswer(replies[0].Content); finished && l.gold == "" && l.solution == "" {
			return "", false
		}
	}
	if replies[0].Content == "" {
		return "", true
	}
	// The space at its end is part of what the model goes on from.
	written, _ := fieldOf(fields, "content", "value").(string)
	trimmed := strings.TrimRightFunc(written, unicode.IsSpace)
	return replies[0].Content + written[len(trimmed):], true
}

// prependPrefill returns the whole reply. The value is the completion as the row has it, with any space at its start.
func prependPrefill(prefill, completion string, value any) string {
	if strings.HasPrefix(completion, prefill) {
		return completion
	}
	if list, _ := value.([]any); len(list) > 0 {
		fields, _ := list[0].(map[string]any)
		value = fieldOf(fields, "content", "value")
	}
	written, _ := value.(string)
	trimmed := strings.TrimLeftFunc(written, unicode.IsSpace)
	leadingSpace := written[:len(written)-len(trimmed)]
	return prefill + leadingSpace + completion
}

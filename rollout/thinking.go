package rollout

import "strings"

// AfterThinking returns what follows a reasoning model's think block, or the whole of a reply that has none.
func AfterThinking(reply string) string {
	if end := strings.LastIndex(reply, "</think>"); end >= 0 {
		return reply[end+len("</think>"):]
	}
	return reply
}

package progress

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/rltool/rltool/internal/run"
)

// Transcript returns an episode's last conversation in brief, and what it is judged against.
// Each message begins a new line.
func Transcript(record run.Record) string {
	var transcript strings.Builder
	add := func(label, text string) {
		fmt.Fprintf(&transcript, "\n  %-10s %s", label, strings.ReplaceAll(abridged(text), "\n", "\n             "))
	}
	for _, message := range record.Messages(len(record.Turns) - 1) {
		for _, call := range message.ToolCalls {
			message.Content += fmt.Sprintf(" [calls %s %s]", call.Name, call.Arguments)
		}
		add(message.Role, message.Content)
	}
	if tests := record.Problem.Tests; tests != nil {
		add("tests", tests.Code)
	} else {
		add("gold", cmp.Or(record.Problem.Gold, "(none)"))
	}
	return transcript.String()
}

func abridged(text string) string {
	text = strings.TrimSpace(text)
	if runes := []rune(text); len(runes) > 800 {
		return string(runes[:400]) + " [...] " + string(runes[len(runes)-400:])
	}
	return text
}

package peer

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/rltool/rltool/internal/base/display"
)

var notInNames = regexp.MustCompile(`[^A-Za-z0-9]+`)

// Word turns a remote name into half of a tool's name, which chat APIs limit to 64 characters of ASCII.
func Word(name, otherwise string) string {
	word := strings.Trim(notInNames.ReplaceAllString(name, "_"), "_")
	return cmp.Or(strings.TrimRight(fmt.Sprintf("%.30s", word), "_"), otherwise)
}

// AgentWord is the agent's part of a tool's name.
func (p *Peer) AgentWord(own string) string {
	return strings.ToLower(Word(cmp.Or(p.Name, own), "agent"))
}

// Description makes remote text one line, short enough to stand in every prompt.
func Description(text string) string {
	return display.Plain(fmt.Sprintf("%.1000s", strings.Join(strings.Fields(text), " ")))
}

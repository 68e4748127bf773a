package ollama

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/rltool/rltool/rollout"
)

// The kinds of a conversation's parts. In a specimen, each part is its kind's mark.
const (
	system    = "system"
	user      = "user"
	text      = "text"
	name      = "name"
	arguments = "arguments"
	result    = "result"
	tool      = "tool"
	start     = "start"
	end       = "end"
)

func mark(kind string) string { return "@@" + kind + "@@" }

// parts finds the marks. Arguments and tools are JSON, which templates space as they like.
var parts = regexp.MustCompile(`\{\s*"@@(arguments)@@":\s*0\s*\}|\{\s*"type":\s*"function",[^@]*@@(tool)@@[^}]*\}\s*\}\s*\}|@@(\w+)@@`)

// A script has a letter for each message: s system, u user, a assistant, c a call, C two calls,
// b text and a call, r a tool's result. Each t offers a tool.
var (
	openings = []string{"u", "su", "ttu", "sttu"}
	bodies   = []string{"uau", "ttucrau", "ttucrcr", "ttubru", "ttuCrr"}
	checks   = []string{"uauau", "suau", "tucr", "stubrcrau"}
)

// Specimens returns the conversations from whose rendering a Modelfile is made, and checked.
func Specimens() (specimens []rollout.Request) {
	for _, script := range scripts() {
		specimens = append(specimens, specimen(script))
	}
	return specimens
}

func scripts() []string { return slices.Concat(openings, bodies, checks) }

func specimen(script string) (request rollout.Request) {
	call := rollout.ToolCall{ID: "call", Name: mark(name), Arguments: `{"` + mark(arguments) + `": 0}`}
	messages := map[rune]rollout.Message{
		's': {Role: rollout.RoleSystem, Content: mark(system)},
		'u': {Role: rollout.RoleUser, Content: mark(user)},
		'a': {Role: rollout.RoleAssistant, Content: mark(text)},
		'c': {Role: rollout.RoleAssistant, ToolCalls: []rollout.ToolCall{call}},
		'C': {Role: rollout.RoleAssistant, ToolCalls: []rollout.ToolCall{call, call}},
		'b': {Role: rollout.RoleAssistant, Content: mark(text), ToolCalls: []rollout.ToolCall{call}},
		'r': {Role: rollout.RoleTool, Content: mark(result), ToolCallID: call.ID},
	}
	for range strings.Count(script, "t") {
		request.Tools = append(request.Tools, rollout.ToolSpec{Name: mark(tool), Description: "A tool.", Parameters: json.RawMessage(`{"type": "object"}`)})
	}
	for _, letter := range strings.ReplaceAll(script, "t", "") {
		request.Messages = append(request.Messages, messages[letter])
	}
	return request
}

// A piece is a part of a rendered conversation, with the template's own text before it.
type piece struct{ before, kind string }

func pieces(rendered string) (found []piece) {
	from := 0
	for _, at := range parts.FindAllStringIndex(rendered, -1) {
		kind := strings.Join(parts.FindStringSubmatch(rendered[at[0]:at[1]])[1:], "")
		found, from = append(found, piece{rendered[from:at[0]], kind}), at[1]
	}
	return append(found, piece{rendered[from:], end})
}

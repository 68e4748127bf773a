package ollama

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/rltool/rltool/rollout"
)

// The kinds of a conversation's parts. In a specimen, the content of each part is the placeholder for its kind.
const (
	kindSystem    = "system"
	kindUser      = "user"
	kindText      = "text" // what the assistant says
	kindName      = "name" // of the tool in a call
	kindArguments = "arguments"
	kindResult    = "result"
	kindTool      = "tool" // the description of a tool that is offered
	kindStart     = "start"
	kindEnd       = "end"
)

func placeholder(kind string) string { return "@@" + kind + "@@" }

// partPattern finds a part in a rendered conversation, and captures its kind. For arguments and tools it takes in
// the JSON around the placeholder, which templates space as they like.
var partPattern = regexp.MustCompile(
	`\{\s*"@@(arguments)@@":\s*0\s*\}` +
		`|\{\s*"type":\s*"function",[^@]*@@(tool)@@[^}]*\}\s*\}\s*\}` +
		`|@@(\w+)@@`)

// A script has a letter for each message: s system, u user, a assistant, c a call, C two calls,
// b text and a call, r a tool's result. Each t offers a tool.
var (
	// openingScripts show how a conversation begins: plainly, with a system prompt, with tools, and with both.
	openingScripts = []string{"u", "su", "ttu", "sttu"}
	// bodyScripts show what comes between one kind of part and the next.
	bodyScripts = []string{"uau", "ttucrau", "ttucrcr", "ttubru", "ttuCrr"}
	// checkScripts are held out, to test the template that the others give.
	checkScripts = []string{"uauau", "suau", "tucr", "stubrcrau"}
)

// Specimens returns the conversations from whose rendering a Modelfile is made, and checked.
func Specimens() (specimens []rollout.Request) {
	for _, script := range scripts() {
		specimens = append(specimens, specimen(script))
	}
	return specimens
}

func scripts() []string { return slices.Concat(openingScripts, bodyScripts, checkScripts) }

func specimen(script string) (request rollout.Request) {
	call := rollout.ToolCall{
		ID:        "call",
		Name:      placeholder(kindName),
		Arguments: `{"` + placeholder(kindArguments) + `": 0}`,
	}
	messages := map[rune]rollout.Message{
		's': {Role: rollout.RoleSystem, Content: placeholder(kindSystem)},
		'u': {Role: rollout.RoleUser, Content: placeholder(kindUser)},
		'a': {Role: rollout.RoleAssistant, Content: placeholder(kindText)},
		'c': {Role: rollout.RoleAssistant, ToolCalls: []rollout.ToolCall{call}},
		'C': {Role: rollout.RoleAssistant, ToolCalls: []rollout.ToolCall{call, call}},
		'b': {Role: rollout.RoleAssistant, Content: placeholder(kindText), ToolCalls: []rollout.ToolCall{call}},
		'r': {Role: rollout.RoleTool, Content: placeholder(kindResult), ToolCallID: call.ID},
	}
	for range strings.Count(script, "t") {
		request.Tools = append(request.Tools, rollout.ToolSpec{
			Name:        placeholder(kindTool),
			Description: "A tool.",
			Parameters:  json.RawMessage(`{"type": "object"}`),
		})
	}
	for _, letter := range strings.ReplaceAll(script, "t", "") {
		request.Messages = append(request.Messages, messages[letter])
	}
	return request
}

// A piece is a part of a rendered conversation, with the template's own text before it.
type piece struct{ before, kind string }

// splitPieces cuts a rendered conversation at its parts. The last piece has the text after them all.
func splitPieces(rendered string) (pieces []piece) {
	previousEnd := 0
	for _, span := range partPattern.FindAllStringIndex(rendered, -1) {
		start, end := span[0], span[1]
		captures := partPattern.FindStringSubmatch(rendered[start:end])[1:]
		kind := strings.Join(captures, "") // all but one are empty
		pieces = append(pieces, piece{before: rendered[previousEnd:start], kind: kind})
		previousEnd = end
	}
	return append(pieces, piece{before: rendered[previousEnd:], kind: kindEnd})
}

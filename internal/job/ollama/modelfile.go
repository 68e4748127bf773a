// Package ollama writes Modelfiles. Ollama reads Go templates, and models come with Jinja ones. So the model
// renders some specimen conversations, and the text that it puts between their parts becomes the Go template.
package ollama

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"text/template"

	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/rollout"
	"github.com/rltool/rltool/rollout/wire"
)

// A Model is what its Modelfile needs to know.
type Model struct {
	File, System string
	Stops        []string
	// BareCalls is true if a tool call is JSON with no <tool_call> tag.
	BareCalls bool
	// Rendered has the text of each of the [Specimens], or "" where the chat template refuses it.
	Rendered []string
}

var closesQuote = regexp.MustCompile(`"""\s*\n`)

// CheckSystem refuses a system prompt that would end its own quotation.
func CheckSystem(prompt string) error {
	if closesQuote.MatchString(prompt) {
		return usage.Errorf(`a line of the run's system prompt ends in """, ` +
			`which a Modelfile cannot hold; use --format gguf`)
	}
	return nil
}

// Modelfile returns the file's text. It fails unless the Go template gives the same prompts as the model's own.
func Modelfile(m Model) (string, error) {
	source := m.template()
	if err := m.check(source); err != nil {
		return "", fmt.Errorf("the model's chat template has no equal for Ollama: %w; use --format gguf", err)
	}
	var file strings.Builder
	fmt.Fprintf(&file, "FROM ./%s\n\n", m.File)
	file.WriteString("# The run was scored greedily, and a penalty on repeats spoils arithmetic.\n")
	file.WriteString("PARAMETER temperature 0\nPARAMETER repeat_penalty 1\n")
	for _, stop := range m.Stops {
		fmt.Fprintf(&file, "PARAMETER stop \"%s\"\n", stop)
	}
	if m.System != "" {
		fmt.Fprintf(&file, "\nSYSTEM \"\"\"%s\"\"\"\n", m.System)
	}
	fmt.Fprintf(&file, "\nTEMPLATE \"\"\"%s\"\"\"\n", source)
	return file.String(), nil
}

// layout is the Go template, with a verb wherever the model's own text goes. $last is the kind of the last part.
const layout = `{{- /* Ollama looks for a call's opening tag here. */}}
{{- if false }}{{ if .ToolCalls }}%s{{ end }}{{ end }}
{{- if and .System .Tools }}%s
{{- else if .Tools }}%s
{{- else if .System }}%s
{{- else }}%s
{{- end }}
{{- $last := "start" }}
{{- range .Messages }}
{{- if eq .Role "user" }}%s
  {{- .Content }}{{ $last = "user" }}
{{- else if eq .Role "tool" }}%s
  {{- .Content }}{{ $last = "result" }}
{{- else if and (eq .Role "assistant") .Content%s }}%s
  {{- .Content }}{{ $last = "text" }}
{{- end }}
{{- range .ToolCalls }}%s
  {{- .Function.Name }}{{ %q }}{{ .Function.Arguments }}{{ $last = "arguments" }}
{{- end }}
{{- end }}%s`

// template fills in the layout from the rendered specimens.
func (m Model) template() string {
	between := findSeparators(m.Rendered[:len(openingScripts)+len(bodyScripts)])
	callTag := "<tool_call>"
	if m.BareCalls {
		callTag = `{"name": `
	}
	var unlessCalls string
	if _, keepsText := between[kindName][kindText]; !keepsText { // Llama 3's template drops the text beside a call
		unlessCalls = " (not .ToolCalls)"
	}
	return fmt.Sprintf(layout,
		callTag,
		openingActions(m.Rendered[3]), // with a system prompt and tools
		openingActions(m.Rendered[2]), // with tools
		openingActions(m.Rendered[1]), // with a system prompt
		openingActions(m.Rendered[0]), // with neither
		between.actionsBefore(kindUser),
		between.actionsBefore(kindResult),
		unlessCalls,
		between.actionsBefore(kindText),
		between.actionsBefore(kindName),
		between[kindArguments][kindName],
		between.actionsBefore(kindEnd),
	)
}

// separators[kind][previous] is the text that the chat template puts before a part, after a part of the previous kind.
type separators map[string]map[string]string

// findSeparators keeps the first text that it sees between each pair of kinds.
func findSeparators(conversations []string) separators {
	between := separators{}
	for _, rendered := range conversations {
		previous := kindStart
		for _, p := range splitPieces(rendered) {
			if between[p.kind] == nil {
				between[p.kind] = map[string]string{}
			}
			_, known := between[p.kind][previous]
			inOpening := previous == kindStart || previous == kindSystem || previous == kindTool
			if !known && !inOpening {
				between[p.kind][previous] = p.before
			}
			previous = p.kind
		}
	}
	return between
}

// actionsBefore returns the template actions that write the right separator before a part of this kind.
func (s separators) actionsBefore(kind string) (actions string) {
	for _, previous := range slices.Sorted(maps.Keys(s[kind])) {
		actions += fmt.Sprintf("\n  {{- if eq $last %q }}{{ %q }}{{ end }}", previous, s[kind][previous])
	}
	return actions
}

// openingActions returns the template actions for all that comes before the first question.
func openingActions(rendered string) (actions string) {
	const eachTool = "{{ range $i, $tool := .Tools }}{{ if $i }}{{ %q }}{{ end }}{{ json $tool }}{{ end }}"
	pieces := splitPieces(rendered)
	for i, p := range pieces {
		// The text before the second tool is what goes between any two.
		if i > 0 && p.kind == kindTool && pieces[i-1].kind == kindTool {
			actions += fmt.Sprintf(eachTool, p.before)
			continue
		}
		actions += fmt.Sprintf("\n  {{- %q }}", p.before)
		if p.kind == kindSystem {
			actions += "{{ .System }}"
		} else if p.kind != kindTool {
			break
		}
	}
	return actions
}

// check runs the template on the held-out specimens, as Ollama would. Ollama's JSON has no spaces, so only the text
// around the parts must match the model's own.
func (m Model) check(source string) error {
	parsed, err := template.New("").Funcs(template.FuncMap{"json": toJSON}).Parse(source)
	if err != nil {
		return err
	}
	for i := len(m.Rendered) - len(checkScripts); i < len(m.Rendered); i++ {
		request := specimen(scripts()[i])
		values := map[string]any{
			"System":   "",
			"Messages": wire.Messages(request.Messages),
			"Tools":    wire.Tools(request.Tools),
		}
		if request.Messages[0].Role == rollout.RoleSystem {
			values["System"] = placeholder(kindSystem)
		}
		var got strings.Builder
		if err := parsed.Execute(&got, values); err != nil {
			return err
		}
		if !slices.Equal(splitPieces(got.String()), splitPieces(m.Rendered[i])) {
			return fmt.Errorf("it would give %q for %q", &got, m.Rendered[i])
		}
	}
	return nil
}

// toJSON is the json function of Ollama's templates.
func toJSON(value any) (string, error) {
	text, err := json.Marshal(value)
	return string(text), err
}

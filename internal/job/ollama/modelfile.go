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
		return usage.Errorf(`a line of the run's system prompt ends in """, which a Modelfile cannot hold; use --format gguf`)
	}
	return nil
}

// Modelfile returns the file's text, once its template has given the model's own prompts.
func Modelfile(m Model) (string, error) {
	source := m.template()
	if err := m.check(source); err != nil {
		return "", fmt.Errorf("the model's chat template has no equal for Ollama: %w; use --format gguf", err)
	}
	var file strings.Builder
	fmt.Fprintf(&file, "FROM ./%s\n\n# The run was scored greedily, and a penalty on repeats spoils arithmetic.\nPARAMETER temperature 0\nPARAMETER repeat_penalty 1\n", m.File)
	for _, stop := range m.Stops {
		fmt.Fprintf(&file, "PARAMETER stop \"%s\"\n", stop)
	}
	if m.System != "" {
		fmt.Fprintf(&file, "\nSYSTEM \"\"\"%s\"\"\"\n", m.System)
	}
	fmt.Fprintf(&file, "\nTEMPLATE \"\"\"%s\"\"\"\n", source)
	return file.String(), nil
}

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

func (m Model) template() string {
	between := map[string]map[string]string{} // by the kinds after and before
	for _, rendered := range m.Rendered[:len(openings)+len(bodies)] {
		last := start
		for _, p := range pieces(rendered) {
			if between[p.kind] == nil {
				between[p.kind] = map[string]string{}
			}
			if _, known := between[p.kind][last]; !known && last != start && last != system && last != tool {
				between[p.kind][last] = p.before
			}
			last = p.kind
		}
	}
	before := func(kind string) (actions string) {
		for _, last := range slices.Sorted(maps.Keys(between[kind])) {
			actions += fmt.Sprintf("\n  {{- if eq $last %q }}{{ %q }}{{ end }}", last, between[kind][last])
		}
		return actions
	}
	tag := "<tool_call>"
	if m.BareCalls {
		tag = `{"name": `
	}
	var unlessCalls string
	if _, kept := between[name][text]; !kept { // Llama 3's template drops the text beside a call
		unlessCalls = " (not .ToolCalls)"
	}
	return fmt.Sprintf(layout, tag, opening(m.Rendered[3]), opening(m.Rendered[2]), opening(m.Rendered[1]), opening(m.Rendered[0]),
		before(user), before(result), unlessCalls, before(text), before(name), between[arguments][name], before(end))
}

// opening returns the actions for all that comes before the first question.
func opening(rendered string) (actions string) {
	all := pieces(rendered)
	for i, p := range all {
		if i > 0 && p.kind == tool && all[i-1].kind == tool {
			actions += fmt.Sprintf("{{ range $i, $tool := .Tools }}{{ if $i }}{{ %q }}{{ end }}{{ json $tool }}{{ end }}", p.before)
			continue
		}
		if actions += fmt.Sprintf("\n  {{- %q }}", p.before); p.kind == system {
			actions += "{{ .System }}"
		} else if p.kind != tool {
			break
		}
	}
	return actions
}

// check runs the template on what Ollama would give it. Ollama's JSON has no spaces, so only the text around the parts must match.
func (m Model) check(source string) error {
	parsed, err := template.New("").Funcs(template.FuncMap{"json": func(value any) (string, error) {
		text, err := json.Marshal(value)
		return string(text), err
	}}).Parse(source)
	if err != nil {
		return err
	}
	for i := len(m.Rendered) - len(checks); i < len(m.Rendered); i++ {
		request := specimen(scripts()[i])
		values := map[string]any{"System": "", "Messages": wire.Messages(request.Messages), "Tools": wire.Tools(request.Tools)}
		if request.Messages[0].Role == system {
			values["System"] = mark(system)
		}
		var got strings.Builder
		if err := parsed.Execute(&got, values); err != nil {
			return err
		}
		if !slices.Equal(pieces(got.String()), pieces(m.Rendered[i])) {
			return fmt.Errorf("it would give %q for %q", &got, m.Rendered[i])
		}
	}
	return nil
}

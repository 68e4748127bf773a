package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/rltool/rltool/rollout"
)

var reactPrompts = prompts{
	"system": `You can use these tools:
{tools}

To use one, write:
Thought: what to do next
Action: the tool's name
Action Input: its arguments, as JSON

You are then given an Observation. When you know the answer, write:
Thought: why
Final Answer: the answer`,
	"observation": "Observation: {result}",
	"repeated":    "You have done this before, and got: {result}\nDo something else, or give the Final Answer.",
	"reminder":    `Write "Action:" and "Action Input:", or "Final Answer:".`,
}

// react alternates thoughts, actions and observations in plain text (Yao et al., 2022).
type react struct {
	toolUser
	prompts prompts
}

func newReact(b builder, s Spec) (rollout.Agent, error) {
	_, err := newToolUser(b, s)
	return react{toolUser(b.Options), s.Prompts}, err
}

func (a react) Solve(ctx context.Context, model rollout.Model, prompt []rollout.Message) (rollout.Reply, error) {
	a.toolUser = a.inWorld(ctx)
	request := a.Shape(rollout.Request{Messages: prompt})
	request.Stop = []string{"\nObservation", "Observation:"}
	request.End = func(text string) int { return a.read(text).end }
	if rollout.WorldOf(ctx) != nil {
		return a.solveInWorld(ctx, model, request)
	}
	results := map[string]string{} // of the actions so far
	reminded := false
	for turn := 1; ; turn++ {
		reply, err := model.Chat(ctx, request)
		if err != nil || reply.CutOff {
			return reply, err
		}
		next := a.prompts["reminder"]
		switch m := a.read(reply.Content); {
		case m.final:
			return rollout.Reply{Message: assistant("Final Answer: " + m.answer)}, nil
		case m.call == nil && (reminded || turn == a.MaxTurns):
			return reply, nil
		case m.call == nil:
			reminded = true
		case turn == a.MaxTurns:
			reply.ToolCalls = []rollout.ToolCall{*m.call}
			return reply, nil
		default:
			result, err := a.act(ctx, *m.call, results)
			if err != nil {
				return reply, err
			}
			next = a.prompts.fill("observation", "result", result)
		}
		request.Messages = append(request.Messages, reply.Message, user(next))
	}
}

// act returns an action's result. An action that was run before is not run again: the model is told so instead.
func (a react) act(ctx context.Context, call rollout.ToolCall, results map[string]string) (string, error) {
	key := call.Name + " " + strings.Join(strings.Fields(call.Arguments), "")
	if earlier, repeated := results[key]; repeated {
		return a.prompts.fill("repeated", "result", earlier), nil
	}
	result, _, err := a.callAndNote(ctx, call)
	results[key] = result
	return result, err
}

// callAndNote runs an action, and adds it to the episode's notes, since no turn holds it as a call.
func (a react) callAndNote(ctx context.Context, call rollout.ToolCall) (text string, done bool, err error) {
	result, done, err := a.result(ctx, call)
	rollout.Note(ctx, func(n *rollout.Notes) {
		n.Actions = append(n.Actions, rollout.Action{ToolCall: call, Result: result.Content, Failed: result.ToolFailed})
	})
	return result.Content, done, err
}

// A move is the first action or answer in a reply. It may be neither.
type move struct {
	call   *rollout.ToolCall
	final  bool
	answer string
	// end is the byte offset at which the reply should stop.
	end int
}

var (
	finalAnswer = regexp.MustCompile(`(?i)\bFinal Answer\**:\**`)
	// bracketed matches the paper's form, "Action: name[input]". Its groups are the label, the name and the input.
	bracketed = regexp.MustCompile(`(?im)(^[ \t]*|\bAction ?\d*\**:\**[ \t]*)([\w.-]+)\[(.*)\]`)
	// action matches "Action: name". Its groups are the name, and the "Action Input:" label or else the line's end.
	action = regexp.MustCompile("(?:(?im:^[ \t*]*action)|\\bAction)(?i) ?\\d*\\**:[ \t*`]*([\\w.-]*)[^\n]*?" +
		"(\\s*\\**Action ?\\d* Input ?\\d*\\**:\\**\\s*(?:```(?:json)?\\s*)?|\n|$)")
)

// read returns the move that comes first in a reply, in whichever form it is written.
func (a react) read(whole string) move {
	text := rollout.AfterThinking(whole)
	first := move{end: len(text)}
	start := len(text) // where the first move begins
	if at := finalAnswer.FindStringIndex(text); at != nil {
		first = move{final: true, answer: strings.TrimSpace(text[at[1]:]), end: len(text)}
		start = at[0]
	}
	if at := action.FindStringSubmatchIndex(text); at != nil && at[0] < start && !isNoAction(text[at[2]:at[3]]) {
		name := text[at[2]:at[3]]
		inputLabel := text[at[4]:at[5]]
		input, end := "", at[4]
		if strings.TrimSpace(inputLabel) != "" {
			input = leadingInput(text[at[1]:])
			end = at[1] + len(input)
		}
		first = move{call: a.call(name, input), end: end}
		start = at[0]
	}
	if earlier, found := a.readBracketed(text, start); found {
		first = earlier
	}
	first.end += len(whole) - len(text)
	return first
}

// readBracketed returns the first move of the form name[input] that begins no later than the given offset.
func (a react) readBracketed(text string, latest int) (move, bool) {
	for _, at := range bracketed.FindAllStringSubmatchIndex(text, -1) {
		if at[0] > latest {
			break
		}
		label := text[at[2]:at[3]]
		name := text[at[4]:at[5]]
		input := text[at[6]:at[7]]
		if strings.EqualFold(name, "finish") {
			return move{final: true, answer: input, end: at[1]}, true
		}
		// With neither a tool's name nor a label, it is ordinary text such as x[0].
		if _, err := findTool(a.Tools, name); err == nil || strings.TrimSpace(label) != "" {
			return move{call: a.call(name, input), end: at[1]}, true
		}
	}
	return move{}, false
}

// Models write "Action: None" or "Action: Final Answer" on their way to an answer.
func isNoAction(name string) bool {
	return strings.EqualFold(name, "none") || strings.EqualFold(name, "final")
}

// leadingInput returns the JSON object that opens a text, or else its first line.
func leadingInput(text string) string {
	if decoder := json.NewDecoder(strings.NewReader(text)); decoder.Decode(new(map[string]any)) == nil {
		return text[:decoder.InputOffset()]
	}
	line, _, _ := strings.Cut(text, "\n")
	return line
}

// call makes a tool call of an action. A wrong name or input gives a call that is marked as malformed.
func (a react) call(name, input string) *rollout.ToolCall {
	if name == "" && len(a.Tools) == 1 { // a small model often names none
		name = a.Tools[0].Spec().Name
	}
	call := &rollout.ToolCall{Name: name, Arguments: strings.TrimSpace(input)}
	tool, err := findTool(a.Tools, name)
	if err != nil {
		call.Malformed = err.Error()
		return call
	}
	call.Name = tool.Spec().Name
	if arguments, err := argumentsFor(tool.Spec(), call.Arguments); err != nil {
		call.Malformed = err.Error()
	} else {
		call.Arguments = arguments
	}
	return call
}

// argumentsFor turns an action's input into JSON arguments. The input is a JSON object, or else the bare value of
// the tool's only argument.
func argumentsFor(spec rollout.ToolSpec, input string) (string, error) {
	var schema struct {
		Properties map[string]struct{ Type any }
		Required   []string
	}
	_ = json.Unmarshal(spec.Parameters, &schema) // a schema of another shape allows no bare value
	for name := range schema.Properties {
		if len(schema.Properties) == 1 {
			schema.Required = []string{name}
		}
	}
	switch {
	case input == "":
		return "{}", nil
	case input[0] == '{' && json.Valid([]byte(input)):
		return input, nil
	case input[0] == '{' || len(schema.Required) != 1:
		return "", errors.New("the input must be a JSON object")
	}
	name := schema.Required[0]
	wantsString := schema.Properties[name].Type == "string"
	var value any = input
	if json.Valid([]byte(input)) && (input[0] == '"' || !wantsString) {
		value = json.RawMessage(input)
	}
	text, err := json.Marshal(map[string]any{name: value})
	return string(text), err
}

var markedAnswer = regexp.MustCompile(`(?s)^(.*?)\s*####\s*(.*)$`)

// Shape also rewrites a prompt's earlier replies, which may be examples with native calls.
func (a react) Shape(conversation rollout.Request) rollout.Request {
	specs := specsOf(a.Tools)
	if a.InWorld && conversation.Tools != nil { // a worked episode, which brings its world's tools too
		specs = conversation.Tools
	}
	var offered []string
	for _, spec := range specs {
		line := fmt.Sprintf("%s: %s Arguments: %s", spec.Name, spec.Description, argumentSchemas(spec))
		offered = append(offered, line)
	}
	var messages []rollout.Message
	for _, m := range conversation.Messages {
		switch {
		case m.Role == rollout.RoleTool:
			m = user(a.prompts.fill("observation", "result", m.Content))
		case len(m.ToolCalls) > 0:
			text := "Thought: " + m.Content
			for _, call := range m.ToolCalls {
				text += "\nAction: " + call.Name + "\nAction Input: " + call.Arguments
			}
			m = assistant(text)
		case m.Role == rollout.RoleAssistant && !finalAnswer.MatchString(m.Content):
			m.Content = markedAnswer.ReplaceAllString(m.Content, "Thought: $1\nFinal Answer: $2")
		}
		messages = append(messages, m)
	}
	system := a.prompts.fill("system", "tools", strings.Join(offered, "\n"))
	return rollout.Request{Messages: withSystem(messages, system)}
}

func argumentSchemas(spec rollout.ToolSpec) json.RawMessage {
	schema := struct{ Properties json.RawMessage }{json.RawMessage("{}")}
	_ = json.Unmarshal(spec.Parameters, &schema) // a tool may have none
	return schema.Properties
}

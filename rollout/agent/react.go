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
	request := a.Shape(rollout.Request{Messages: prompt})
	request.Stop = []string{"\nObservation", "Observation:"}
	request.End = func(text string) int { return a.read(text).end }
	results, reminded := map[string]string{}, false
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

// act does not run an action twice.
func (a react) act(ctx context.Context, call rollout.ToolCall, results map[string]string) (string, error) {
	key := call.Name + " " + strings.Join(strings.Fields(call.Arguments), "")
	if earlier, repeated := results[key]; repeated {
		return a.prompts.fill("repeated", "result", earlier), nil
	}
	result, err := a.result(ctx, call)
	rollout.Note(ctx, func(n *rollout.Notes) {
		n.Actions = append(n.Actions, rollout.Action{ToolCall: call, Result: result.Content, Failed: result.ToolFailed})
	})
	results[key] = result.Content
	return result.Content, err
}

// A move is the first action or answer in a reply, and end is where the reply should stop.
type move struct {
	call   *rollout.ToolCall
	final  bool
	answer string
	end    int
}

var (
	finalAnswer = regexp.MustCompile(`(?i)\bFinal Answer\**:\**`)
	bracketed   = regexp.MustCompile(`(?im)(^[ \t]*|\bAction ?\d*\**:\**[ \t]*)([\w.-]+)\[(.*)\]`)
	action      = regexp.MustCompile("(?:(?im:^[ \t*]*action)|\\bAction)(?i) ?\\d*\\**:[ \t*`]*([\\w.-]*)[^\n]*?(\\s*\\**Action ?\\d* Input ?\\d*\\**:\\**\\s*(?:```(?:json)?\\s*)?|\n|$)")
)

func (a react) read(whole string) move {
	text := afterThinking(whole)
	first, start := move{end: len(text)}, len(text)
	if at := finalAnswer.FindStringIndex(text); at != nil {
		first, start = move{final: true, answer: strings.TrimSpace(text[at[1]:]), end: len(text)}, at[0]
	}
	if at := action.FindStringSubmatchIndex(text); at != nil && at[0] < start && !isNoAction(text[at[2]:at[3]]) {
		input, end := "", at[4]
		if strings.TrimSpace(text[at[4]:at[5]]) != "" {
			input = inputAt(text[at[1]:])
			end = at[1] + len(input)
		}
		first, start = move{call: a.call(text[at[2]:at[3]], input), end: end}, at[0]
	}
	for _, at := range bracketed.FindAllStringSubmatchIndex(text, -1) {
		name, input := text[at[4]:at[5]], text[at[6]:at[7]]
		if _, unknown := find(a.Tools, name); at[0] > start {
			break
		} else if strings.EqualFold(name, "finish") {
			first = move{final: true, answer: input, end: at[1]}
			break
		} else if unknown == nil || strings.TrimSpace(text[at[2]:at[3]]) != "" { // or else it is only x[0]
			first = move{call: a.call(name, input), end: at[1]}
			break
		}
	}
	first.end += len(whole) - len(text)
	return first
}

// Models write "Action: None" or "Action: Final Answer" on their way to an answer.
func isNoAction(name string) bool {
	return strings.EqualFold(name, "none") || strings.EqualFold(name, "final")
}

// inputAt returns the JSON object that opens a text, or else its first line.
func inputAt(text string) string {
	if decoder := json.NewDecoder(strings.NewReader(text)); decoder.Decode(new(map[string]any)) == nil {
		return text[:decoder.InputOffset()]
	}
	line, _, _ := strings.Cut(text, "\n")
	return line
}

// call takes a JSON object, or else the value of a tool's one argument.
func (a react) call(name, input string) *rollout.ToolCall {
	if name == "" && len(a.Tools) == 1 { // a small model often names none
		name = a.Tools[0].Spec().Name
	}
	call := &rollout.ToolCall{Name: name, Arguments: strings.TrimSpace(input)}
	tool, unknown := find(a.Tools, name)
	if unknown != nil {
		call.Malformed = unknown.Error()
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

func argumentsFor(spec rollout.ToolSpec, input string) (string, error) {
	var schema struct {
		Properties map[string]struct{ Type any }
		Required   []string
	}
	_ = json.Unmarshal(spec.Parameters, &schema) // any other schema has no one argument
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
	var value any = input
	if name := schema.Required[0]; json.Valid([]byte(input)) && (input[0] == '"' || schema.Properties[name].Type != "string") {
		value = json.RawMessage(input)
	}
	text, err := json.Marshal(map[string]any{schema.Required[0]: value})
	return string(text), err
}

var markedAnswer = regexp.MustCompile(`(?s)^(.*?)\s*####\s*(.*)$`)

// Shape also rewrites a prompt's earlier replies, which may be examples with native calls.
func (a react) Shape(conversation rollout.Request) rollout.Request {
	var offered []string
	for _, tool := range a.Tools {
		offered = append(offered, fmt.Sprintf("%s: %s Arguments: %s", tool.Spec().Name, tool.Spec().Description, argumentsOf(tool.Spec())))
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
	return rollout.Request{Messages: withSystem(messages, a.prompts.fill("system", "tools", strings.Join(offered, "\n")))}
}

func argumentsOf(spec rollout.ToolSpec) json.RawMessage {
	schema := struct{ Properties json.RawMessage }{json.RawMessage("{}")}
	_ = json.Unmarshal(spec.Parameters, &schema) // a tool may have none
	return schema.Properties
}

// Package bfcl is the single-turn Python categories of the Berkeley Function-Calling Leaderboard, with its AST checker.
package bfcl

import (
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/benchmark"
	"github.com/rltool/rltool/reward"
	"github.com/rltool/rltool/rollout"
)

var (
	// Native offers each entry's functions as tools.
	Native = benchmark.Benchmark{
		Argument: "DIR",
		Wrap:     func(a rollout.Agent) rollout.Agent { return offeringAgent{a} },
		Open:     func(dir string) (*dataset.Source, error) { return open(dir, native) },
		Grade:    func(p dataset.Problem, e rollout.Episode) reward.Verdict { return grade(p, e, native) },
	}
	// Prompted lists them in the question, and reads the calls as Python.
	Prompted = benchmark.Benchmark{
		Argument: "DIR",
		Open:     func(dir string) (*dataset.Source, error) { return open(dir, prompted) },
		Grade:    func(p dataset.Problem, e rollout.Episode) reward.Verdict { return grade(p, e, prompted) },
	}
)

// A mode is how functions are offered and called.
type mode bool

const (
	native   mode = true
	prompted mode = false
)

// name returns the name by which the model calls a function. A tool's has no dots, since OpenAI's API forbids them.
func (m mode) name(function string) string {
	if m == native {
		return strings.ReplaceAll(function, ".", "_")
	}
	return function
}

// grade takes the problem's scene as its functions, and its gold as the expected calls.
func grade(p dataset.Problem, e rollout.Episode, m mode) reward.Verdict {
	var functions []function
	_ = json.Unmarshal(p.Scene, &functions) // both were checked when they were read
	expected, _ := decodeJSON(p.Gold)
	for i := range functions {
		functions[i].Name = m.name(functions[i].Name)
	}
	for i := range expected {
		expected[i].name = m.name(expected[i].name)
	}
	calls := m.calls(e)
	// An episode that made calls must also have ended with them as its answer.
	endedWell := e.Stop != rollout.StopFailed && (calls == nil || e.Stop == rollout.StopAnswer)
	correct := endedWell && passes(calls, expected, functions)
	verdict := reward.Verdict{Correct: correct, Strict: correct, Answer: "no call", Rule: "ast"}
	if calls != nil {
		verdict.Answer = e.Output
		verdict.Span = [2]int{0, len(e.Output)}
	}
	return verdict
}

// calls returns the calls in the episode's reply, or none if it cannot be decoded. A reply that was cut off is read as
// far as it got.
func (m mode) calls(e rollout.Episode) (calls []call) {
	text := e.Output
	if e.Stop == rollout.StopCutOff && e.Turns != nil {
		text = callsAsText(e.Turns[len(e.Turns)-1].Reply).Content
	}
	if m == prompted {
		_, afterThinking, thought := strings.Cut(text, "</think>")
		if thought {
			text = afterThinking
		}
		calls, _ = decodePython(text)
	} else if e.ToolCalls() != nil { // or training could learn to write the calls as text
		calls, _ = decodeJSON(text)
	}
	return calls
}

// An offeringAgent runs an agent with an offeringModel.
type offeringAgent struct{ rollout.Agent }

func (a offeringAgent) Solve(
	ctx context.Context, model rollout.Model, prompt []rollout.Message,
) (rollout.Reply, error) {
	return a.Agent.Solve(ctx, offeringModel{Model: model, tools: tools(rollout.Scene(ctx))}, prompt)
}

// An offeringModel offers the entry's functions as tools. It gives the model's calls back as text, so that the agent
// takes them for the answer and does not run them.
type offeringModel struct {
	rollout.Model
	tools []rollout.ToolSpec
}

func (m offeringModel) Chat(ctx context.Context, request rollout.Request) (rollout.Reply, error) {
	request.Tools = m.tools
	reply, err := m.Model.Chat(ctx, request)
	return callsAsText(reply), err
}

// callsAsText puts a reply's calls in place of its text. One malformed call makes them all unreadable.
func callsAsText(reply rollout.Reply) rollout.Reply {
	calls := reply.ToolCalls
	if len(calls) == 0 {
		return reply
	}
	reply.ToolCalls = nil
	if at := slices.IndexFunc(calls, func(c rollout.ToolCall) bool { return c.Malformed != "" }); at >= 0 {
		reply.Content = "A call cannot be read: " + calls[at].Malformed
		return reply
	}
	var list []map[string]json.RawMessage
	for _, c := range calls {
		list = append(list, map[string]json.RawMessage{c.Name: json.RawMessage(c.Arguments)})
	}
	reply.Content = jsonText(list)
	return reply
}

var (
	bfclType    = regexp.MustCompile(`"type":\s*"(dict|float|tuple|any)"`)
	schemaTypes = strings.NewReplacer("dict", "object", "float", "number", "tuple", "array", "any", "string")
)

// tools turns BFCL's types into JSON schema's within the text, which keeps the order of the keys.
func tools(functions json.RawMessage) (specs []rollout.ToolSpec) {
	converted := bfclType.ReplaceAllStringFunc(string(functions), schemaTypes.Replace)
	_ = json.Unmarshal([]byte(converted), &specs) // they were checked when they were read
	for i := range specs {
		specs[i].Name = native.name(specs[i].Name)
	}
	return specs
}

func jsonText(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // all of it was read from JSON
	return strings.TrimSpace(text.String())
}

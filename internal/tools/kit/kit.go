// Package kit is what a kind of tool implements, and the helpers that such tools share.
package kit

import (
	"context"
	"encoding/json"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/rltool/rltool/internal/base/secret"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/rollout"
)

// A Maker opens an item of --tools such as "search:docs.db".
type Maker struct {
	// Argument names what follows the colon: "INDEX", "[FILE]" if it may be left out, or "" if nothing does.
	Argument string
	Open     func(ctx context.Context, argument string, setting Setting) (Kit, error)
}

// A Setting is what a tool is told when it is opened, beside its argument.
type Setting struct {
	// Keeps is true in ask, where what a tool stores outlasts the episode. Elsewhere each episode has its own copy.
	Keeps bool
	// SharesMCP gives all episodes one session with each MCP server, where each would have its own.
	SharesMCP bool
	// Python is the value of --python.
	Python string
	// Secrets says which variables a tool's program inherits.
	Secrets secret.Filter
	// Private lists the files and folders that hold gold answers, which no tool may show to the model: the data, and
	// the run or evaluation.
	Private []string
	// Notice tells the user something once.
	Notice func(string)
}

// A Kit is the tools of one item of --tools. Arguments are checked against their schemas before they run.
// All fields but Tools are optional.
type Kit struct {
	Tools []rollout.Tool
	// CallsModel lifts --tool-timeout, which would count the wait in the model's queue.
	CallsModel bool
	// KeepsTime lifts it too, for a tool that bounds its own work and has a queue of its own.
	KeepsTime bool
	// Bind is called once all kits are open. Its build makes the named agent, or for "" the plain one, with the
	// other kits' tools.
	Bind func(build func(name string) (rollout.Agent, error)) error
	// Begin returns the context in which one episode's calls run, and what to call at its end.
	Begin func(context.Context) (episode context.Context, end func(), err error)
	Close func()
}

// NewTool returns a tool that decodes its arguments into a T.
func NewTool[T any](name, description, schema string, run func(context.Context, T) (string, error)) rollout.Tool {
	spec := rollout.ToolSpec{Name: name, Description: description, Parameters: json.RawMessage(schema)}
	return typedTool[T]{spec: spec, run: run}
}

type typedTool[T any] struct {
	spec rollout.ToolSpec
	run  func(context.Context, T) (string, error)
}

func (t typedTool[T]) Spec() rollout.ToolSpec { return t.spec }

func (t typedTool[T]) Call(ctx context.Context, arguments json.RawMessage) (string, error) {
	var decoded T
	if err := json.Unmarshal(arguments, &decoded); err != nil {
		return "", err
	}
	return t.run(ctx, decoded)
}

// An Option is a whole number that may follow a path, as in "docs.db?top=3&rerank". A bare name is 1.
type Option struct {
	Name        string
	Value       *int
	Least, Most int
}

// Options sets the options that an argument gives, and returns the path before them.
func Options(argument string, options ...Option) (path string, err error) {
	path, query, _ := strings.Cut(argument, "?")
	given, err := url.ParseQuery(query)
	if err != nil {
		return "", usage.Errorf("the options of %q must be written as ?name=3&other: %w", argument, err)
	}
	var names []string
	for _, option := range options {
		names = append(names, option.Name)
	}
	for name := range given {
		at := slices.Index(names, name)
		if at < 0 {
			return "", usage.Unknown("option of "+path, name, names...)
		}
		option := options[at]
		value := 1
		if given.Get(name) != "" {
			value, err = strconv.Atoi(given.Get(name))
		}
		if err != nil || value < option.Least || value > option.Most {
			return "", usage.Errorf("in %q, %s must be a whole number from %d to %d",
				argument, name, option.Least, option.Most)
		}
		*option.Value = value
	}
	return path, nil
}

type modelKey struct{}

// WithModel lets an episode's tools reach its model.
func WithModel(ctx context.Context, model rollout.Model) context.Context {
	return context.WithValue(ctx, modelKey{}, model)
}

// Ask puts one question to a model in a fresh context, and returns at most so many tokens of its reply.
func Ask(ctx context.Context, model rollout.Model, prompt string, tokens int) (string, error) {
	messages := []rollout.Message{{Role: rollout.RoleUser, Content: prompt}}
	reply, err := model.Chat(ctx, rollout.Request{Messages: messages, Limit: tokens})
	return strings.TrimSpace(reply.Content), err
}

// Model returns the episode's model. What a tool asks of it is recorded and trained like any other turn.
func Model(ctx context.Context) rollout.Model { return ctx.Value(modelKey{}).(rollout.Model) }

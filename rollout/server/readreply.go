package server

import (
	"context"
	"strings"

	"github.com/rltool/rltool/rollout"
	"github.com/rltool/rltool/rollout/wire"
)

// readReply makes a reply of sampled text, and reads its calls in the model's own syntax.
func (p TokenPolicy) readReply(ctx context.Context, text, finish string, call rollout.Call) (rollout.Reply, error) {
	reply, err := newReply(text, finish, call)
	if err != nil || !mayCall(reply, call) {
		return reply, err
	}
	switch p.ToolFormat {
	case "", "hermes":
		reply.Content, reply.ToolCalls = parseHermes(reply.Content)
	case "llama3":
		reply.Content, reply.ToolCalls = parseLlama3(reply.Content)
	default:
		reply.Content, reply.ToolCalls, err = p.parseInRenderer(ctx, reply.Content, call.Tools)
	}
	nameCalls(reply.ToolCalls, call)
	return reply, err
}

// parseInRenderer is a [toolParser] for the syntaxes that transformers reads.
func (p TokenPolicy) parseInRenderer(
	ctx context.Context, text string, tools []rollout.ToolSpec,
) (content string, calls []rollout.ToolCall, err error) {
	thinking, answer := splitThinking(text)
	first := len(thinking) + indexOfFirst(answer, p.CallMarks)
	if first == len(text) {
		return text, nil, nil
	}
	var parsed struct {
		Text, Malformed string
		Calls           []writtenCall
	}
	request := map[string]any{"text": text[first:], "tools": wire.Tools(tools)}
	_, err = retry(ctx, p.Renderer, func(ctx context.Context) (any, error) {
		return nil, p.Renderer.Post(ctx, "/parse", request, &parsed)
	})
	for _, written := range parsed.Calls {
		calls = append(calls, written.toolCall())
	}
	if parsed.Malformed != "" {
		fault := "the call is not understood: " + parsed.Malformed
		calls = []rollout.ToolCall{{Arguments: text[first:], Malformed: fault}}
	}
	return strings.TrimSpace(text[:first] + parsed.Text), calls, err
}

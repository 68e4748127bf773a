package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"

	"github.com/rltool/rltool/rollout"
	"github.com/rltool/rltool/rollout/wire"
)

// Through OpenAI's API, Ollama cuts a long prompt in silence. Only its own API can forbid that, so once a reply
// bears this fingerprint, that reply is dropped and its own API is asked.
const ollamaFingerprint = "fp_ollama"

// An ollamaRoute says whether a server is known to be Ollama, with its own API in reach.
type ollamaRoute struct {
	// unknown ends when the server is found to be Ollama.
	unknown context.Context
	found   func()
	// isBehindProxy is set if only OpenAI's API is passed on.
	isBehindProxy atomic.Bool
}

func newOllamaRoute() *ollamaRoute {
	route := new(ollamaRoute)
	route.unknown, route.found = context.WithCancel(context.Background())
	return route
}

func (r *ollamaRoute) isOpen() bool { return r.unknown.Err() != nil && !r.isBehindProxy.Load() }

// cancelOnceFound spares Ollama the other requests that began before it was known, whose replies would be dropped.
func (r *ollamaRoute) cancelOnceFound(ctx context.Context) (_ context.Context, release func()) {
	if r.isBehindProxy.Load() {
		return ctx, func() {}
	}
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(r.unknown, func() { cancel(errAskAnotherWay) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}

type ollamaReply struct {
	Model   string
	Message struct {
		Content, Thinking string
		ToolCalls         []chatCall `json:"tool_calls"`
	}
	Done            bool
	DoneReason      string `json:"done_reason"`
	PromptEvalCount int    `json:"prompt_eval_count"`
	EvalCount       int    `json:"eval_count"`
}

func (p *chatPolicy) askOllama(ctx context.Context, call rollout.Call) (rollout.Turn, error) {
	var answer ollamaReply
	err := p.client.Post(ctx, "/api/chat", ollamaRequest(p.model, call), &answer)
	refused, _ := errors.AsType[httpError](err)
	switch {
	case refused.status == http.StatusNotFound, refused.status == http.StatusMethodNotAllowed:
		p.ollama.isBehindProxy.Store(true)
		return rollout.Turn{}, errAskAnotherWay
	case refused.contextFull():
		refused.message += "; start Ollama with a larger $OLLAMA_CONTEXT_LENGTH"
		return rollout.Turn{}, refused
	case err != nil:
		return rollout.Turn{}, err
	case !answer.Done:
		return rollout.Turn{}, fmt.Errorf("the reply of %s broke off", p.model)
	}
	reply, err := newReply(prependPrefill(answer.Message.Content, call), answer.DoneReason, call)
	reply.Thinking = answer.Message.Thinking
	addCalls(&reply, answer.Message.ToolCalls, call)
	model := cmp.Or(answer.Model, p.model)
	return rollout.Turn{Reply: reply, Model: model, PromptTokens: answer.PromptEvalCount, Tokens: answer.EvalCount}, err
}

func ollamaRequest(model string, call rollout.Call) map[string]any {
	messages := wire.ObjectMessages(withPrefill(call))
	for i, turn := range earlierReplies(call) {
		messages[i].Thinking = turn.Reply.Thinking
	}
	toolOfCall := map[string]string{}
	for i, message := range call.Messages {
		for _, made := range message.ToolCalls {
			toolOfCall[made.ID] = made.Name
		}
		if message.Role == rollout.RoleTool {
			messages[i].ToolName = toolOfCall[message.ToolCallID]
		}
	}
	options := map[string]any{
		"temperature": call.Temperature,
		"top_p":       topP(call),
		"seed":        call.Seed,
		"num_predict": cmp.Or(call.MaxTokens, -1),
	}
	if stops := serverStops(call); len(stops) > 0 {
		options["stop"] = stops
	}
	return map[string]any{
		"model":    model,
		"messages": messages,
		"tools":    wire.Tools(call.Tools),
		"options":  options,
		"think":    call.Think,
		"stream":   false,
		// By default it drops the oldest messages of a prompt that does not fit, and the oldest tokens of a reply.
		"truncate": false,
		"shift":    false,
	}
}

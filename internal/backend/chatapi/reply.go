package chatapi

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/rltool/rltool/rollout"
)

type object = map[string]any

// A reply is one chat completion, whole or as a stream of events.
type reply struct {
	w         http.ResponseWriter
	id, model string
	created   int64
	// started is true once an event has been sent, after which the HTTP status cannot change.
	started bool
}

func newReply(w http.ResponseWriter, model string) *reply {
	return &reply{w: w, id: "chatcmpl-" + rand.Text(), model: model, created: time.Now().Unix()}
}

// envelope wraps choices in the fields that a completion and a chunk have in common.
func (r *reply) envelope(kind string, choices ...object) object {
	if choices == nil {
		choices = []object{} // clients expect [], not null
	}
	return object{"id": r.id, "object": kind, "created": r.created, "model": r.model, "choices": choices}
}

// completion returns the body of a reply that is not streamed.
func (r *reply) completion(turn rollout.Turn) object {
	message := object{"role": rollout.RoleAssistant, "content": turn.Reply.Content}
	if calls := toolCalls(turn); calls != nil {
		message["tool_calls"] = calls
		if turn.Reply.Content == "" {
			message["content"] = nil
		}
	}
	choice := object{"index": 0, "message": message, "finish_reason": finishReason(turn), "logprobs": nil}
	body := r.envelope("chat.completion", choice)
	body["usage"] = usage(turn)
	return body
}

func (r *reply) sendText(text string) { r.sendDelta(object{"content": text}, nil) }

// sendEnd ends a stream with the error, or else with the turn's tool calls and finish reason.
func (r *reply) sendEnd(turn rollout.Turn, err error, withUsage bool) {
	if err != nil {
		r.send(object{"error": toAPIError(err)})
		return
	}
	for i, call := range toolCalls(turn) {
		call["index"] = i
		r.sendDelta(object{"tool_calls": []object{call}}, nil)
	}
	r.sendDelta(object{}, finishReason(turn))
	if withUsage {
		last := r.envelope("chat.completion.chunk")
		last["usage"] = usage(turn)
		r.send(last)
	}
	fmt.Fprint(r.w, "data: [DONE]\n\n")
}

func (r *reply) sendDelta(delta object, finish any) {
	if !r.started {
		r.w.Header().Set("Content-Type", "text/event-stream")
		r.w.Header().Set("Cache-Control", "no-cache")
		delta["role"] = rollout.RoleAssistant
		r.started = true
	}
	r.send(r.envelope("chat.completion.chunk", object{"index": 0, "delta": delta, "finish_reason": finish}))
}

// send ignores a client that has gone, since the request's context then ends the reply.
func (r *reply) send(event object) {
	data, _ := json.Marshal(event)
	fmt.Fprintf(r.w, "data: %s\n\n", data)
	_ = http.NewResponseController(r.w).Flush()
}

func toolCalls(turn rollout.Turn) (calls []object) {
	for _, call := range turn.Reply.ToolCalls {
		function := object{"name": call.Name, "arguments": call.Arguments}
		calls = append(calls, object{"id": call.ID, "type": "function", "function": function})
	}
	return calls
}

func finishReason(turn rollout.Turn) string {
	switch {
	case turn.Reply.CutOff:
		return "length"
	case len(turn.Reply.ToolCalls) > 0:
		return "tool_calls"
	}
	return "stop"
}

func usage(turn rollout.Turn) object {
	return object{
		"prompt_tokens":     len(turn.PromptIDs),
		"completion_tokens": turn.Tokens,
		"total_tokens":      len(turn.PromptIDs) + turn.Tokens,
	}
}

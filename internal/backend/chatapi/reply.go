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
	begun     bool
}

func newReply(w http.ResponseWriter, model string) *reply {
	return &reply{w: w, id: "chatcmpl-" + rand.Text(), model: model, created: time.Now().Unix()}
}

func (r *reply) envelope(kind string, choices ...object) object {
	return object{"id": r.id, "object": kind, "created": r.created, "model": r.model, "choices": append([]object{}, choices...)}
}

func (r *reply) whole(turn rollout.Turn) object {
	message := object{"role": rollout.RoleAssistant, "content": turn.Reply.Content}
	if calls := toolCalls(turn); calls != nil {
		if message["tool_calls"] = calls; turn.Reply.Content == "" {
			message["content"] = nil
		}
	}
	whole := r.envelope("chat.completion", object{"index": 0, "message": message, "finish_reason": finishReason(turn), "logprobs": nil})
	whole["usage"] = usage(turn)
	return whole
}

func (r *reply) sendText(text string) { r.sendDelta(object{"content": text}, nil) }

func (r *reply) sendEnd(turn rollout.Turn, err error, withUsage bool) {
	if err != nil {
		r.send(object{"error": failureOf(err)})
		return
	}
	for i, call := range toolCalls(turn) {
		call["index"] = i
		r.sendDelta(object{"tool_calls": []object{call}}, nil)
	}
	if r.sendDelta(object{}, finishReason(turn)); withUsage {
		last := r.envelope("chat.completion.chunk")
		last["usage"] = usage(turn)
		r.send(last)
	}
	fmt.Fprint(r.w, "data: [DONE]\n\n")
}

func (r *reply) sendDelta(delta object, finish any) {
	if !r.begun {
		r.w.Header().Set("Content-Type", "text/event-stream")
		r.w.Header().Set("Cache-Control", "no-cache")
		delta["role"], r.begun = rollout.RoleAssistant, true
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
		calls = append(calls, object{"id": call.ID, "type": "function", "function": object{"name": call.Name, "arguments": call.Arguments}})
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
	return object{"prompt_tokens": len(turn.PromptIDs), "completion_tokens": turn.Tokens, "total_tokens": len(turn.PromptIDs) + turn.Tokens}
}

package server

import (
	"fmt"
	"iter"
	"strings"

	"github.com/rltool/rltool/rollout"
)

// newReply makes a reply of a model's text, which may still hold tool calls.
func newReply(text, finishReason string, call rollout.Call) (rollout.Reply, error) {
	cutOff, err := readFinish(finishReason)
	if err != nil {
		return rollout.Reply{}, err
	}
	if kept := cutAtStop(text, call); kept != text {
		text, cutOff = kept, false
	}
	return rollout.Reply{Message: rollout.Message{Role: rollout.RoleAssistant, Content: text}, CutOff: cutOff}, nil
}

// mayCall reports whether tools were on offer and the reply is whole. Only then is its text searched for calls.
func mayCall(reply rollout.Reply, call rollout.Call) bool {
	return len(call.Tools) > 0 && !reply.CutOff
}

// nameCalls gives an id to each call that has none.
func nameCalls(calls []rollout.ToolCall, call rollout.Call) {
	for i := range calls {
		if calls[i].ID == "" {
			calls[i].ID = fmt.Sprintf("call_%d_%d", len(call.Messages), i)
		}
	}
}

// earlierReplies yields the turns that a call continues, each with the index of its reply among the messages.
func earlierReplies(call rollout.Call) iter.Seq2[int, rollout.Turn] {
	return func(yield func(int, rollout.Turn) bool) {
		index := -1
		for _, turn := range call.History {
			index += len(turn.Input) + 1
			if !yield(index, turn) {
				return
			}
		}
	}
}

// cutAtStop returns the text up to the request's first stop string, or up to where its End function says.
func cutAtStop(whole string, call rollout.Call) string {
	from := 0 // stop strings count only after the thinking
	if end := strings.LastIndex(whole, "</think>"); end >= 0 && call.Think {
		answer := strings.TrimLeft(whole[end+len("</think>"):], " \n")
		from = len(whole) - len(answer)
	} else if call.Think && strings.Contains(whole, "<think>") {
		return whole
	}
	text := whole[:from+indexOfFirst(whole[from:], call.Stop)]
	if call.End != nil {
		end := min(max(0, call.End(text)), len(text))
		// A cut loses the end-of-turn token, so none is made only to drop white space.
		if strings.TrimSpace(whole[end:]) != "" {
			return text[:end]
		}
	}
	return text
}

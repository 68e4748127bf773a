package budget

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rltool/rltool/internal/base/words"
	"github.com/rltool/rltool/rollout"
)

const (
	summaryHeading = "\n\nA summary of the earlier conversation:\n"
	cutMark        = " [the rest is summarised]"
)

// A history is a conversation, and the summary of what it has lost.
type history struct {
	messages []rollout.Message
	// task is the index of the message that states it. The question in it is never shortened.
	task    int
	summary string
}

// taskIn finds the user's question, or else a prompt that quotes it, or else the first request.
func taskIn(messages []rollout.Message, question string) int {
	for i, m := range slices.Backward(messages) {
		if m.Role == rollout.RoleUser && m.Content == question {
			return i
		}
	}
	for _, quoted := range []string{question, ""} {
		if i := slices.IndexFunc(messages, func(m rollout.Message) bool { return m.Role == rollout.RoleUser && strings.Contains(m.Content, quoted) }); i >= 0 {
			return i
		}
	}
	return 0
}

// structured puts the summary after the task, since many chat templates allow no further system or user message there.
func (h history) structured() []rollout.Message {
	messages := slices.Clone(h.messages)
	if h.summary != "" {
		messages[h.task].Content += summaryHeading + h.summary
	}
	return messages
}

// An exchange is messages that stay or go together: a call with its results, or an earlier question with its answer.
type exchange struct {
	at       int
	messages []rollout.Message
}

func (h history) systemMessages() int {
	return slices.IndexFunc(append(h.messages[:h.task:h.task], rollout.Message{}), func(m rollout.Message) bool { return m.Role != rollout.RoleSystem })
}

// gather divides all but the system prompt and the task. Roles still alternate in any choice of the exchanges.
func (h history) gather() (exchanges []exchange) {
	first := h.systemMessages()
	for i := first; i < len(h.messages); i++ {
		switch m := h.messages[i]; {
		case i == h.task:
		case i == first, i == h.task+1, i < h.task && m.Role == rollout.RoleUser, i > h.task && m.Role == rollout.RoleAssistant:
			exchanges = append(exchanges, exchange{i, []rollout.Message{m}})
		default:
			last := &exchanges[len(exchanges)-1]
			last.messages = append(last.messages, m)
		}
	}
	return exchanges
}

// with returns the system prompt and the task, and those exchanges in their places.
func (h history) with(exchanges []exchange) history {
	before, after := slices.Clone(h.messages[:h.systemMessages()]), []rollout.Message{h.messages[h.task]}
	for _, e := range exchanges {
		if e.at < h.task {
			before = append(before, e.messages...)
		} else {
			after = append(after, e.messages...)
		}
	}
	return history{append(before, after...), len(before), h.summary}
}

// choose keeps the exchange that the model must answer, and then those that fit, by 0.7 relevance + 0.3 recency.
// It returns the text of all else.
func choose(exchanges []exchange, taskAt int, task string, room int) (kept []exchange, dropped string) {
	var overflow string
	if last := len(exchanges) - 1; last >= 0 && exchanges[last].at > taskAt {
		if short, originals := shortened(exchanges[last].messages, room); tokens(short...) <= room { // a call's arguments cannot be cut
			kept, overflow = []exchange{{exchanges[last].at, short}}, originals
			exchanges, room = exchanges[:last], room-tokens(short...)
		}
	}
	scores, wanted := map[int]float64{}, words.SetOf(task)
	for i, e := range exchanges {
		scores[e.at] = 0.7*words.Similarity(wanted, words.SetOf(transcript(e.messages))) + 0.3*float64(i+1)/float64(len(exchanges))
	}
	for _, e := range slices.SortedStableFunc(slices.Values(exchanges), func(a, b exchange) int { return cmp.Compare(scores[b.at], scores[a.at]) }) {
		if size := tokens(e.messages...); size <= room {
			kept, room = append(kept, e), room-size
		}
	}
	for _, e := range exchanges {
		if !slices.ContainsFunc(kept, func(k exchange) bool { return k.at == e.at }) {
			dropped += transcript(e.messages)
		}
	}
	slices.SortFunc(kept, func(a, b exchange) int { return a.at - b.at })
	return kept, dropped + overflow
}

// shortened cuts the longest messages to one length at which all fit, and returns the whole text of those that it cut.
func shortened(messages []rollout.Message, room int) (short []rollout.Message, originals string) {
	for length := room; ; length = length * 7 / 8 {
		short, originals = slices.Clone(messages), ""
		for i, m := range messages {
			if head, rest := clip(m.Content, length); len(rest) > len(cutMark) {
				short[i].Content, originals = head+cutMark, originals+transcript(messages[i:i+1])
			}
		}
		if tokens(short...) <= room || length == 0 {
			return short, originals
		}
	}
}

// withoutMiddle shortens a task by so many tokens, or else returns none. It keeps the ends, where a prompt has its question and its instruction.
func withoutMiddle(task string, excess int) (short, middle string) {
	const mark = " [this part is summarised] "
	room := estimate(task) - excess - estimate(mark) - 1
	if room < leastRoom/2 {
		return "", ""
	}
	head, rest := clip(task, room*2/3)
	tail := strings.ToValidUTF8(rest[len(rest)-room/3*bytesPerToken:], "")
	return head + mark + tail, strings.TrimSuffix(rest, tail) + "\n"
}

func transcript(messages []rollout.Message) string {
	var text strings.Builder
	for _, m := range messages {
		text.WriteString(m.Role + ": " + m.Content)
		for _, call := range m.ToolCalls {
			fmt.Fprintf(&text, "%s(%s)", call.Name, call.Arguments)
		}
		text.WriteByte('\n')
	}
	return text.String()
}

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
	// task is the index of the message that states the task. The question in it is never shortened.
	task    int
	summary string
}

// findTask returns the index of the last user message that is the question. Failing that, it takes the first user
// message that quotes the question, and then the first user message of all.
func findTask(messages []rollout.Message, question string) int {
	for i, m := range slices.Backward(messages) {
		if m.Role == rollout.RoleUser && m.Content == question {
			return i
		}
	}
	for _, quoted := range []string{question, ""} {
		i := slices.IndexFunc(messages, func(m rollout.Message) bool {
			return m.Role == rollout.RoleUser && strings.Contains(m.Content, quoted)
		})
		if i >= 0 {
			return i
		}
	}
	return 0
}

// withSummary returns the messages to send. The summary joins the task's message, since many chat templates allow
// no further system or user message there.
func (h history) withSummary() []rollout.Message {
	messages := slices.Clone(h.messages)
	if h.summary != "" {
		messages[h.task].Content += summaryHeading + h.summary
	}
	return messages
}

// An exchange is messages that stay or go together: a call with its results, or an earlier question with its answer.
type exchange struct {
	start    int // the index of its first message in the history
	messages []rollout.Message
}

// countSystemMessages counts the system messages at the start of the history, before the task.
func (h history) countSystemMessages() int {
	count := 0
	for count < h.task && h.messages[count].Role == rollout.RoleSystem {
		count++
	}
	return count
}

// exchanges divides up all messages but the system prompt and the task. An exchange begins with a user message
// before the task and with an assistant message after it, so roles still alternate whichever ones are kept.
func (h history) exchanges() (exchanges []exchange) {
	first := h.countSystemMessages()
	for i := first; i < len(h.messages); i++ {
		if i == h.task {
			continue
		}
		message := h.messages[i]
		openingRole := rollout.RoleUser
		if i > h.task {
			openingRole = rollout.RoleAssistant
		}
		if i == first || i == h.task+1 || message.Role == openingRole {
			exchanges = append(exchanges, exchange{start: i})
		}
		last := &exchanges[len(exchanges)-1]
		last.messages = append(last.messages, message)
	}
	return exchanges
}

// keeping returns a history of only the system prompt, the task and the given exchanges, each in its place.
func (h history) keeping(exchanges []exchange) history {
	before := slices.Clone(h.messages[:h.countSystemMessages()])
	fromTask := []rollout.Message{h.messages[h.task]}
	for _, e := range exchanges {
		if e.start < h.task {
			before = append(before, e.messages...)
		} else {
			fromTask = append(fromTask, e.messages...)
		}
	}
	return history{messages: append(before, fromTask...), task: len(before), summary: h.summary}
}

// chooseExchanges keeps the exchange that the model must answer, and then the best of the others that fit in room
// tokens. It also returns the text of all that it left out.
func chooseExchanges(exchanges []exchange, taskIndex int, task string, room int) (kept []exchange, dropped string) {
	var overflow string
	if last := len(exchanges) - 1; last >= 0 && exchanges[last].start > taskIndex {
		short, originals := shortenToFit(exchanges[last].messages, room)
		// It may still be too long, since a call's arguments cannot be cut.
		if tokens(short...) <= room {
			kept = []exchange{{start: exchanges[last].start, messages: short}}
			overflow = originals
			exchanges = exchanges[:last]
			room -= tokens(short...)
		}
	}
	for _, e := range bestFirst(exchanges, task) {
		if size := tokens(e.messages...); size <= room {
			kept = append(kept, e)
			room -= size
		}
	}
	for _, e := range exchanges {
		if !slices.ContainsFunc(kept, func(k exchange) bool { return k.start == e.start }) {
			dropped += transcript(e.messages)
		}
	}
	slices.SortFunc(kept, func(a, b exchange) int { return a.start - b.start })
	return kept, dropped + overflow
}

// bestFirst orders the exchanges by 0.7 * relevance to the task + 0.3 * recency.
func bestFirst(exchanges []exchange, task string) []exchange {
	taskWords := words.SetOf(task)
	scores := map[int]float64{}
	for i, e := range exchanges {
		relevance := words.Similarity(taskWords, words.SetOf(transcript(e.messages)))
		scores[e.start] = 0.7*relevance + 0.3*float64(i+1)/float64(len(exchanges))
	}
	return slices.SortedStableFunc(slices.Values(exchanges), func(a, b exchange) int {
		return cmp.Compare(scores[b.start], scores[a.start])
	})
}

// shortenToFit cuts the longest messages to a common length at which all fit in room tokens. It also returns the
// whole text of those that it cut.
func shortenToFit(messages []rollout.Message, room int) (short []rollout.Message, originals string) {
	for length := room; ; length = length * 7 / 8 {
		short = slices.Clone(messages)
		originals = ""
		for i, m := range messages {
			if head, rest := clip(m.Content, length); len(rest) > len(cutMark) {
				short[i].Content = head + cutMark
				originals += transcript(messages[i : i+1])
			}
		}
		if tokens(short...) <= room || length == 0 {
			return short, originals
		}
	}
}

// cutMiddle shortens a task by excess tokens, or returns empty strings if too little would be left. It keeps both
// ends, where a prompt has its question and its instruction.
func cutMiddle(task string, excess int) (short, middle string) {
	const mark = " [this part is summarised] "
	room := estimateTokens(task) - excess - estimateTokens(mark) - 1
	if room < minFreeTokens/2 {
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

package dataset

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"
)

// findPair finds the columns of a chosen and a rejected reply.
func (l *layout) findPair(row Columns) {
	for _, names := range l.pairNames {
		chosen := findAny(row, names[0])
		if chosen == "" || findAny(row, names[1]) == "" {
			continue
		}
		l.solution = cmp.Or(l.solution, chosen)
		l.rejected = findAny(row, names[1])
		// A chosen conversation may hold the question too, and what came before it.
		messages, _ := l.conversation(l.messagesAt(row, chosen))
		// A table's header has no values to show that, so it is assumed where no other column holds the question.
		inHeader := l.richPairs && row.Get(chosen) == "" && l.guessQuestion(row) == nil
		if l.question == nil && (afterQuestion(messages) > 0 || inHeader) {
			l.question = []string{chosen}
		}
		return
	}
	l.rejected = findFilled(row, l.loneRejectedNames...)
}

// messagesAt is valueAt, but gives the other forms of a conversation as a list of messages.
func (l *layout) messagesAt(row Columns, name string) any {
	value := valueAt(row, name)
	if text, _ := value.(string); l.spelledMessages && strings.HasPrefix(text, "[") {
		if list := parseCell(text); hasRoles(list) {
			return list
		}
	}
	if l.rejected == "" || !l.richPairs {
		return value
	}
	if message := parseCell(value); isMessage(message) {
		return []any{message}
	}
	if messages := transcript(cellText(value)); messages != nil {
		return messages
	}
	return value
}

var speaker = regexp.MustCompile(`(?:^|\n\n)(Human|Assistant):`)

// transcript reads "Human: ... Assistant: ...", as hh-rlhf has it, and returns nil for any other text.
func transcript(text string) (messages []any) {
	if !strings.HasPrefix(text, "Human:") || !strings.Contains(text, "\n\nAssistant:") {
		return nil
	}
	// A speaker who is named twice in a row is still in one turn.
	turns := slices.CompactFunc(speaker.FindAllStringSubmatchIndex(text, -1), func(a, b []int) bool {
		return text[a[2]:a[3]] == text[b[2]:b[3]]
	})
	for i, turn := range turns {
		end := len(text)
		if i+1 < len(turns) {
			end = turns[i+1][0]
		}
		if content := text[turn[1]:end]; content != "" || end < len(text) { // a prompt ends with the bare name
			messages = append(messages, map[string]any{"role": text[turn[2]:turn[3]], "content": content})
		}
	}
	return messages
}

func (l *layout) readRejected(d *draft, row Columns) error {
	replies, err := l.repliesAt(row, l.rejected)
	if err != nil {
		return err
	}
	const needed = "a pair needs a chosen and a rejected reply, each one message of text"
	if len(replies) != 1 || usesTools(replies[0]) || d.Solution == "" || d.Work != nil {
		if l.richPairs {
			return skipError{needed}
		}
		return errors.New(needed)
	}
	d.Rejected = replies[0].Content
	if !l.richPairs {
		return nil
	}
	if d.Rejected == "" {
		return skipError{needed}
	}
	if l.chat && l.template == nil && len(l.shown) == 1 {
		messages, _ := l.conversation(l.messagesAt(row, l.rejected))
		if asked := afterQuestion(messages); asked > 0 && messages[asked-1].Content != d.Question {
			return skipError{"the chosen and the rejected reply answer different questions"}
		}
	}
	if d.Prefill != "" {
		d.Rejected = prependPrefill(d.Prefill, d.Rejected, l.messagesAt(row, l.rejected))
	}
	return nil
}

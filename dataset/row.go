package dataset

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A draft is a problem that is being read from its row.
type draft struct {
	Problem
	// goldIsText is true if the gold is text that may be a number in the file's own style.
	goldIsText bool
	// allUntrained is true if the row has replies, and teaches none of them.
	allUntrained bool
	// remarks are what the user should know of how the row was read.
	remarks []string
}

func (d *draft) remark(text string) { d.remarks = append(d.remarks, text) }

// A skipError is the error of a row that is left out, while the rest of its file is still read.
type skipError struct{ reason string }

func (e skipError) Error() string { return e.reason }

// readJudgement reads what a reply is judged by: a gold, tests, or both.
func (l *layout) readJudgement(d *draft, row Columns, goldOptional bool) error {
	if l.tests.found() {
		if err := l.readTests(d, row); err != nil {
			return err
		}
		if l.gold == "" && !goldOptional {
			return ErrOnlyTests
		} else if l.gold == "" { // the end of a program is no answer
			return nil
		}
	}
	if err := l.readAnswer(d, row); err != nil && (!goldOptional || errors.As(err, new(skipError))) {
		return fmt.Errorf("field %q: %w", cmp.Or(l.gold, l.solution, l.question[0]), err)
	}
	return nil
}

// problem reads one row.
func (l *layout) problem(row Columns, goldOptional bool) (d draft, err error) {
	if err := cmp.Or(l.refuseMedia(row), l.skipIfMarkedBad(row), l.readQuestion(&d, row)); err != nil {
		return d, err
	}
	d.ID = cellText(valueAt(row, l.id))
	if err := l.readReplies(&d, row); err != nil {
		return d, err
	}
	if d.allUntrained && d.Solution == "" && isEmpty(valueAt(row, l.gold)) {
		return d, skipError{"no reply has a weight above 0"}
	}
	if err := l.readJudgement(&d, row, goldOptional); err != nil {
		return d, err
	}
	if d.Prefill != "" && d.Demonstration() == nil { // a worked solution that does not go on from there
		d.Solution, d.Work = "", nil
	}
	if reply := cmp.Or(d.Solution, d.Gold); l.reasoning != "" && reply != "" && d.Work == nil && d.Prefill == "" {
		if reasoning := cellText(valueAt(row, l.reasoning)); reasoning != "" {
			d.Solution = withReasoning(reasoning, reply)
		}
	}
	d.Columns = l.otherColumns(row)
	d.GoldColumns = l.goldColumns(row)
	return d, nil
}

// goldColumns returns the columns that give the answer away. Most rows of a file share one list, to save memory.
func (l *layout) goldColumns(row Columns) []string {
	paths := []string{l.gold, l.solution, l.rejected, l.accepted, l.verdict, l.reasoning}
	paths = append(paths, l.tests.asserts, l.tests.challenges, l.tests.check)
	if l.chat { // the conversation may end with its reply
		paths = append(paths, l.question...)
	}
	names := paths[:0]
	for _, path := range paths {
		if path != "" {
			names = append(names, columnOf(row, path))
		}
	}
	if !slices.Equal(names, l.lastGoldColumns) {
		l.lastGoldColumns = slices.Clone(names)
	}
	return l.lastGoldColumns
}

// otherColumns returns the columns that rewards get. The options are among them, since a reward may look into them.
func (l *layout) otherColumns(row Columns) (others Columns) {
	others = slices.Grow(others, max(0, len(row)-len(l.question)))
	for _, column := range row {
		if l.template != nil || !slices.Contains(l.question, column.Name) {
			others = append(others, column)
		}
	}
	if l.tools == "" || !isEmpty(row.Get("tools")) {
		return others
	}
	if tools := asTools(valueAt(row, l.tools)); tools != nil {
		others = slices.DeleteFunc(others, func(c Column) bool { return c.Name == "tools" })
		others = append(others, Column{Name: "tools", Value: tools})
	}
	return others
}

// asTools gives bare functions the wrapping that a "tools" column has. It is nil for a list of anything else.
func asTools(value any) (tools []any) {
	list, _ := parseCell(value).([]any)
	for _, item := range list {
		switch object, _ := item.(map[string]any); {
		case object["function"] != nil:
			tools = append(tools, object)
		case object["name"] != nil:
			tools = append(tools, map[string]any{"type": "function", "function": object})
		default:
			return nil
		}
	}
	return tools
}

// readReplies reads the solution, unless the conversation had one, and the rejected reply.
func (l *layout) readReplies(d *draft, row Columns) error {
	if d.Solution == "" && d.Work == nil {
		replies, err := l.repliesAt(row, l.solution)
		if err != nil {
			return fmt.Errorf("field %q: %w", l.solution, err)
		}
		if d.Prefill != "" && len(replies) > 0 && plainName(l.solution) != "solution" {
			replies[0].Content = prependPrefill(d.Prefill, replies[0].Content, l.messagesAt(row, l.solution))
		}
		d.setReplies(replies)
	}
	if l.rejected == "" {
		return nil
	}
	if err := l.readRejected(d, row); err != nil {
		return fmt.Errorf("field %q: %w", l.rejected, err)
	}
	return nil
}

// repliesAt reads a solution, which TRL writes as text or as messages.
func (l *layout) repliesAt(row Columns, name string) ([]Message, error) {
	value := l.messagesAt(row, name)
	messages, err := l.conversation(value)
	if text := cellText(value); messages == nil && text != "" {
		messages = []Message{newMessage("assistant", text)}
	}
	return messages[afterQuestion(messages):], err
}

// setReplies takes no solution from a reply that is not taught, so no gold is read from one either.
func (d *draft) setReplies(replies []Message) {
	if len(replies) == 0 {
		return
	}
	if slices.ContainsFunc(replies, isUntrained) && !slices.ContainsFunc(replies, isTrained) {
		d.allUntrained = true
		return
	}
	if last := replies[len(replies)-1]; !last.Untrained {
		d.Solution = last.Content
	}
	if len(replies) > 1 || slices.ContainsFunc(replies, usesTools) {
		d.Work = replies
	}
}

// scalarText is false for a list or an object.
func scalarText(value any) (string, bool) {
	switch v := value.(type) {
	case nil:
		return "", true
	case string:
		return strings.TrimSpace(strings.ReplaceAll(v, "\r\n", "\n")), true
	case json.Number:
		return string(v), true
	case bool:
		return strconv.FormatBool(v), true
	}
	return "", false
}

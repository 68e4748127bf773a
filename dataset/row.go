package dataset

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// problem reads one row. loose is true if its gold is text that may be a number in the file's own style.
func (l *layout) problem(row Columns, goldOptional bool) (p Problem, loose bool, err error) {
	value := func(name string) any {
		if name == "" {
			return nil
		}
		_, v, _ := find(row, name)
		return v
	}
	p.ID = cellText(value(l.id))
	if system := cellText(value(l.system)); system != "" {
		p.Context = []Message{said("system", system)}
	}
	history, _ := value(l.history).([]any)
	for _, turn := range history {
		if pair, _ := turn.([]any); len(pair) == 2 {
			p.Context = append(p.Context, said("user", cellText(pair[0])), said("assistant", cellText(pair[1])))
		}
	}
	for _, name := range l.question {
		if err := p.addQuestion(value(name)); err != nil {
			return p, false, fmt.Errorf("field %q: %w", name, err)
		}
	}
	if p.Question == "" {
		return p, false, fmt.Errorf("field %q: the question is empty; fill it in or remove the row", l.question[len(l.question)-1])
	}
	p.Question = fillPlaceholders(p.Question, cellText(value(l.placeholders)))
	if p.Solution == "" && p.Work == nil {
		replies, err := repliesIn(value(l.solution))
		if err != nil {
			return p, false, fmt.Errorf("field %q: %w", l.solution, err)
		}
		p.setReplies(replies)
	}
	if l.rejected != "" {
		if err := p.readRejected(value(l.rejected)); err != nil {
			return p, false, fmt.Errorf("field %q: %w", l.rejected, err)
		}
	}
	if loose, err = p.readGold(value(l.gold), l.gold != ""); err != nil && !goldOptional {
		return p, false, fmt.Errorf("field %q: %w", cmp.Or(l.gold, l.solution, l.question[0]), err)
	}
	p.Columns = slices.Grow(p.Columns, max(0, len(row)-len(l.question)))
	for _, column := range row {
		if !slices.Contains(l.question, column.Name) {
			p.Columns = append(p.Columns, column)
		}
	}
	return p, loose, nil
}

func (p *Problem) addQuestion(value any) error {
	messages, err := conversation(value)
	if err != nil {
		return err
	}
	text, scalar := scalarText(value)
	switch list, isList := value.([]any); {
	case messages != nil:
		asked := afterQuestion(messages)
		if asked == 0 || asked < len(messages) && messages[len(messages)-1].Role != "assistant" {
			return errors.New("the conversation must end with a user's message, or with the reply to one")
		}
		p.setReplies(messages[asked:])
		p.Context, text = append(p.Context, messages[:asked-1]...), messages[asked-1].Content
	case isList && len(list) <= 26 && !slices.ContainsFunc(list, func(item any) bool { return cellText(item) == "" }):
		for i, choice := range list {
			text = strings.TrimSpace(fmt.Sprintf("%s\n%c. %s", text, 'A'+i, cellText(choice)))
		}
	case !scalar:
		return errors.New("it is neither text nor a list of messages; reach inside it with --map question=COLUMN.FIELD")
	}
	if strings.HasPrefix(text, p.Question) { // the part before is empty, or this one repeats it
		p.Question = text
	} else if text != "" {
		p.Question += "\n" + text
	}
	return nil
}

var placeholder = regexp.MustCompile(`\bnumber\d+\b`)

// fillPlaceholders follows the MAWPS sets, whose questions say number0, number1, with the values in a column.
func fillPlaceholders(question, numbers string) string {
	if numbers == "" {
		return question
	}
	values := strings.Fields(numbers)
	return placeholder.ReplaceAllStringFunc(question, func(name string) string {
		if i, err := strconv.Atoi(name[len("number"):]); err == nil && i < len(values) {
			return values[i]
		}
		return name
	})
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

// repliesIn reads a solution, which TRL writes as text or as messages.
func repliesIn(value any) ([]Message, error) {
	messages, err := conversation(value)
	if text := cellText(value); messages == nil && text != "" {
		messages = []Message{said("assistant", text)}
	}
	return messages[afterQuestion(messages):], err
}

func (p *Problem) setReplies(replies []Message) {
	if len(replies) > 0 {
		p.Solution = replies[len(replies)-1].Content
	}
	if len(replies) > 1 || slices.ContainsFunc(replies, Message.usesTools) {
		p.Work = replies
	}
}

func (p *Problem) readRejected(value any) error {
	replies, err := repliesIn(value)
	if err == nil && (len(replies) != 1 || replies[0].usesTools() || p.Solution == "" || p.Work != nil) {
		err = errors.New("a pair needs a chosen and a rejected reply, each one message of text")
	}
	if err == nil {
		p.Rejected = replies[0].Content
	}
	return err
}

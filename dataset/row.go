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
		p.Context = []Message{{"system", system}}
	}
	history, _ := value(l.history).([]any)
	for _, turn := range history {
		if pair, _ := turn.([]any); len(pair) == 2 {
			p.Context = append(p.Context, Message{"user", cellText(pair[0])}, Message{"assistant", cellText(pair[1])})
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
	if p.Solution == "" {
		p.Solution = replyText(value(l.solution))
	}
	if loose, err = p.readGold(value(l.gold), l.gold != ""); err != nil && !goldOptional {
		return p, false, fmt.Errorf("field %q: %w", cmp.Or(l.gold, l.solution, l.question[0]), err)
	}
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
		if last := messages[len(messages)-1]; last.Role == "assistant" {
			p.Solution, messages = last.Content, messages[:len(messages)-1]
		}
		if len(messages) == 0 || messages[len(messages)-1].Role != "user" {
			return errors.New("the conversation must end with a user's message, or with the reply to one")
		}
		p.Context, text = append(p.Context, messages[:len(messages)-1]...), messages[len(messages)-1].Content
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

// replyText reads a solution, which TRL writes as text or as messages.
func replyText(value any) string {
	if messages, _ := conversation(value); messages != nil {
		return messages[len(messages)-1].Content
	}
	return cellText(value)
}

var roles = map[string]string{
	"system": "system", "developer": "system", "user": "user", "human": "user",
	"assistant": "assistant", "gpt": "assistant", "model": "assistant", "bot": "assistant",
}

// conversation reads OpenAI's or ShareGPT's messages, and returns nil for any other value.
func conversation(value any) (messages []Message, err error) {
	list, _ := value.([]any)
	if len(list) == 1 && notObject(list[0]) {
		return conversation(list[0])
	}
	if len(list) == 0 || slices.ContainsFunc(list, notObject) {
		return nil, nil
	}
	for i, item := range list {
		fields := columnsOf(item.(map[string]any))
		_, role, _ := find(fields, findAny(fields, "role", "from"))
		_, content, _ := find(fields, findAny(fields, "content", "value"))
		message := Message{Role: roles[strings.ToLower(cellText(role))]}
		if message.Role == "" {
			return nil, fmt.Errorf("message %d has the role %q; only system, user and assistant are read", i+1, cellText(role))
		}
		if message.Content, err = contentText(content); err != nil {
			return nil, fmt.Errorf("message %d: %w", i+1, err)
		}
		messages = append(messages, message)
	}
	return messages, nil
}

// contentText reads text, or a list of text parts.
func contentText(content any) (string, error) {
	if text, ok := scalarText(content); ok {
		return text, nil
	}
	parts, _ := content.([]any)
	var texts []string
	for _, part := range parts {
		if object, ok := part.(map[string]any); ok && object["type"] == "text" {
			texts = append(texts, cellText(object["text"]))
		}
	}
	if texts == nil || len(texts) < len(parts) {
		return "", errors.New("its content is not all text, and only text is read")
	}
	return strings.Join(texts, "\n"), nil
}

package dataset

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// readQuestion reads what the model is shown. A conversation brings its replies along.
func (l *layout) readQuestion(d *draft, row Columns) error {
	if system := cellText(valueAt(row, l.system)); system != "" {
		d.Context = []Message{newMessage("system", system)}
	}
	history, _ := valueAt(row, l.history).([]any)
	for _, turn := range history {
		if pair, _ := turn.([]any); len(pair) == 2 {
			d.Context = append(d.Context, newMessage("user", cellText(pair[0])))
			d.Context = append(d.Context, newMessage("assistant", cellText(pair[1])))
		}
	}
	if prefill, _ := valueAt(row, l.prefill).(string); !isEmpty(prefill) {
		d.Prefill = prefill
	}
	var texts map[string]string
	if l.template != nil {
		texts = make(map[string]string, len(l.shown))
	}
	for _, name := range l.shown {
		text, err := l.questionPart(d, row, name)
		if err != nil {
			return fmt.Errorf("field %q: %w", name, err)
		}
		if l.template != nil {
			texts[name] = text
		}
		d.addText(text)
	}
	if d.Question == "" && !l.forWorlds {
		name := l.question[len(l.question)-1]
		return fmt.Errorf("field %q: the question is empty; fill it in or remove the row", name)
	}
	if l.template != nil {
		d.Question = l.template.fill(texts)
	}
	if l.options.appended && !listsOptions(d.Question, l.options.of(row)) {
		d.Question = strings.TrimSpace(d.Question + "\n" + l.options.text(row))
	}
	d.Question = fillPlaceholders(d.Question, cellText(valueAt(row, l.placeholders)))
	return nil
}

func (d *draft) addText(text string) {
	if strings.HasPrefix(text, d.Question) { // the part before is empty, or this one repeats it
		d.Question = text
	} else if text != "" {
		d.Question += "\n" + text
	}
}

// In these columns, a list that a cell spells out is a list of passages, and is parsed. In other columns, such as an
// input, the list may be what the question asks about.
var passageNames = strings.Fields("context contexts passages paragraphs documents")

// questionPart returns the text that a column adds to the question.
func (l *layout) questionPart(d *draft, row Columns, name string) (string, error) {
	value := l.messagesAt(row, name)
	if l.textOnly && slices.Contains(passageNames, plainName(name)) {
		value = parseCell(value)
	}
	text, scalar := scalarText(value)
	switch {
	case l.options.areAll(row, name):
		return l.options.text(row), nil
	case !slices.Contains(l.question, name):
		return l.contextText(row, name, value), nil
	case scalar:
		return text, nil
	}
	messages, err := l.conversation(value)
	if messages != nil {
		return l.addConversation(d, row, name, messages)
	}
	isContext := slices.Contains(l.beforeNames, plainName(name)) || slices.Contains(l.afterNames, plainName(name))
	if (l.template != nil || (isContext && len(l.question) > 1)) && !hasRoles(value) {
		return renderColumn(name, value), nil
	}
	if err != nil {
		return "", err
	}
	list, isList := value.([]any)
	hasNoText := func(item any) bool { return cellText(item) == "" }
	if !isList || len(list) > len(letters) || slices.ContainsFunc(list, hasNoText) {
		return "", errors.New("it is neither text nor a list of messages; " +
			"reach inside it with --map question=COLUMN.FIELD, or show all of it with --prompt")
	}
	choices := make([]option, len(list))
	for i, item := range list {
		choices[i].text = cellText(item)
	}
	return withLetters(choices), nil
}

// contextText returns a passage, a table or an input, unless the question has it already.
func (l *layout) contextText(row Columns, name string, value any) string {
	text := renderColumn(name, value)
	if len(text) >= minRepeatLength {
		for _, part := range l.question {
			if strings.Contains(cellText(valueAt(row, part)), text) {
				return ""
			}
		}
	}
	if text != "" && plainName(name) == "unit" {
		return "Unit: " + text
	}
	return text
}

// renderColumn leaves a schema that is an object as JSON, in which a model will have met it.
func renderColumn(name string, value any) string {
	if isJSONObject(value) && !isEmpty(value) && strings.HasSuffix(plainName(name), "schema") {
		return jsonText(value)
	}
	return render(value)
}

func hasRoles(value any) bool {
	list, _ := value.([]any)
	return len(list) > 0 && isMessage(list[0])
}

func isMessage(value any) bool {
	fields, _ := value.(map[string]any)
	return roleOf(fields) != "" && fieldOf(fields, "content", "value") != nil
}

// addConversation sets the context and the replies, and returns the last user's message.
func (l *layout) addConversation(d *draft, row Columns, name string, messages []Message) (string, error) {
	asked := afterQuestion(messages)
	if asked == 0 || (asked < len(messages) && messages[len(messages)-1].Role != "assistant") {
		return "", errors.New("the conversation must end with a user's message, or with the reply to one")
	}
	if prefill, isPrefill := l.prefillIn(row, name, messages[asked:]); isPrefill {
		d.Prefill = prefill
		messages = messages[:asked]
	}
	// An answer's column belongs to the last question, so only a row without one can end at an earlier reply.
	if isEmpty(valueAt(row, l.gold)) && l.solution == "" {
		messages = throughLastTrained(messages)
		asked = afterQuestion(messages)
	}
	d.setReplies(messages[asked:])
	d.Context = append(d.Context, messages[:asked-1]...)
	return messages[asked-1].Content, nil
}

// throughLastTrained drops the exchanges at the end that teach nothing, if an earlier one does.
func throughLastTrained(messages []Message) []Message {
	for kept := messages; ; {
		asked := afterQuestion(kept)
		replies := kept[asked:]
		switch {
		case asked == 0 || len(replies) == 0 || replies[len(replies)-1].Role != "assistant":
			return messages
		case slices.ContainsFunc(replies, isTrained):
			return kept
		}
		kept = kept[:asked-1]
	}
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

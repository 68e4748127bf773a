package dataset

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A layout says which columns hold what.
type layout struct {
	*edition
	// question has the columns that are the question itself, and shown has those and all that stands around them.
	question, shown []string
	template        template
	// chat is true if the question is a conversation, whose last reply is the solution.
	chat                              bool
	gold, solution, rejected          string
	id, system, history, placeholders string
	// goldRole is the role under which --map names the gold's column, if it does.
	goldRole string
	// longGolds is [Options.LongGolds].
	longGolds bool
	tests     testColumns

	// The fields below are found by a survey of the whole file.

	options                                      options
	accepted, verdict, prefill, reasoning, tools string
	media                                        []string
	// goldIsLate is true if the first row has no column for the gold, so that others may go without one too.
	goldIsLate bool
	// textOnly is true where a cell can only spell out a list, as in CSV.
	textOnly bool
	// someAnswered is true if any row has a gold, and numberLists if all the lists among the golds hold numbers.
	someAnswered, numberLists bool

	// lastGoldColumns is the result of goldColumns for the row before.
	lastGoldColumns []string
}

// findLayout finds the columns' roles from one row, or from a table's header.
func findLayout(row Columns, m mapping, goldOptional bool) (*layout, error) {
	if err := m.check(row); err != nil {
		return nil, err
	}
	l := &layout{
		edition:   m.edition,
		question:  m.question,
		template:  m.template,
		gold:      m.answer,
		goldRole:  m.answerRole,
		solution:  m.solution,
		longGolds: m.longGolds,
	}
	l.findPair(row)
	if l.question == nil {
		l.question = l.guessQuestion(row)
	}
	l.findTests(row)
	if l.question == nil {
		return nil, missingColumn(row, "no column holds the question; "+
			"name it with --map question=COLUMN,answer=COLUMN, or make it of several with --prompt")
	}
	l.shown = l.question
	l.id = findAny(row, "id", "uniqueid")
	l.system = findAny(row, "system", "systemprompt")
	l.history = findAny(row, "history")
	l.placeholders = findAny(row, "numbers")
	if l.solution == "" {
		l.solution = findAny(row, l.solutionNames...)
	}
	messages := l.firstConversation(row)
	l.chat = messages != nil
	answered := l.solution != "" || (l.chat && messages[len(messages)-1].Role == "assistant")
	if !answered { // a rejected reply means nothing without a chosen one
		l.rejected = ""
	}
	if l.gold == "" {
		l.gold = l.guessGold(row, answered)
	}
	if l.gold == "" && !answered && !goldOptional && !l.tests.found() {
		return nil, missingColumn(row, "no column holds the answer; name it with --map answer=COLUMN, "+
			"or do without: train with a reward that needs no gold, or eval with --no-gold")
	}
	return l, nil
}

// check refuses a named column that is not there.
func (m mapping) check(row Columns) error {
	for i, name := range append([]string{m.answer, m.solution}, m.question...) {
		switch {
		case name == "" || findAny(row, name) != "":
		case i >= 2 && m.template != nil:
			return missingColumn(row, fmt.Sprintf("--prompt names the column %q, which is not there; "+
				"for braces that are plain text, write {{%[1]s}}", name))
		default:
			return missingColumn(row, fmt.Sprintf("--map names the column %q, which is not there", name))
		}
	}
	return nil
}

func (l *layout) firstConversation(row Columns) []Message {
	for _, name := range l.question {
		if messages, _ := l.conversation(l.messagesAt(row, name)); messages != nil {
			return messages
		}
	}
	return nil
}

// guessQuestion returns the question's columns by their usual names, or nil.
func (l *layout) guessQuestion(row Columns) []string {
	// A row may hold its question twice, as rltool's own RL sets do. The messages are what the model is to see.
	for _, name := range []string{"prompt", "messages"} {
		spelled := findAny(row, name)
		if messages, _ := l.conversation(l.messagesAt(row, spelled)); messages != nil {
			return []string{spelled}
		}
	}
	question := findAny(row, l.questionNames...)
	if question == "" {
		return nil
	}
	if object, isObject := valueAt(row, question).(map[string]any); isObject {
		if field := findAny(columnsOf(object), l.questionFields...); field != "" {
			return []string{question + "." + field}
		}
	}
	if input := findAny(row, "input"); plainName(question) == "instruction" && input != "" { // Alpaca
		return []string{question, input}
	}
	if lead := findAny(row, l.leadNames...); lead != "" {
		if value := valueAt(row, lead); value == nil || cellText(value) != "" || value == "" {
			return []string{lead, question}
		}
	}
	return []string{question}
}

// guessGold returns the gold's column by its usual names, or "". answered says that the row has a reply.
func (l *layout) guessGold(row Columns, answered bool) string {
	gold := findAny(row, l.goldNames...)
	if gold == "" && plainName(l.question[0]) == "q" {
		gold = findAny(row, "a")
	}
	if gold != "" || answered || l.spareGoldNames == nil {
		return gold
	}
	// Beside a question about a database, as in Spider, the query is the answer.
	query := findAny(row, "query")
	if findAny(row, "dbid", "schema", "dbschema") == "" || slices.Contains(l.question, query) {
		query = ""
	}
	return cmp.Or(findAny(row, l.spareGoldNames...), query)
}

// missingColumn returns an error that states the problem, and lists the columns that the row does have.
func missingColumn(row Columns, problem string) error {
	var names []string
	for _, column := range row {
		if column.Name != "" {
			names = append(names, column.Name)
		}
	}
	if len(names) == 0 {
		return errors.New(problem + ". It has no columns")
	}
	return errors.New(problem + ". The columns are: " + quoted(names, 50))
}

// quoted lists names, up to a limit.
func quoted(names []string, limit int) string {
	var each []string
	for _, name := range names[:min(len(names), limit)] {
		each = append(each, fmt.Sprintf("%.40q", name))
	}
	if len(names) > limit {
		return fmt.Sprintf("%s and %d more", strings.Join(each, ", "), len(names)-limit)
	}
	return strings.Join(each, ", ")
}

func (l *layout) String() string {
	text := "question = " + strings.Join(l.shown, " + ")
	if l.template != nil {
		text = "question = --prompt with " + strings.Join(l.shown, ", ")
	} else if l.options.appended {
		text += " + " + strings.Join(l.options.columns, " + ")
	}
	switch {
	case l.gold != "":
		text += ", answer = " + l.gold + keyDescriptions[l.options.key]
	case l.tests.found():
	case l.solution != "":
		text += ", answer = the end of " + l.solution
	case l.chat:
		text += ", answer = the end of its last reply, if any"
	}
	for _, role := range [][2]string{
		{"tests", cmp.Or(l.tests.asserts, l.tests.check)},
		{"accepted", l.accepted},
		{"solution", l.solution},
		{"rejected", l.rejected},
		{"good or bad", l.verdict},
		{"prefill", l.prefill},
		{"reasoning", l.reasoning},
	} {
		if role[1] != "" {
			text += ", " + role[0] + " = " + role[1]
		}
	}
	return text
}

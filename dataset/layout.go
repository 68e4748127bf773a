package dataset

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/width"

	"github.com/rltool/rltool/internal/usage"
)

// The usual names of columns as plainName gives them, the likeliest first. A dot reaches into an object.
var (
	questionNames = strings.Fields("question problem prompt messages conversations conversation instruction query squestion " +
		"questiontext questions input q task 问题 题目 题干 提问 問題 題目 frage aufgabe")
	goldNames = strings.Fields("finalanswer groundtruth rewardmodel.groundtruth gold goldanswer correctanswer expectedanswer " +
		"answer answers answerkey target label lsolutions expected result 答案 标准答案 正确答案 参考答案 antwort ergebnis")
	solutionNames = strings.Fields("solution completion output response 解答 回答 解析 lösung")
	// These belong before the question: SVAMP's body, a reading task's passage.
	leadNames = []string{"body", "context", "passage"}
	// A question without these makes no sense, but how to show them is the user's choice.
	choiceNames = []string{"choices", "options", "选项", "b"}
)

// plainName ignores case, width, spaces and punctuation.
func plainName(name string) string { return strings.Map(plainRune, name) }

// plainRune is -1 for a character that does not count.
func plainRune(r rune) rune {
	if r >= utf8.RuneSelf {
		r = cmp.Or(width.LookupRune(r).Folded(), r)
	}
	if unicode.IsLetter(r) || unicode.IsDigit(r) {
		return unicode.ToLower(r)
	}
	return -1
}

// hasPlainName is plainName(name) == plain, but stops at the first difference.
// The search for a header asks this of every cell for every usual name, and a cell may be a page of text.
func hasPlainName(name, plain string) bool {
	for _, r := range name {
		if r = plainRune(r); r < 0 {
			continue
		}
		wanted, size := utf8.DecodeRuneInString(plain)
		if r != wanted {
			return false
		}
		plain = plain[size:]
	}
	return plain == ""
}

// find returns the value under a name or a dotted path, and how the row spells it.
func find(row Columns, path string) (spelled string, value any, ok bool) {
	i := slices.IndexFunc(row, func(c Column) bool { return c.Name == path })
	if i < 0 {
		plain := plainName(path)
		i = slices.IndexFunc(row, func(c Column) bool { return plain != "" && hasPlainName(c.Name, plain) })
	}
	if i >= 0 {
		return row[i].Name, row[i].Value, true
	}
	if head, rest, dotted := strings.Cut(path, "."); dotted {
		outer, value, _ := find(row, head)
		if object, isObject := value.(map[string]any); isObject {
			inner, value, ok := find(columnsOf(object), rest)
			return outer + "." + inner, value, ok
		}
	}
	return "", nil, false
}

func findAny(row Columns, names ...string) string {
	for _, name := range names {
		if spelled, _, ok := find(row, name); ok {
			return spelled
		}
	}
	return ""
}

// A mapping is the columns that the user named.
type mapping struct {
	question         []string
	answer, solution string
}

func parseMapping(text string) (m mapping, err error) {
	for item := range strings.SplitSeq(text, ",") {
		switch role, columns, _ := strings.Cut(strings.TrimSpace(item), "="); {
		case text == "":
		case columns == "":
			return m, usage.Errorf("--map %q must look like question=A+B,answer=C", text)
		case role == "question":
			m.question = strings.Split(columns, "+")
		case role == "answer":
			m.answer = columns
		case role == "solution":
			m.solution = columns
		default:
			return m, usage.Unknown("--map role", role, "question", "answer", "solution")
		}
	}
	return m, nil
}

func (m mapping) byPosition() bool {
	_, err := strconv.Atoi(strings.Join(m.question, ""))
	return err == nil
}

func hasQuestion(row Columns, m mapping) bool {
	_, err := findLayout(row, m, true)
	return err == nil
}

// A layout says which columns hold what, as the first row spells them.
type layout struct {
	question                          []string
	gold, solution, rejected          string
	id, system, history, placeholders string
	// chat is true if the question is a conversation, whose last reply is the solution.
	chat bool
}

func findLayout(row Columns, m mapping, goldOptional bool) (*layout, error) {
	for _, name := range append([]string{m.answer, m.solution}, m.question...) {
		if name != "" && findAny(row, name) == "" {
			return nil, missing(row, fmt.Sprintf("--map names the column %q, which is not there", name))
		}
	}
	l := &layout{
		question: m.question, gold: m.answer, solution: m.solution,
		id: findAny(row, "id", "uniqueid"), system: findAny(row, "system", "systemprompt"),
		history: findAny(row, "history"), placeholders: findAny(row, "numbers"),
	}
	if chosen := findAny(row, "chosen"); chosen != "" && findAny(row, "rejected") != "" {
		l.solution, l.rejected = cmp.Or(l.solution, chosen), findAny(row, "rejected")
		// A chosen conversation may hold the question too, and what came before it.
		if messages, _ := conversation(row.Get(chosen)); l.question == nil && afterQuestion(messages) > 0 {
			l.question = []string{chosen}
		}
	}
	if l.question == nil {
		if l.question = usualQuestion(row); l.question == nil {
			return nil, missing(row, "no column holds the question; name it with --map question=COLUMN,answer=COLUMN")
		}
	}
	if l.solution == "" {
		l.solution = findAny(row, solutionNames...)
	}
	if l.gold == "" {
		if l.gold = findAny(row, goldNames...); l.gold == "" && plainName(l.question[0]) == "q" {
			l.gold = findAny(row, "a")
		}
	}
	_, question, _ := find(row, l.question[0])
	messages, _ := conversation(question)
	l.chat = messages != nil
	answered := l.chat && messages[len(messages)-1].Role == "assistant"
	if l.gold == "" && l.solution == "" && !answered && !goldOptional {
		return nil, missing(row, "no column holds the answer; name it with --map answer=COLUMN, or do without: train with a reward that needs no gold, or eval with --no-gold")
	}
	return l, nil
}

func usualQuestion(row Columns) []string {
	// A row may hold its question twice, as rltool's own RL sets do. The messages are what the model is to see.
	for _, name := range []string{"prompt", "messages"} {
		spelled, value, _ := find(row, name)
		if messages, _ := conversation(value); messages != nil {
			return []string{spelled}
		}
	}
	question := findAny(row, questionNames...)
	if question == "" {
		return nil
	}
	if input := findAny(row, "input"); plainName(question) == "instruction" && input != "" { // Alpaca
		return []string{question, input}
	}
	if lead := findAny(row, leadNames...); lead != "" {
		if _, value, _ := find(row, lead); value == nil || cellText(value) != "" || value == "" {
			return []string{lead, question}
		}
	}
	return []string{question}
}

func missing(row Columns, problem string) error {
	var names []string
	for _, column := range row {
		if column.Name != "" {
			names = append(names, fmt.Sprintf("%.40q", column.Name))
		}
	}
	if len(names) == 0 {
		return errors.New(problem + ". It has no columns")
	}
	return errors.New(problem + ". The columns are: " + strings.Join(names[:min(len(names), 50)], ", "))
}

func (l *layout) notices(row Columns) []string {
	if choices := findAny(row, choiceNames...); choices != "" && len(l.question) == 1 {
		return []string{fmt.Sprintf("the column %q is not shown to the model; to show it, use --map question=%s+%[1]s", choices, l.question[0])}
	}
	return nil
}

func (l *layout) String() string {
	text := "question = " + strings.Join(l.question, " + ")
	switch {
	case l.gold != "":
		text += ", answer = " + l.gold
	case l.solution != "":
		text += ", answer = the end of " + l.solution
	case l.chat:
		text += ", answer = the end of its last reply, if any"
	}
	if l.solution != "" {
		text += ", solution = " + l.solution
	}
	if l.rejected != "" {
		text += ", rejected = " + l.rejected
	}
	return text
}

package dataset

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/rltool/rltool/internal/base/number"
)

// readAnswer sets the gold, and the other answers that are right.
func (l *layout) readAnswer(d *draft, row Columns) (err error) {
	value := l.goldValue(row)
	hasColumn := l.gold != "" && (!l.goldIsLate || !isEmpty(value))
	if !l.richGolds {
		d.goldIsText, err = l.readGold(&d.Problem, value, hasColumn, d.Solution)
		return err
	}
	done := false
	if hasColumn {
		done, err = l.readJSONGold(d, row, value)
	}
	if !done && hasColumn {
		done, err = l.readOptionGold(d, row, value)
	}
	if !done && hasColumn {
		done, err = l.readList(d, value)
	}
	if !done {
		d.goldIsText, err = l.readGold(&d.Problem, value, hasColumn, afterReasoning(d.Solution))
	}
	if err != nil {
		return err
	}
	if bare, ok := withoutUnit(d.Gold); ok {
		d.Gold = bare
		d.goldIsText = true
	}
	others, _ := listedAnswers(parseCell(valueAt(row, l.accepted)))
	addAccepted(&d.Problem, others...)
	// A question that is answered by a boolean is mostly put so as to be answered by yes or no.
	if hasColumn {
		switch strings.ToLower(d.Gold) {
		case "true":
			addAccepted(&d.Problem, "yes")
		case "false":
			addAccepted(&d.Problem, "no")
		}
	}
	return nil
}

// goldValue returns the row's gold cell. A list of texts that the cell spells out is parsed. A list of numbers is left
// as text, since [0, 1] may be an interval.
func (l *layout) goldValue(row Columns) any {
	value := valueAt(row, l.gold)
	text, isText := value.(string)
	opensBracket := strings.HasPrefix(text, "[") || strings.HasPrefix(text, "{")
	if !l.richGolds || !isText || !opensBracket {
		return value
	}
	if l.goldRole == anyOfList || l.goldRole == allOfList {
		return parseCell(value)
	}
	if !l.textOnly && !strings.HasSuffix(plainName(l.gold), "answers") {
		return value
	}
	inner := parseCell(value)
	answers, kind := listedAnswers(inner)
	isIndex := len(answers) == 1 && l.options.columns != nil
	if kind != notAList && (answers == nil || isIndex || strings.ContainsAny(text, `'"`)) {
		return inner
	}
	return value
}

// unwrapSingle returns the item of a list of one, and any other value as it is.
func unwrapSingle(value any) any {
	if list, ok := value.([]any); ok && len(list) == 1 {
		return list[0]
	}
	return value
}

// A listKind is what the shape of a list says about its items.
type listKind int

const (
	notAList listKind = iota
	// A plainList may hold several ways to put one answer, or the parts of one.
	plainList
	// Any one of the alternatives is right.
	alternatives
	// DROP's spans make up one answer. Its validation split lists the spans of several people.
	spans
)

// listedAnswers reads a plain list, SQuAD's spans of text, TriviaQA's value with its aliases, and DROP's spans.
func listedAnswers(value any) (answers []string, kind listKind) {
	items, isList := value.([]any)
	kind = plainList
	switch object, _ := value.(map[string]any); {
	case isList:
	case object["aliases"] != nil:
		aliases, _ := object["aliases"].([]any)
		items = append([]any{object["value"]}, aliases...)
		kind = alternatives
	case object["spans"] != nil && object["number"] == nil:
		items, _ = object["spans"].([]any)
		kind = spans
	case len(object) == 1 && object["target"] != nil:
		return listedAnswers(object["target"])
	default:
		items, isList = object["text"].([]any)
		if !isList {
			return nil, notAList
		}
		kind = alternatives
	}
	for _, item := range items {
		if span, _ := item.(map[string]any); span["text"] != nil {
			item = span["text"]
			kind = alternatives
		}
		text, scalar := scalarText(item)
		if !scalar {
			return nil, notAList
		}
		if text != "" {
			answers = append(answers, text)
		}
	}
	return answers, kind
}

// readList reads a gold that is a list of answers. For any other value, done is false.
func (l *layout) readList(d *draft, value any) (done bool, err error) {
	answers, kind := listedAnswers(value)
	isOneAnswer := kind == plainList && len(answers) == 1 && notObject(value) && cellText(unwrapSingle(value)) != ""
	switch {
	case kind == notAList || isOneAnswer:
		return false, nil
	case answers == nil && l.someAnswered:
		return true, skipError{"the list of answers is empty"}
	case answers == nil:
		return true, errors.New("the list of answers is empty; fill it in or remove the row")
	case l.goldRole == allOfList:
		answers = []string{strings.Join(answers, ", ")}
	case l.goldRole == anyOfList || kind == alternatives || allSame(answers):
		// Any one of them is right.
	case kind == spans:
		answers = joinSpans(answers)
		d.remark(fmt.Sprintf("the spans that are given most often were read as the parts of one answer; "+
			"if any one is right, use --map %s=%s", anyOfList, l.gold))
	case slices.Contains(l.acceptedNames, plainName(l.gold)):
		// The column's name says that any one is right.
	case l.numberLists:
		// They may be the roots of an equation or a sorted list, and a model would be paid for any one of them.
		return true, fmt.Errorf("the answer is a list of numbers; use --map %s=%s if any one is right, "+
			"or --map %s=%[2]s if they are one answer", anyOfList, l.gold, allOfList)
	default:
		d.remark(fmt.Sprintf("any answer in the list counts as right; "+
			"if they are the parts of one answer, use --map %s=%s", allOfList, l.gold))
	}
	d.Gold = answers[0]
	d.goldIsText = true
	addAccepted(&d.Problem, answers[1:]...)
	return true, nil
}

func allSame(answers []string) bool {
	return !slices.ContainsFunc(answers, func(answer string) bool {
		return plainNumber(answer, number.Point) != plainNumber(answers[0], number.Point)
	})
}

// joinSpans keeps the spans that the most people gave. They are one answer, unless one is a longer form of another.
func joinSpans(given []string) []string {
	counts := map[string]int{}
	most := 0
	for _, span := range given {
		counts[span]++
		most = max(most, counts[span])
	}
	var kept []string
	for _, span := range given {
		if counts[span] == most {
			kept = append(kept, span)
		}
		delete(counts, span)
	}
	shortest := slices.MinFunc(kept, func(a, b string) int { return len(a) - len(b) })
	lacksShortest := func(span string) bool { return !strings.Contains(" "+span+" ", " "+shortest+" ") }
	if !slices.ContainsFunc(kept, lacksShortest) {
		return kept
	}
	return []string{strings.Join(kept, ", ")}
}

// listsHoldNumbers reports whether every list of different answers in the file is one of numbers.
func (l *layout) listsHoldNumbers(s survey) bool {
	found := false
	for _, row := range s.rows {
		answers, kind := listedAnswers(l.goldValue(row))
		if kind != plainList || allSame(answers) {
			continue
		}
		if slices.ContainsFunc(answers, func(answer string) bool { return !isNumber(answer) }) {
			return false
		}
		found = true
	}
	return found
}

// addAccepted adds right answers to a problem, without their units and without repeats.
func addAccepted(p *Problem, answers ...string) {
	if len(answers) == 0 {
		return
	}
	seen := map[string]bool{p.Gold: true}
	all := slices.Concat(p.Accepted, answers)
	p.Accepted = nil
	for _, answer := range all {
		bare, _ := withoutUnit(answer)
		if !seen[bare] {
			seen[bare] = true
			p.Accepted = append(p.Accepted, bare)
		}
	}
}

var (
	unitInBrackets = regexp.MustCompile(`^(\S+(?: \d+/\d+)?) ?[(（]([\pL$€£¥%°][\pL$%°²³/.' -]*(?:\^?[23])?)[)）]$`)
	// These change the value, or offer another.
	notUnit = regexp.MustCompile(`(?i)^(?:(?:mod|modulo|base|or|and|not|pi|hundred|thousand|[mb]illion|trillion)s?\b|` +
		`[π万亿千]|[a-fi-knp-rt-z](?:$|[^\pL]))`)
)

// withoutUnit reads "9 (apples)", as ASDiv writes its answers.
func withoutUnit(answer string) (string, bool) {
	if !strings.HasSuffix(answer, ")") && !strings.HasSuffix(answer, "）") {
		return answer, false
	}
	parts := unitInBrackets.FindStringSubmatch(answer)
	if parts == nil || !isNumber(parts[1]) || notUnit.MatchString(parts[2]) {
		return answer, false
	}
	return parts[1], true
}

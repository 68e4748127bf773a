package dataset

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

var truths = map[string]bool{"true": true, "1": true, "1.0": true, "false": false, "0": false, "0.0": false}

// parseBool reads a boolean, as JSON, a table or a column of numbers writes it.
func parseBool(value any) (truth, ok bool) {
	if text := cellText(value); len(text) <= len("false") {
		truth, ok = truths[strings.ToLower(text)]
	}
	return truth, ok
}

// findVerdict finds the column that marks each row's reply as good or bad, as KTO's label does.
// In a file without replies, or whose replies say what the label says, the label is the answer.
func (l *layout) findVerdict(s survey) (notices []string) {
	if l.rejected != "" || (l.solution == "" && !l.chat) {
		return nil
	}
	for _, name := range l.verdictNames {
		column := findFilled(s.sample, name)
		isNamed := (l.goldRole != "" && findAny(s.sample, l.gold) == column) || slices.Contains(l.question, column)
		if column == "" || isNamed || !l.judgesReplies(s, column) {
			continue
		}
		l.verdict = column
		if l.gold != column {
			return nil
		}
		others := slices.DeleteFunc(slices.Clone(s.sample), func(c Column) bool { return c.Name == column })
		l.gold = l.guessGold(others, true)
		return []string{fmt.Sprintf("%q was read as saying whether a row's reply is good, as in KTO; "+
			"if it is the answer, use --map answer=%[1]s", column)}
	}
	return nil
}

// judgesReplies reports whether a column says that each reply is good or bad, and is not the answer itself.
func (l *layout) judgesReplies(s survey, column string) bool {
	isLabel := plainName(column) == "label"
	if isLabel && isNumber(cellText(valueAt(s.sample, column))) && findFilled(s.sample, l.optionNames...) != "" {
		return false // it is an index
	}
	if slices.ContainsFunc(s.rows, func(row Columns) bool {
		value := valueAt(row, column)
		_, isBoolean := parseBool(value)
		return !isBoolean && !isEmpty(value) && plainName(column) != "weight"
	}) {
		return false
	}
	// A label is a class, and so the answer, if each reply states it, or if each of its values always comes with the
	// same reply, as 1 may with "positive".
	replies := 0
	allStated := true
	oneReplyPerValue := true
	replyOf := map[bool]string{}
	for _, row := range s.rows {
		var d draft
		truth, given := parseBool(valueAt(row, column))
		if !given || l.readQuestion(&d, row) != nil || l.readReplies(&d, row) != nil {
			continue
		}
		if d.Solution == "" && d.Work == nil {
			continue
		}
		replies++
		answer, isBoolean := statedBool(d.Solution)
		allStated = allStated && isBoolean && answer == truth
		replyOf[truth] = cmp.Or(replyOf[truth], d.Solution)
		oneReplyPerValue = oneReplyPerValue && replyOf[truth] == d.Solution && replyOf[!truth] != d.Solution
		if !isLabel || (!allStated && !oneReplyPerValue) {
			return true
		}
	}
	return !allStated && (replies < minRowsForClasses || len(replyOf) < 2)
}

// In fewer rows, replies may follow their labels by chance.
const minRowsForClasses = 4

// statedBool reads a reply whose answer is true, false, yes, no, 1 or 0.
func statedBool(reply string) (truth, ok bool) {
	answer := afterReasoning(reply)
	if final, marked := finalAnswer(answer); marked {
		answer = final
	}
	word, _, _ := strings.Cut(strings.ToLower(answer), " ")
	word = strings.TrimRight(word, ".,!")
	if word == "yes" || word == "no" {
		return word == "yes", true
	}
	return parseBool(word)
}

func (l *layout) skipIfMarkedBad(row Columns) error {
	if good, given := parseBool(valueAt(row, l.verdict)); given && !good {
		return skipError{fmt.Sprintf("%q marks the reply as bad", l.verdict)}
	}
	return nil
}

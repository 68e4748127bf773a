package dataset

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// A survey is all the rows of a file. Some things show only in the whole: a column that the first row lacks,
// whether an index counts from 0, whether a label is an answer.
type survey struct {
	rows []Columns
	// sample has every column, with its first value that is not empty.
	sample Columns
	// textOnly is true if the cells can hold no lists.
	textOnly bool
}

func newSurvey(rows []Columns, textOnly bool) survey {
	s := survey{rows: rows, sample: slices.Clone(rows[0]), textOnly: textOnly}
	places := make(map[string]int, len(s.sample))
	for i, column := range slices.Backward(s.sample) {
		places[cmp.Or(plainName(column.Name), column.Name)] = i
	}
	for _, row := range rows[1:] {
		for i, column := range row {
			if i >= len(s.sample) || s.sample[i].Name != column.Name {
				name := cmp.Or(plainName(column.Name), column.Name)
				if _, known := places[name]; !known {
					places[name] = len(s.sample)
					s.sample = append(s.sample, column)
				}
				i = places[name]
			}
			if isEmpty(s.sample[i].Value) {
				s.sample[i].Value = column.Value
			}
		}
	}
	return s
}

// layout returns the layout of the whole file, and what the user should know of the choices that it took.
func (s survey) layout(m mapping, goldOptional bool) (l *layout, notices []string, err error) {
	if !m.everyRow {
		if l, err = findLayout(s.rows[0], m, goldOptional); err != nil {
			return nil, nil, err
		}
		return l, nil, l.checkTemplate(s.sample)
	}
	s.includeFields(append([]string{m.answer, m.solution}, m.question...))
	if l, err = findLayout(s.sample, m, goldOptional); err != nil {
		return nil, nil, err
	}
	if first, err := findLayout(s.rows[0], m, true); err == nil {
		l.keepChoicesOf(first)
	}
	notices = l.findVerdict(s)
	l.findExtraColumns(s.sample)
	l.textOnly = s.textOnly
	l.someAnswered = !isEmpty(valueAt(s.sample, l.gold))
	l.findOptions(s)
	if m.question == nil && !l.chat && !m.forWorlds {
		l.addContextColumns(s.sample)
	} else {
		l.placeNamedOptions(s.sample)
	}
	notices = append(notices, l.findKey(s)...)
	l.numberLists = l.listsHoldNumbers(s)
	return l, notices, l.checkTemplate(s.sample)
}

// includeFields makes the sample show each named field of an object that any row has.
func (s survey) includeFields(paths []string) {
	for _, path := range paths {
		if !strings.Contains(path, ".") || findAny(s.sample, path) != "" {
			continue
		}
		at := slices.IndexFunc(s.rows, func(row Columns) bool { return findAny(row, path) != "" })
		if at < 0 {
			continue
		}
		name := columnOf(s.rows[at], path)
		if i := slices.IndexFunc(s.sample, func(c Column) bool { return c.Name == name }); i >= 0 {
			s.sample[i].Value = mergeFields(s.sample[i].Value, s.rows[at].Get(name))
		}
	}
}

func mergeFields(old, added any) any {
	merged := map[string]any{}
	for _, field := range slices.Concat(fieldsOf(old), fieldsOf(added)) {
		merged[field.Name] = field.Value
	}
	return merged
}

// keepChoicesOf lets a later row add to the first row's layout, and not take a role from one of its columns.
func (l *layout) keepChoicesOf(first *layout) {
	if slices.ContainsFunc(first.question, func(name string) bool { return !slices.Contains(l.question, name) }) {
		l.question = first.question
		l.shown = first.shown
		l.chat = first.chat
	}
	l.goldIsLate = first.gold == ""
	l.gold = cmp.Or(first.gold, l.gold)
	if l.rejected == first.rejected {
		l.solution = cmp.Or(first.solution, l.solution)
	}
}

// findExtraColumns finds the columns that add to the answer or the reply, and those that cannot be read.
func (l *layout) findExtraColumns(sample Columns) {
	if accepted := findFilled(sample, l.acceptedNames...); accepted != l.gold {
		_, isFlag := parseBool(valueAt(sample, accepted))
		if l.gold != "" && !isFlag && !slices.Contains(l.question, accepted) {
			l.accepted = accepted
		}
	}
	l.prefill = findFilled(sample, l.prefillNames...)
	l.tools = findFilled(sample, l.toolNames...)
	// A column of that name may also be a switch, which says "on" or "off".
	reasoning := findFilled(sample, l.reasoningNames...)
	isProse := strings.ContainsAny(cellText(valueAt(sample, reasoning)), " \n。，")
	if isProse && l.rejected == "" && !l.isAnswer(reasoning) && !slices.Contains(l.question, reasoning) {
		l.reasoning = reasoning
	}
	for _, column := range sample {
		if l.mediaColumn.MatchString(plainName(column.Name)) && !slices.Contains(l.question, column.Name) {
			l.media = append(l.media, column.Name)
		}
	}
}

// isAnswer reports whether a column holds the answer, a reply, or a verdict on one.
func (l *layout) isAnswer(name string) bool {
	for _, answer := range []string{l.gold, l.solution, l.rejected, l.accepted, l.verdict} {
		if answer != "" && plainName(answer) == plainName(name) {
			return true
		}
	}
	return false
}

// addContextColumns shows what a question cannot be answered without: its passages, tables, inputs and options.
func (l *layout) addContextColumns(sample Columns) {
	main := l.question[0]
	if slices.Contains(l.leadNames, plainName(main)) {
		main = l.question[1]
	}
	before := l.columnsNamed(sample, l.beforeNames, main)
	after := l.columnsNamed(sample, l.afterNames, main)
	l.shown = slices.Concat(before, []string{main}, after)
	// TabMWP gives the unit of the answer apart from the question.
	if unit := findFilled(sample, "unit"); unit != "" && findAny(sample, "tabletitle") != "" {
		l.shown = append(l.shown, unit)
	}
	l.options.appended = l.options.columns != nil
	l.options.shown = l.options.appended
}

// columnsNamed returns the filled columns with these names, and numbered ones such as passage_2 and context_b.
func (l *layout) columnsNamed(sample Columns, names []string, except string) (found []string) {
	ranks := map[string]int{}
	for _, column := range sample {
		plain := plainName(column.Name)
		rank := slices.Index(names, plain)
		if rank < 0 && plain != "" && strings.Contains("123456789abcd", plain[len(plain)-1:]) {
			rank = slices.Index(names, plain[:len(plain)-1])
		}
		_, isFlag := column.Value.(bool)
		taken := column.Name == except || strings.HasPrefix(except, column.Name+".") || l.isAnswer(column.Name)
		if rank >= 0 && !isFlag && !taken && !isEmpty(column.Value) {
			found = append(found, column.Name)
			ranks[column.Name] = rank
		}
	}
	slices.SortStableFunc(found, func(a, b string) int {
		return cmp.Or(ranks[a]-ranks[b], cmp.Compare(plainName(a), plainName(b)))
	})
	return found
}

// checkTemplate refuses a template that would show the model the answer.
func (l *layout) checkTemplate(sample Columns) error {
	for _, name := range l.template.columns() {
		spelled := findAny(sample, name) + "."
		if messages, _ := l.conversation(l.messagesAt(sample, name)); afterQuestion(messages) > 0 {
			continue // only its question is shown
		}
		for _, answer := range []string{l.gold, l.solution, l.rejected, l.accepted, l.verdict} {
			path := findAny(sample, answer) + "."
			if answer != "" && (strings.HasPrefix(spelled, path) || strings.HasPrefix(path, spelled)) {
				return fmt.Errorf("--prompt names the column %q, which would show the model the answer. "+
					"For braces that are plain text, write {{%[1]s}}; "+
					"if another column is the answer or the solution, name it with --map", name)
			}
		}
	}
	return nil
}

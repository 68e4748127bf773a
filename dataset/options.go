package dataset

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// options says where a file keeps the options of its multiple-choice questions.
type options struct {
	// columns is one with all the options, or one for each.
	columns []string
	// shown is true if the model sees them with their letters, and appended if they follow the rest of the question.
	shown, appended bool
	// countFromOne is true if the columns are numbered from 1.
	countFromOne bool
	key          key
}

// An option has the label by which the file's answers may name it. The model sees a letter in its place.
type option struct{ label, text string }

const letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

func (l *layout) findOptions(s survey) {
	for _, name := range l.optionNames {
		if spelled := findFilled(s.sample, name); spelled != "" && !l.isAnswer(spelled) {
			l.options.columns = []string{spelled}
			return
		}
	}
	var prefixes []string
	byPrefix := map[string]map[string]string{}
	for _, column := range s.sample {
		parts := l.optionColumn.FindStringSubmatch(plainName(column.Name))
		if parts == nil || l.isAnswer(column.Name) {
			continue
		}
		prefix, suffix := parts[1], parts[2]
		if byPrefix[prefix] == nil {
			prefixes = append(prefixes, prefix)
			byPrefix[prefix] = map[string]string{}
		}
		byPrefix[prefix][suffix] = column.Name
	}
	for _, prefix := range prefixes {
		found := optionSeries(byPrefix[prefix], prefix != "")
		if len(found.columns) >= 2 && l.areOptions(s, prefix, found) {
			l.options = found
			return
		}
	}
}

// optionSeries returns the columns that end in a, b, c, or else in 0, 1, 2 or 1, 2, 3.
func optionSeries(bySuffix map[string]string, numbered bool) (found options) {
	found.countFromOne = bySuffix["a"] == "" && bySuffix["0"] == ""
	for i := range len(letters) {
		suffix := strings.ToLower(letters[i : i+1])
		if numbered && found.countFromOne {
			suffix = strconv.Itoa(i + 1)
		} else if numbered && bySuffix["a"] == "" {
			suffix = strconv.Itoa(i)
		}
		if bySuffix[suffix] == "" {
			break
		}
		found.columns = append(found.columns, bySuffix[suffix])
	}
	return found
}

// areOptions asks for evidence where the names are vague: a and b may be operands, and answer1 another right answer.
func (l *layout) areOptions(s survey, prefix string, found options) bool {
	if !slices.Contains([]string{"", "answer", "ans", "sol", "op"}, prefix) {
		return true
	}
	fits := l.countFits(s, found)
	best := fits.rows[byLabel]
	if prefix != "" || len(found.columns) > 2 {
		best = max(best, fits.rows[fromZero], fits.rows[fromOne])
	}
	if (prefix == "" || prefix == "op") && len(found.columns) > 2 {
		best = max(best, fits.rows[byText])
	}
	if fits.answered == 0 {
		return len(found.columns) > 3
	}
	return best*10 >= fits.answered*9
}

// has reports whether a path names the options, or a part of them.
func (o options) has(row Columns, path string) bool {
	spelled := findAny(row, path)
	return slices.ContainsFunc(o.columns, func(column string) bool {
		return spelled == column || strings.HasPrefix(spelled, column+".")
	})
}

// areAll reports whether a path names all of a row's options.
func (o options) areAll(row Columns, path string) bool {
	if len(o.columns) != 1 {
		return false
	}
	spelled := findAny(row, path)
	return spelled == o.columns[0] || spelled == o.columns[0]+".text"
}

// placeNamedOptions shows the options where the user has put them, and not at all if the user left them out.
func (l *layout) placeNamedOptions(sample Columns) {
	rest := slices.DeleteFunc(slices.Clone(l.shown), func(name string) bool { return l.options.has(sample, name) })
	named := len(l.shown) - len(rest)
	l.options.shown = named > 0
	if l.template == nil && named > 1 && named == len(l.options.columns) && len(rest) > 0 {
		l.shown = rest
		l.options.appended = true
	}
}

// of returns a row's options. It is nil if the row has none, or has them as prose.
func (o options) of(row Columns) []option {
	if len(o.columns) == 1 {
		return optionsIn(valueAt(row, o.columns[0]))
	}
	values := make([]any, len(o.columns))
	for i, name := range o.columns {
		values[i] = valueAt(row, name)
	}
	return optionsIn(values)
}

// optionsIn reads a list of texts, a list of objects with a label and a text, those as two lists, or texts by label.
func optionsIn(value any) (found []option) {
	value = parseCell(value)
	list, _ := value.([]any)
	if object, isObject := value.(map[string]any); isObject {
		list = transpose(columnsOf(object))
		if list == nil {
			list = labelledTexts(columnsOf(object))
		}
	}
	for _, item := range list {
		if notObject(item) {
			found = append(found, option{text: inline(item)})
			continue
		}
		// Any other field may say which option is right.
		fields := fieldsOf(item)
		text := findAny(fields, "text", "value", "content", "option", "choice", "choices", "answer")
		if text == "" {
			return nil
		}
		label := cellText(valueAt(fields, findAny(fields, "label", "key", "letter")))
		found = append(found, option{label, inline(fields.Get(text))})
	}
	for len(found) > 0 && found[len(found)-1].text == "" { // other rows have more
		found = found[:len(found)-1]
	}
	return withoutOwnLetters(found)
}

var shortLabel = regexp.MustCompile(`^(?:option|choice)?([a-z]|\d\d?)$`)

// labelledTexts reads {"A": "ice", "B": "wax"}.
func labelledTexts(fields Columns) (list []any) {
	// Shorter names come first, so that 10 follows 9.
	slices.SortStableFunc(fields, func(a, b Column) int { return cmp.Compare(len(a.Name), len(b.Name)) })
	for _, field := range fields {
		label := shortLabel.FindStringSubmatch(plainName(field.Name))
		if label == nil {
			return nil
		}
		list = append(list, map[string]any{"label": label[1], "text": field.Value})
	}
	return list
}

var ownLetter = regexp.MustCompile(`(?s)^[(（]?([A-Za-z]) ?[.):、．）：]\s*(.+)$`)

// withoutOwnLetters takes "A)" and "(B)" off options that all begin so.
func withoutOwnLetters(given []option) []option {
	var bare []option
	for i, o := range given {
		parts := ownLetter.FindStringSubmatch(o.text)
		if parts == nil || strings.Index(letters, strings.ToUpper(parts[1])) != i {
			return given
		}
		bare = append(bare, option{o.label, parts[2]})
	}
	return bare
}

// withLetters writes each option on a line, after its letter. If there are more options than letters, none gets one.
func withLetters(all []option) string {
	var lines []string
	for i, o := range all {
		if len(all) > len(letters) {
			lines = append(lines, o.text)
		} else if o.text != "" {
			lines = append(lines, letters[i:i+1]+". "+o.text)
		}
	}
	return strings.Join(lines, "\n")
}

// listsOptions reports whether a question already has every option after its letter.
func listsOptions(question string, all []option) bool {
	if len(all) == 0 || len(all) > len(letters) {
		return false
	}
	for i, o := range all {
		after := func(mark string) bool { return strings.Contains(question, letters[i:i+1]+mark+o.text) }
		if !slices.ContainsFunc([]string{". ", ") ", ": ", ".", ")", "、"}, after) {
			return false
		}
	}
	return true
}

// text is a row's options as the model sees them.
func (o options) text(row Columns) string {
	if all := o.of(row); all != nil || len(o.columns) != 1 {
		return withLetters(all)
	}
	return render(parseCell(valueAt(row, o.columns[0])))
}

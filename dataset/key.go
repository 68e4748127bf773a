package dataset

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A key is the way in which a file's answers name an option. One row cannot show it: 2 may be the second option,
// the third, or the one that reads "2".
type key int

// Where several keys fit as many rows, the first of them is taken.
const (
	noKey key = iota
	byLabel
	byText
	fromZero
	fromOne
	keyCount
)

var keyDescriptions = map[key]string{
	byText:   " (an option's text)",
	fromZero: " (an index from 0)",
	fromOne:  " (an index from 1)",
}

// pick returns the index of the option that an answer names, or -1.
func (k key) pick(all []option, answer string) int {
	at := -1
	switch k {
	case byLabel:
		at = pickByLabel(all, answer)
	case byText:
		at = pickByText(all, answer)
	case fromZero, fromOne:
		// A column of pandas that has a gap writes 2 as 2.0.
		if index, err := strconv.Atoi(strings.TrimSuffix(answer, ".0")); err == nil {
			at = index - int(k-fromZero)
		}
	}
	if at < 0 || at >= len(all) || all[at].text == "" {
		return -1
	}
	return at
}

// pickByLabel reads "B", "(b)", "option_b" and "B. wax", or the label that the row gives an option.
func pickByLabel(all []option, answer string) int {
	if parts := ownLetter.FindStringSubmatch(answer); parts != nil {
		at := strings.Index(letters, strings.ToUpper(parts[1]))
		if at < len(all) && all[at].text == parts[2] {
			return at
		}
	}
	label := strings.ToLower(strings.Trim(foldAnswer(answer), "() "))
	label = strings.TrimLeft(strings.TrimPrefix(label, "option"), "_ ")
	hasLabel := func(o option) bool { return o.label != "" && strings.EqualFold(o.label, label) }
	if at := slices.IndexFunc(all, hasLabel); at >= 0 {
		return at
	}
	if len(label) != 1 {
		return -1
	}
	return strings.Index(letters, strings.ToUpper(label))
}

func pickByText(all []option, answer string) int {
	if at := slices.IndexFunc(all, func(o option) bool { return o.text == answer }); at >= 0 {
		return at
	}
	value, numeric := roughValue(answer)
	return slices.IndexFunc(all, func(o option) bool {
		if !numeric {
			return strings.EqualFold(o.text, answer)
		}
		other, ok := roughValue(o.text)
		return ok && other == value
	})
}

// roughValue is enough to match 1250 with "$1,250.0", and is fast, as it is asked of every option of every row.
func roughValue(text string) (float64, bool) {
	if text == "" || strings.Trim(text, "0123456789$+-.,") != "" {
		return 0, false
	}
	value, err := strconv.ParseFloat(strings.ReplaceAll(strings.TrimPrefix(text, "$"), ",", ""), 64)
	return value, err == nil
}

// keyEvidence says how well each key fits a file's answers.
type keyEvidence struct {
	// answered counts the rows with options and an answer, and rows those of them that each key fits.
	answered int
	rows     [keyCount]int
	// differ is true of two keys that pick different options in some row.
	differ [keyCount][keyCount]bool
}

func (l *layout) countFits(s survey, o options) (f keyEvidence) {
	for _, row := range s.rows {
		all := o.of(row)
		answer := cellText(unwrapSingle(l.goldValue(row)))
		if all == nil || answer == "" || isWithheld(all, answer) {
			continue
		}
		f.answered++
		var picks [keyCount]int
		for k := byLabel; k < keyCount; k++ {
			picks[k] = k.pick(all, answer)
			if picks[k] >= 0 {
				f.rows[k]++
			}
			for other := byLabel; other < k; other++ {
				if picks[k] != picks[other] {
					f.differ[k][other], f.differ[other][k] = true, true
				}
			}
		}
	}
	return f
}

// isWithheld is true of the -1 that the datasets library has where a test split's answer is secret.
func isWithheld(all []option, answer string) bool {
	return answer == "-1" && pickByText(all, answer) < 0
}

// findKey takes the key that --map names, or else the one that fits the most rows.
// It gives notice if another fits as many.
func (l *layout) findKey(s survey) (notices []string) {
	if l.options.columns == nil || l.gold == "" {
		return nil
	}
	switch l.goldRole {
	case indexFromZero:
		l.options.key = fromZero
		return nil
	case indexFromOne:
		l.options.key = fromOne
		return nil
	}
	f := l.countFits(s, l.options)
	order := []key{byLabel, byText, fromZero, fromOne}
	if l.options.countFromOne {
		order = []key{byLabel, byText, fromOne, fromZero}
	}
	if name := plainName(l.gold); strings.HasSuffix(name, "index") || strings.HasSuffix(name, "idx") || name == "cop" {
		order = append(slices.Delete(order, 1, 2), byText) // the name promises an index, so byText goes last
	}
	best := slices.MaxFunc(order, func(a, b key) int { return f.rows[a] - f.rows[b] })
	// Numbers that are mostly too large for an index are values, of which a few are small.
	if f.rows[best] == 0 || (best >= fromZero && f.rows[best]*2 <= f.answered) {
		return nil
	}
	l.options.key = best
	for _, rival := range order {
		if rival == best || f.rows[rival] < f.rows[best] || !f.differ[best][rival] {
			continue
		}
		if best != byLabel {
			return []string{l.ambiguousKey(best, rival)}
		}
		if rival == byText {
			return []string{fmt.Sprintf("the answers in %q were read as the options' letters, "+
				"though each is also an option's text; if that is meant, write the letters in their place", l.gold)}
		}
	}
	return nil
}

func (l *layout) ambiguousKey(taken, rival key) string {
	remedy := fmt.Sprintf("say which with --map %s=%s or --map %s=%[2]s", indexFromZero, l.gold, indexFromOne)
	if taken == byText {
		remedy = "if it is an index, " + remedy
	}
	return fmt.Sprintf("%q was read as %s, and could as well be %s; %s",
		l.gold, strings.Trim(keyDescriptions[taken], " ()"), strings.Trim(keyDescriptions[rival], " ()"), remedy)
}

// readOptionGold sets the gold to the letter of the option that the answer names, or to the option's text where the
// model sees no letters. If done is false, the answer is to be read as one that has no options.
func (l *layout) readOptionGold(d *draft, row Columns, value any) (done bool, err error) {
	all := l.options.of(row)
	answer := cellText(unwrapSingle(value))
	if all == nil {
		if l.goldRole == indexFromZero || l.goldRole == indexFromOne {
			return true, errors.New("it is an index, and the row has no options; name their column options or choices")
		}
		return false, nil
	}
	hasLetters := len(all) <= len(letters) && (l.options.shown || listsOptions(d.Question, all))
	if list, _ := value.([]any); len(list) > 1 && l.goldRole != anyOfList {
		return true, l.readSeveralOptions(d, all, list, hasLetters)
	}
	if answer == "" {
		return false, nil
	}
	if isWithheld(all, answer) {
		return true, errors.New("the answer is withheld (-1); use a split that has answers")
	}
	at, k := l.pickOption(all, answer)
	switch {
	case at < 0 && k >= fromZero:
		return true, fmt.Errorf("the answer %q%s names none of the %d options; correct it",
			answer, keyDescriptions[k], len(all))
	case at < 0:
		if _, worked := finalAnswer(answer); l.options.shown && !worked {
			d.remark("an answer that names none of the options was kept as it is")
		}
		return false, nil
	case !hasLetters && k < fromZero:
		return false, nil
	case !hasLetters:
		d.Gold = all[at].text
		d.goldIsText = true
	default:
		d.Gold = letters[at : at+1]
		// A reply may then name the option as the file does, unless that could be taken for another's letter.
		if k == byText && pickByLabel(nil, answer) < 0 {
			addAccepted(&d.Problem, answer)
		}
	}
	return true, nil
}

// pickOption goes by the file's key. Where that is no index, a row may still name its option in the other way.
func (l *layout) pickOption(all []option, answer string) (int, key) {
	keys := []key{l.options.key, byLabel, byText}
	if l.options.key >= fromZero {
		keys = keys[:2]
	}
	for _, k := range keys {
		if at := k.pick(all, answer); at >= 0 {
			return at, k
		}
	}
	return -1, l.options.key
}

// readSeveralOptions reads a question for which every listed option must be chosen.
func (l *layout) readSeveralOptions(d *draft, all []option, list []any, hasLetters bool) error {
	var picks []int
	for _, item := range list {
		at, _ := l.pickOption(all, cellText(item))
		if at < 0 || slices.Contains(picks, at) {
			return fmt.Errorf("the answer is a list that does not name different options; "+
				"if it has indexes, say so with --map %s=%s or --map %s=%[2]s", indexFromZero, l.gold, indexFromOne)
		}
		picks = append(picks, at)
	}
	slices.Sort(picks)
	var names []string
	for _, at := range picks {
		if hasLetters {
			names = append(names, letters[at:at+1])
		} else {
			names = append(names, all[at].text)
		}
	}
	d.Gold = strings.Join(names, ", ")
	d.remark(fmt.Sprintf("a list of options was read as one answer that has them all; "+
		"if any one is right, use --map %s=%s", anyOfList, l.gold))
	return nil
}

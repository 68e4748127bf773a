package dataset

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/width"

	"github.com/rltool/rltool/internal/base/number"
)

// missingValues are what spreadsheets and data frames write where a value is missing.
var missingValues = []string{
	"#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!",
	"N/A", "n/a", "NaN", "nan", "<NA>", "NULL", "null",
}

// readGold sets the gold from its column, or else from the end of the reply.
// goldIsText is true if it is text that may be a number in the file's own style.
func (l *layout) readGold(p *Problem, value any, hasColumn bool, reply string) (goldIsText bool, err error) {
	value = unwrapSingle(value)
	answer, scalar := scalarText(value)
	switch {
	case !scalar:
		return false, errors.New("the answer is a list or an object; pick one value with --map answer=COLUMN.FIELD")
	case hasColumn && (answer == "" || slices.Contains(missingValues, answer)):
		return false, fmt.Errorf("the answer is empty (%q); fill it in or remove the row", answer)
	}
	worked := cmp.Or(answer, reply)
	if final, ok := finalAnswer(worked); ok {
		p.Gold = plainNumber(final, number.Point)
		if p.Gold == "" {
			return false, errors.New("the answer is empty after its marker; fill it in or remove the row")
		}
		p.Solution = cmp.Or(p.Solution, worked)
		return false, nil
	}
	isSentence := !hasColumn && !isBare(worked)
	isLongText := strings.Contains(worked, "\n") && len(worked) > 80
	if isSentence || isLongText && !l.longGolds {
		p.Solution = cmp.Or(p.Solution, worked)
		return false, errors.New(`it has no final answer to grade against: neither a short one, ` +
			`nor one after "####", in \boxed{} or after "The answer is". ` +
			`Name a column with --map answer=COLUMN, or train with a reward that needs no gold. ` +
			`For f1 and a reward of your own, that column may hold any text`)
	}
	if _, exact := value.(json.Number); exact {
		p.Gold = plainNumber(worked, number.Point)
		return false, nil
	}
	p.Gold = worked
	return true, nil
}

// isBare reports whether a text is a bare answer, and not a sentence.
func isBare(text string) bool {
	if isNumber(text) {
		return true
	}
	isShort := text != "" && len(text) <= 40 && len(strings.Fields(text)) <= 4
	endsLikeSentence := strings.HasSuffix(text, "!") || strings.HasSuffix(text, "?") ||
		(strings.HasSuffix(text, ".") && strings.Contains(text, " "))
	return isShort && !endsLikeSentence
}

var statedAnswer = regexp.MustCompile(`(?i)(?:\banswer(?: is:?|:)|^A:|答案[是为:：]+)\s*(.{1,40}?)[.。]?$`)

// finalAnswer reads the end of a worked solution, as GSM8K, MATH and MetaMath mark it.
func finalAnswer(solution string) (string, bool) {
	lastLine := solution[strings.LastIndexByte(solution, '\n')+1:]
	if mark := strings.LastIndex(lastLine, "####"); mark >= 0 {
		return strings.TrimSpace(lastLine[mark+len("####"):]), true
	}
	if box := strings.LastIndex(solution, `\boxed{`); box >= 0 {
		inside := solution[box+len(`\boxed{`):]
		depth := 1
		for i, c := range inside {
			switch c {
			case '{':
				depth++
			case '}':
				depth--
			}
			if depth == 0 {
				return strings.TrimSpace(inside[:i]), true
			}
		}
	}
	if found := statedAnswer.FindStringSubmatch(lastLine); found != nil {
		return strings.Trim(found[1], "* "), true
	}
	return "", false
}

// foldAnswer turns full-width characters into the usual ones, and drops a final full stop.
func foldAnswer(text string) string { return strings.TrimSuffix(width.Fold.String(text), ".") }

func isNumber(text string) bool {
	_, withComma := number.Parse(foldAnswer(text), number.Comma)
	return withComma
}

// plainNumber writes a number in its plainest form, and leaves any other text alone.
func plainNumber(text string, style number.Style) string {
	if value, ok := number.Parse(foldAnswer(text), style); ok {
		return number.Format(value)
	}
	return text
}

var (
	// 1,250 and 1.250 are a thousand in one country, and little more than one in another.
	ambiguousNumber = regexp.MustCompile(`^\D*[1-9]\d{0,2}([.,])\d{3}\D*$`)
	decimalComma    = regexp.MustCompile(`,(\d{1,2}|\d{4,})\D*$|^\D*(0|\d{4,}),|\.\d{3}[.,]`)
	decimalPoint    = regexp.MustCompile(`\.(\d{1,2}|\d{4,})\D*$|^\D*(0|\d{4,})?\.\d|,\d{3}[.,]\d`)
)

// readNumbers writes the golds that are numbers plainly, all by one decimal mark.
func (r *fileReader) readNumbers() error {
	r.readAccountantsNegatives()
	style, err := r.decimalStyle()
	for _, i := range r.textGolds {
		r.problems[i].Gold = plainNumber(r.problems[i].Gold, style)
	}
	return err
}

var accountantsNegative = regexp.MustCompile(`^\(([\d.,]+)\)$|^([\d.,]+)-$`)

// readAccountantsNegatives reads (7) and 7- as -7, where all other answers are numbers.
func (r *fileReader) readAccountantsNegatives() {
	var negatives []int
	for _, i := range r.textGolds {
		if gold := r.problems[i].Gold; !isNumber(gold) {
			if !accountantsNegative.MatchString(gold) {
				return
			}
			negatives = append(negatives, i)
		}
	}
	if negatives == nil || len(negatives) == len(r.problems) { // alone they may number the options
		return
	}
	first := negatives[0]
	r.notice("answers such as %q at %s %d were read as negative numbers",
		r.problems[first].Gold, r.unit, r.positions[first])
	for _, i := range negatives {
		r.problems[i].Gold = accountantsNegative.ReplaceAllString(r.problems[i].Gold, "-$1$2")
	}
}

// decimalEvidence is what a file's answers show of its decimal mark.
type decimalEvidence struct {
	// comma and point are true if some answer can be read only with that as the decimal mark.
	comma, point bool
	// text is true if some answer is no number, and whole if some number has no mark or is in LaTeX.
	text, whole bool
	// roundMark is the mark in a number such as 276,000.
	roundMark string
	// doubtful is the index of the first problem whose gold can be read both ways, by its mark.
	doubtful map[string]int
}

func (r *fileReader) gatherEvidence() decimalEvidence {
	e := decimalEvidence{doubtful: map[string]int{}}
	for _, i := range slices.Backward(r.textGolds) {
		gold := foldAnswer(r.problems[i].Gold)
		switch {
		case !isNumber(gold):
			e.text = true
		case !strings.ContainsAny(gold, ".,") || strings.ContainsAny(gold, `\{`):
			e.whole = true
		case ambiguousNumber.MatchString(gold):
			mark := ambiguousNumber.FindStringSubmatch(gold)[1]
			e.doubtful[mark] = i
			if strings.Contains(gold, mark+"000") {
				e.roundMark = mark
			}
		default:
			e.comma = e.comma || decimalComma.MatchString(gold)
			e.point = e.point || decimalPoint.MatchString(gold)
		}
	}
	return e
}

// decimalStyle returns the style that --decimal names, else what the answers show, else what the format suggests.
func (r *fileReader) decimalStyle() (number.Style, error) {
	if r.options.Decimal != "" {
		return decimalStyles[r.options.Decimal], nil
	}
	e := r.gatherEvidence()
	if e.comma && e.text && r.delimiter != ';' && r.delimiter != '\t' {
		r.notice(`answers such as "1,2" are kept as text, since others are not numbers; ` +
			`if they are decimals, use --decimal comma`)
		e.comma = false
	}
	if !e.comma && !e.point && e.whole { // nobody writes 276,000 for 276 beside bare whole numbers
		e.comma = e.roundMark == "."
		e.point = e.roundMark == ","
	}
	if e.comma && (!e.point || len(e.doubtful) == 0) {
		return number.Comma, nil
	}
	if e.point && !e.comma {
		return number.Point, nil
	}
	// The answers show both marks or neither, so a number such as 1,250 needs an error or a notice.
	for _, mark := range []string{",", "."} {
		i, found := e.doubtful[mark]
		if !found {
			continue
		}
		gold := r.problems[i].Gold
		readings := fmt.Sprintf("the answer %q is ambiguous: it is %s with --decimal point, "+
			"and %s with --decimal comma", gold, plainNumber(gold, number.Point), plainNumber(gold, number.Comma))
		if e.comma || r.delimiter == ';' || (r.delimiter == '\t' && mark == ",") {
			return 0, positionError{r.positions[i], errors.New(readings + "; give one")}
		}
		r.notice("at %s %d %s; the first was taken", r.unit, r.positions[i], readings)
	}
	return number.Point, nil
}

var decimalStyles = map[string]number.Style{"point": number.Point, "comma": number.Comma}

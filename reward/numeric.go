package reward

import (
	"math/big"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/rltool/rltool/internal/base/number"
)

// A quantity is a number as written, and its value once a percent sign or a word such as
// "million" is applied. Either may be what a question wants.
type quantity struct{ face, scaled *big.Rat }

var scales = []struct {
	suffix string
	factor *big.Rat
}{
	{"%", big.NewRat(1, 100)}, {"percent", big.NewRat(1, 100)}, {"prozent", big.NewRat(1, 100)},
	{"thousand", big.NewRat(1e3, 1)}, {"million", big.NewRat(1e6, 1)}, {"billion", big.NewRat(1e9, 1)},
	{"milliarde", big.NewRat(1e9, 1)}, {"万", big.NewRat(1e4, 1)}, {"亿", big.NewRat(1e8, 1)},
}

// goldNumber also reads "45%", and a number with a unit, as in "18 eggs".
func goldNumber(gold string) (quantity, bool) {
	if value, ok := number.Parse(gold, number.Point); ok {
		return quantity{value, value}, true
	}
	if found := withUnit.FindStringSubmatch(gold); found != nil {
		if value, ok := number.Parse(found[1], number.Point); ok {
			return scaled(value, strings.ToLower(strings.TrimLeft(found[2], ` \`))), true
		}
	}
	return quantity{}, false
}

var withUnit = regexp.MustCompile(`^(.{0,40}\d)( ?\\?%| \pL{2,}|\p{Han}{1,2})$`)

// scaled applies the word that follows a number, if it is a scale.
func scaled(face *big.Rat, after string) quantity {
	for _, scale := range scales {
		if strings.HasPrefix(after, scale.suffix) {
			return quantity{face, new(big.Rat).Mul(face, scale.factor)}
		}
	}
	return quantity{face, face}
}

func (q quantity) equals(other quantity) bool {
	return same(q.face, other.face) || same(q.scaled, other.scaled)
}

// same is exact, except that a fraction equals its decimal written out to seven digits.
func same(a, b *big.Rat) bool {
	if a.IsInt() || b.IsInt() {
		return a.Cmp(b) == 0
	}
	_, aEnds := a.FloatPrec()
	_, bEnds := b.FloatPrec()
	ratio, _ := new(big.Rat).Quo(a, b).Float64()
	return a.Cmp(b) == 0 || aEnds != bEnds && ratio > 1-2e-6 && ratio < 1+2e-6
}

func (r reply) gradeNumber(gold quantity) Verdict {
	n := r.numbers()
	rule, chosen := ruleConclusion, -1
	m, marked := r.best(n.holdsNumber)
	if marked {
		rule, chosen = m.rule, n.within(m)
	} else if wordy, ok := r.best(n.closesInWords); ok {
		return Verdict{Answer: r.text[wordy.start:wordy.end], Rule: wordy.rule, Span: [2]int{wordy.start, wordy.end}}
	} else if len(n.all) > 0 {
		chosen = n.conclusion()
	}
	if chosen < 0 {
		return Verdict{}
	}
	match := n.all[chosen]
	verdict := Verdict{Rule: rule, Span: [2]int{match.Start, match.End}}
	found, ok := n.quantity(chosen)
	switch {
	case !ok || marked && n.inExpression(match, m):
		if marked {
			verdict.Span = [2]int{m.start, m.end}
		}
		verdict.Answer = r.text[verdict.Span[0]:verdict.Span[1]]
	case n.listed(chosen-1, m) || n.listed(chosen, m) || marked && n.contested(m, found):
		verdict.Rule = ruleSeveral
	default:
		verdict.Answer, verdict.Correct = number.Format(found.face), found.equals(gold)
	}
	return verdict
}

// numbers is a reply and the numbers that bear on its answer.
type numbers struct {
	reply
	all []number.Match
}

// numbers skips the working: it reads from a little before the first mark or the last digit.
func (r reply) numbers() numbers {
	const neighbourhood = 130 // holds the numbers that could be listed with the answer
	from := strings.LastIndexAny(r.text, "0123456789")
	if len(r.marks) > 0 {
		from = min(from, r.marks[0].start)
	}
	from = strings.LastIndexByte(r.text[:max(0, from-neighbourhood)], '\n') + 1
	n := numbers{reply: r, all: make([]number.Match, 0, 16)}
	for m := range number.All(r.text[from:]) {
		m.Start, m.End = m.Start+from, m.End+from
		if before := r.text[:m.Start]; !strings.HasSuffix(before, "^") && !strings.HasSuffix(before, "^{") { // as in cm^2
			n.all = append(n.all, m)
		}
	}
	return n
}

// between returns the range of indexes of the numbers in text[start:end].
func (n numbers) between(start, end int) (from, to int) {
	from, _ = slices.BinarySearchFunc(n.all, start, func(m number.Match, at int) int { return m.End - 1 - at })
	to, _ = slices.BinarySearchFunc(n.all, end, func(m number.Match, at int) int { return m.Start - at })
	return from, max(from, to)
}

// holdsNumber passes over a phrase that only opens the working, as in "Answer: First add 3 and 4."
func (n numbers) holdsNumber(m mark) bool {
	from, to := n.between(m.start, m.end)
	if from == to || m.rule != "phrase" || to == len(n.all) {
		return from < to
	}
	sentence, more, _ := strings.Cut(n.text[m.start:m.end], ". ")
	if !n.opens(m, from) || sentence == "1" && more != "" { // the first item of a list of steps
		return false
	}
	return m.rank > rankPhrase || !strings.Contains(sentence, "=") && len(words(sentence)) <= 4
}

// closesInWords reports a last answer such as \boxed{\text{none}}, which the working's last number must not replace.
func (n numbers) closesInWords(m mark) bool {
	return (m.rule == "box" || m.rank == rankField) && (len(n.all) == 0 || n.all[len(n.all)-1].End <= m.start)
}

// opens reports whether the mark begins with number i, but for mark-up and a word such as "about".
func (n numbers) opens(m mark, i int) bool {
	lead := n.lower[m.start:max(m.start, n.all[i].Start)]
	return len(lead) < 40 && !slices.ContainsFunc(words(lead), func(word string) bool { return !leadWords[word] })
}

var leadWords = wordSet("about approximately approx around exactly text textbf mathbf mathrm boxed usd eur etwa ca 约")

// within picks a mark's number: an equation's result, else the one that opens it, else its conclusion.
func (n numbers) within(m mark) int {
	from, to := n.between(m.start, m.end)
	if stop := strings.Index(n.text[m.start:m.end], ". "); stop >= 0 && n.opens(m, from) {
		_, to = n.between(m.start, m.start+stop)
		to = max(to, from+1)
	}
	for i := to - 1; i > from; i-- {
		if strings.ContainsAny(n.text[n.all[i-1].End:max(n.all[i-1].End, n.all[i].Start)], "=≈") {
			return n.resultOrLast(m, i, to)
		}
	}
	if n.opens(m, from) {
		return from
	}
	return n.stressed(from, to)
}

// resultOrLast keeps an equation's result, unless further sentences follow it.
func (n numbers) resultOrLast(m mark, result, to int) int {
	if strings.Contains(n.text[n.all[result].End:max(n.all[result].End, min(m.end, n.all[to-1].Start))], ". ") {
		return to - 1
	}
	return result
}

// conclusion picks from the last line that has a number.
func (n numbers) conclusion() int {
	last := n.all[len(n.all)-1]
	return n.stressed(n.between(strings.LastIndexByte(n.text[:last.Start], '\n')+1, last.End))
}

// stressed returns the last number in bold, else the last.
func (n numbers) stressed(from, to int) int {
	for i := to - 1; i >= max(from, to-8); i-- {
		lead := strings.TrimRightFunc(n.text[:n.all[i].Start], func(r rune) bool { return r == '\\' || unicode.Is(unicode.Sc, r) })
		opening, bold := strings.CutSuffix(lead, "**")
		if bold && strings.HasSuffix(opening, " ") && !strings.Contains(n.text[n.all[i].End:n.all[to-1].End], "=") {
			return i
		}
	}
	return to - 1
}

func (n numbers) quantity(i int) (quantity, bool) {
	match, style := n.all[i], number.Point
	if strings.Contains(n.text[match.Start:match.End], ".") && n.isGerman() {
		style = number.Loose
	}
	face, ok := match.Value(style)
	if !ok {
		return quantity{}, false
	}
	after := strings.TrimLeft(strings.TrimPrefix(strings.TrimLeft(n.lower[match.End:], ` \`), "text{"), ` \`)
	return scaled(face, after), true
}

var germanWords = wordSet("antwort ist sind und der das ein eine einen sie insgesamt beträgt kostet ergibt für von mit gewinn ergebnis lautet")

func (r reply) isGerman() bool {
	return !strings.Contains(r.lower, " the ") && slices.ContainsFunc(words(r.lower), func(word string) bool { return germanWords[word] })
}

// inExpression reports a number that is only part of its answer, as in 2\sqrt{3} or 7^7.
func (n numbers) inExpression(match number.Match, m mark) bool {
	before := strings.TrimRight(n.lower[m.start:max(m.start, match.Start)], " {(")
	after := strings.TrimLeft(n.lower[min(m.end, match.End):m.end], " ")
	if strings.HasSuffix(before, `\sqrt`) || strings.HasSuffix(before, "frac") || strings.HasSuffix(before, "√") {
		return true
	}
	for _, operator := range [...]string{`\sqrt`, `\pi`, "π", "√"} {
		if strings.HasPrefix(after, operator) {
			return true
		}
	}
	for _, operator := range [...]string{"^", "+", "-", "*", "/", "×", `\times`, `\cdot`, `\div`} {
		if operand, ok := strings.CutPrefix(after, operator); ok {
			operand = strings.TrimLeft(operand, " {($")
			return operand != "" && unicode.IsDigit(rune(operand[0])) || operator == "+" && m.rule == "box"
		}
	}
	return false
}

// listed reports whether numbers i and i+1 are rival answers, as in "17 or 18" and "#### 17, 18".
func (n numbers) listed(i int, m mark) bool {
	if i < 0 || i+1 >= len(n.all) || n.all[i+1].Start-n.all[i].End > 60 {
		return false
	}
	first, second := n.all[i], n.all[i+1]
	gap := n.lower[first.End:max(first.End, second.Start)]
	between, unit := words(gap), words(n.lower[second.End:min(lineEnd(n.lower, second.End), second.End+30)])
	if len(between) > 0 && len(unit) > 0 && between[0] == unit[0] {
		between = between[1:] // "17 apples or 18 apples"
	}
	if strings.ContainsAny(gap, "=+×/<>") || !onlyConnects(strings.Join(between, " ")) {
		return false
	}
	inMark := m.start <= first.Start && second.End <= m.end
	plainList := strings.Trim(gap, " ,;，、\n$") == "" && (inMark || m.rule == "" && n.endsInList(i))
	joined := inMark && slices.Contains(between, "and")
	if !plainList && !joined && !slices.ContainsFunc(between, func(word string) bool { return alternatives[word] }) {
		return false
	}
	a, okA := n.quantity(i)
	b, okB := n.quantity(i + 1)
	return okA && okB && !a.equals(b) && (len(unit) == 0 || !strings.HasPrefix(unit[0], "cent"))
}

// endsInList tells "17, 18, 19" from a result followed by its clause, as in "after 3 x 4, 12 remain".
func (n numbers) endsInList(i int) bool {
	if i == 0 {
		return strings.TrimSpace(n.text[:n.all[0].Start]) == ""
	}
	return strings.Trim(n.text[n.all[i-1].End:max(n.all[i-1].End, n.all[i].Start)], " ,;，、\n$") == ""
}

// contested reports another marked answer right before this one, with a different value.
func (n numbers) contested(m mark, found quantity) bool {
	rival, adjacent := n.rival(m)
	if !adjacent || rival.rule != m.rule || !n.holdsNumber(rival) {
		return false
	}
	other, ok := n.quantity(n.within(rival))
	return ok && !other.equals(found)
}

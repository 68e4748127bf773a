package reward

import (
	"slices"
	"strings"
	"unicode"

	"github.com/rltool/rltool/internal/base/number"
)

// goldNumber reads a gold that is one number, with at most a unit: "45%", "2^{10}", "9.8 m/s^2", "11 (pears)".
func goldNumber(gold string) (quantity, bool) {
	if value, ok := number.Parse(gold, number.Point); ok {
		currency := currencyBefore(gold[:max(0, strings.IndexAny(gold, "0123456789"))], "", "")
		return quantity{face: value, scaled: value, unit: currency}, true
	}
	if len(gold) > 80 {
		return quantity{}, false
	}
	if amount, name, ok := strings.Cut(gold, " ("); ok && strings.HasSuffix(name, ")") && !hasDigit(head(name, 1)) {
		gold = amount + " " + lowerASCII(strings.TrimSuffix(name, ")"))
	}
	g := reply{text: gold, lower: lowerASCII(gold)}
	all := g.mentions(span{0, len(g.text)})
	if len(all) != 1 {
		return quantity{}, false
	}
	m := all[0]
	if written := g.text[m.start:m.end]; strings.Contains(written, ",") && !strings.ContainsAny(written, "^!") {
		if _, ok := number.Parse(written, number.Point); !ok { // "1,2" is a list
			return quantity{}, false
		}
	}
	// A capital makes a name or a date of it, as in "12 Angry Men" and "4 July". So do "1980s" and "19th".
	rest := g.text[m.unitEnd:]
	named := strings.ContainsFunc(rest, unicode.IsUpper) && m.unit.kind == "" || g.text[m.end:] == "s" || isLabel(m) ||
		m.spelled && m.unit.kind == "" && rest != ""
	plain := m.before == "" && !g.inFormula(m, true) && !hasMathematics(rest) && !strings.ContainsAny(rest, "=,:()") &&
		len(words(afterMarkup(rest))) <= 3 && !g.bounds(m, true)
	return m.quantity, plain && !named
}

func (r reply) gradeNumber(gold quantity) Verdict {
	verdict, found := r.readNumber()
	verdict.Correct = found != nil && found.equals(gold)
	return verdict
}

// readNumber returns the reply's answer, and its value if that is one number.
func (r reply) readNumber() (Verdict, *quantity) {
	m, marked := r.best(r.holdsNumber)
	if !marked {
		return r.readConclusion()
	}
	verdict, found := r.readMark(m)
	if rival, adjacent := r.rival(m); found != nil && adjacent && rival.rule == m.rule && r.holdsNumber(rival) {
		if _, other := r.readMark(rival); other == nil || !other.equals(*found) {
			return several(span{rival.start, m.end}), nil
		}
	}
	return verdict, found
}

// neighbourhood is how far from an answer a number may be and still compete with it.
const neighbourhood = 130

// around widens a span by the neighbourhood, and on to a space if one is near.
func (r reply) around(s span) span {
	s = span{max(0, s.start-neighbourhood), min(len(r.text), s.end+neighbourhood)}
	before := tail(r.text[:s.start], neighbourhood)
	after := head(r.text[s.end:], neighbourhood)
	return span{s.start - len(before) + strings.LastIndexAny(before, " \n") + 1,
		s.end + strings.IndexAny(after+" ", " \n")}
}

func (r reply) readConclusion() (Verdict, *quantity) {
	all := span{0, len(r.text)}
	// JSON that was cut off before its answer field has only reasoning in it.
	opening := skip(r.lower, 0, " \r\n`json")
	if strings.HasPrefix(r.lower[opening:], "{") && !strings.Contains(r.lower, "}") {
		return Verdict{}, nil
	}
	p := r.conclude(all)
	switch {
	case p.all == nil:
		return r.readForeign(ruleConclusion, r.trimmed(all), Verdict{})
	case asks(r.text[p.sentence.start:p.sentence.end]):
		return Verdict{}, nil
	}
	return r.judge(mark{p.sentence, ruleConclusion, rankPhrase}, p.all, p.index)
}

// readForeign reads a number in another language's words, or else gives the verdict that it is handed.
func (r reply) readForeign(rule string, s span, otherwise Verdict) (Verdict, *quantity) {
	match, ok := number.Foreign(strings.ToLower(r.text[s.start:s.end]))
	if !ok {
		return otherwise, nil
	}
	value, _ := match.Value(number.Point)
	verdict := Verdict{Answer: number.Format(value), Rule: rule, Span: [2]int{s.start, s.end}}
	return verdict, &quantity{face: value, scaled: value}
}

var (
	leadWords = wordSet("about approximately approx around roughly exactly usd eur rs etwa ca de 约")
	refusals  = wordSet("no not none unknown undefined impossible cannot unclear indeterminate infinite infinity")
)

// opens reports whether the mark begins with the number, but for mark-up and a word such as "about".
func (r reply) opens(m mark, first mention) bool {
	lead := words(afterMarkup(beforeMarkup(r.lower[m.start:max(m.start, first.start)])))
	return !slices.ContainsFunc(lead, func(word string) bool { return !leadWords[word] })
}

// holdsNumber reports whether a mark is the place of the answer, which may yet be no number.
// It passes over a phrase that only opens the working, as in "Answer: First add 3 and 4."
func (r reply) holdsNumber(m mark) bool {
	later := r.lower[m.end:]
	if m.rule != rulePhrase || hasDigit(r.lower[m.start:m.end]) && !hasDigit(later) {
		return true
	}
	first := span{m.start, min(m.end, r.sentenceEnd(m.start))}
	sentence := r.lower[first.start:first.end]
	all := r.mentions(m.span)
	switch {
	case len(all) == 0:
		_, foreign := number.Foreign(r.lower[m.start:m.end])
		closes := m.rank > rankPhrase || hasWord(sentence, refusals) || hasMathematics(sentence)
		return foreign || closes && !hasDigit(later)
	case !hasDigit(later):
		return true
	case sentence == "1." && first.end < m.end: // the first item of a list of steps
		return false
	case m.rank > rankPhrase:
		return r.opens(m, all[0]) || !strings.Contains(later, "=")
	}
	headed := strings.Contains(tail(r.lower[:m.start], 5), ":")
	return r.opens(m, all[0]) && !strings.Contains(sentence, "=") && (!headed || len(words(sentence)) <= 4)
}

// readMark reads a marked answer whole.
func (r reply) readMark(m mark) (Verdict, *quantity) {
	all := r.mentions(m.span)
	i := 0
	switch {
	case len(all) == 0:
		return r.readForeign(m.rule, r.trimmed(m.span), r.asWritten(m.rule, m.span))
	case len(all) > 1:
		i = r.pickMarked(m, all)
	}
	return r.judge(m, all, i)
}

func (r reply) pickMarked(m mark, all []mention) int {
	first := span{m.start, min(m.end, r.sentenceEnd(all[0].end-1))}
	if !r.opens(m, all[0]) || m.rule == rulePhrase && r.isOperand(all[0]) && !strings.HasPrefix(all[0].after, "=") {
		if p := r.conclude(m.span); p.all != nil {
			return max(0, indexOf(p.all[p.index], all))
		}
	}
	if strings.HasPrefix(all[0].after, "=") && r.formulaBefore(all[len(all)-1]) { // "96 = 12 × 8"
		return 0
	}
	clause := head(all[0].rest, 60)
	opener := -1
	clause = clause[:strings.IndexAny(clause+"\n", ",.;(\n")]
	if !hasDigit(clause) || alternatives[nounIn(afterMarkup(clause))] {
		opener = 0
	}
	e := r.evidenceUpTo(first.end)
	if e.misses(all[0]) { // "120 minutes, which is 2 hours"
		opener = -1
	}
	return r.pickIn(first, all, e, opener).index
}

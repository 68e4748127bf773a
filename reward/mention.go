package reward

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/rltool/rltool/internal/base/number"
)

// A mention is a number in a reply, and the words around it. All its text is in lower case.
type mention struct {
	span
	quantity
	rough   float64
	spelled bool
	// before and after are the rest of its passage, without the mark-up next to the number.
	before, after string
	// unitEnd is the offset after its scale and unit, and rest is the text from there.
	unitEnd int
	rest    string
}

// noun is the word after the number, which is mostly what it counts.
func (m mention) noun() string { return nounIn(m.after) }

func nounIn(after string) string {
	if first, size := utf8.DecodeRuneInString(after); unicode.Is(unicode.Han, first) {
		return after[:size]
	}
	noun, _ := firstWord(after)
	return noun
}

// mentions returns the numbers in a passage.
func (r reply) mentions(passage span) []mention {
	var all []mention
	text, end := r.lower[passage.start:passage.end], 0
	for match := range number.InProse(text) {
		if match.Start < end || match.Spelled && isPronoun(text, match) || isUnitsPower(text[:match.Start]) {
			continue
		}
		if !match.Spelled && endsInName(r.text[:passage.start+match.Start]) {
			continue
		}
		m, ok := r.mentionOf(match, passage)
		if !ok {
			continue
		}
		end = m.unitEnd - passage.start
		last := len(all) - 1
		if last >= 0 && strings.Trim(r.lower[min(all[last].unitEnd, m.start):m.start], " and,") == "" {
			if sum, ok := all[last].plus(m.quantity); ok {
				all[last].quantity = sum
				all[last].end = m.end
				all[last].unitEnd = m.unitEnd
				all[last].rest = m.rest
				continue
			}
		}
		all = append(all, m)
	}
	return all
}

func (r reply) mentionOf(match number.Match, passage span) (mention, bool) {
	text := r.lower[passage.start:passage.end]
	style := number.Point
	if strings.Contains(text[match.Start:match.End], ".") && r.groupsByPoints() {
		style = number.Loose
	}
	face, ok := match.Value(style)
	if !ok {
		return mention{}, false
	}
	m := mention{span: span{passage.start + match.Start, passage.start + match.End}, spelled: match.Spelled}
	after := strings.TrimPrefix(text[match.End:], ":00") // a full hour is its number
	if raised, ok := strings.CutPrefix(after, "^"); ok && ordinals[nounIn(afterMarkup(raised))] {
		after = afterMarkup(raised)
	}
	m.rough = match.Float()
	m.before = beforeMarkup(text[:match.Start])
	m.after = afterMarkup(after)
	if outside := tail(r.text[:passage.start], 1); m.before == "-" && outside != "" && outside != "\n" {
		// "- 3" is a bullet at the start of a line, and negative at the start of a mark.
		m.start = passage.start
		m.rough = -m.rough
		m.before = ""
		face.Neg(face)
	}
	m.quantity, m.rest = readQuantity(face, after)
	m.unitEnd = passage.end - len(m.rest)
	if m.unit.kind == "" {
		m.unit = currencyBefore(text[:match.Start], text[match.Start:match.End], after)
	} else if suffix := moneyScales[r.lower[m.end:m.unitEnd]]; suffix != "" &&
		hasAnySuffix(text[:match.Start], "$", "€", "£") &&
		!strings.HasPrefix(m.rest, "$") {
		m.quantity, _ = readQuantity(face, suffix)
	}
	return m, true
}

// moneyScales are the letters of "$2k" and "$1.5M".
var moneyScales = map[string]string{"k": "thousand", "m": "million"}

// currencyBefore returns the unit of "$5", which in "$5$" is only LaTeX.
func currencyBefore(before, written, after string) unit {
	sign, _ := utf8.DecodeLastRuneInString(strings.TrimRight(before, " {"))
	if strings.HasPrefix(written, "-$") {
		sign = '$'
	}
	next, _ := firstWord(strings.TrimLeft(after, " "))
	latex := strings.HasPrefix(after, "$") || next == "" && strings.HasPrefix(strings.TrimLeft(after, " "), `\`)
	if !unicode.Is(unicode.Sc, sign) || sign == '$' && latex && !strings.HasSuffix(before, `\$`) {
		return unit{}
	}
	return units[string(sign)]
}

// endsInName knows the capitals before the digit of "CO2" or "B12".
func endsInName(before string) bool {
	last, _ := utf8.DecodeLastRuneInString(before)
	return 'A' <= last && last <= 'Z' && !hasAnySuffix(before, "USD", "EUR", "GBP", "INR", "RMB")
}

var beforePronoun = wordSet("each every this that the no any which per another some last next other either neither")

// isPronoun knows the "one" of "each one" and "one of them".
func isPronoun(text string, match number.Match) bool {
	if text[match.Start:match.End] != "one" {
		return false
	}
	previous, _ := lastWord(strings.TrimRight(text[:match.Start], " "))
	return beforePronoun[previous] || hasAnyPrefix(text[match.End:], " of ", " another", " can ", " must ",
		" might ", "'s", "-")
}

// isUnitsPower knows the exponent of a unit that is not in the table, as in "units^2" or "s^{-1}".
func isUnitsPower(before string) bool {
	base, raised := strings.CutSuffix(strings.TrimSuffix(before, "{"), "^")
	word, _ := lastWord(strings.TrimRight(base, "}$"))
	return raised && (len(word) > 3 || word != "" && strings.HasSuffix(base, "}"))
}

var (
	// Words of German, Spanish, Portuguese, Italian and Indonesian.
	groupingByPoints = wordSet(`antwort ist sind und der das ein eine einen sie insgesamt beträgt kostet ergibt für von
		mit gewinn ergebnis lautet respuesta es el los las una por tiene dólares ganancia resposta é risposta è adalah`)
)

// groupsByPoints reports a language in which 70.000 is seventy thousand.
func (r reply) groupsByPoints() bool {
	text := tail(r.lower, 400)
	return !strings.Contains(text, " the ") && hasWord(text, groupingByPoints)
}

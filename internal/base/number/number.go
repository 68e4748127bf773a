// Package number finds numbers in text as people and models write them, and reads them exactly.
package number

import (
	"iter"
	"math/big"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Longer digit runs and larger exponents are not read: their arithmetic could take minutes.
const (
	maxLength         = 400
	maxExponentDigits = 3
)

// A Style settles what "1.250" means.
type Style int

// The styles.
const (
	Point Style = iota // one and a quarter
	Comma              // 1250, as where the decimal mark is a comma, and "1,250" is one and a quarter
	// Loose reads both as 1250, for German text by a model, which often keeps English separators.
	Loose
)

// A Match is a number at text[Start:End].
type Match struct {
	Start, End int
	// Spelled is true of a number in words.
	Spelled  bool
	negative bool
	// computed is the value without its sign, for a number that is not plain digits, such as a power or a word.
	computed *big.Rat
	// The value is whole + numerator/denominator. Separators are still in them.
	whole, numerator, denominator string
}

// All yields the numbers of text in order. It reads signs, thousands separators, decimal points
// and commas, exponents, and plain, mixed and LaTeX fractions.
func All(text string) iter.Seq[Match] {
	return func(yield func(Match) bool) {
		for i := 0; i < len(text); i++ {
			if c := text[i]; !isDigit(c) && c != '.' && c != '\\' {
				continue
			}
			if m, ok := matchAt(text, i); ok {
				if m.End-m.Start <= maxLength && !yield(m) {
					return
				}
				i = m.End - 1
			}
		}
	}
}

// Parse reads text that is one number and nothing else, but for a currency sign.
// In the style Point, "1,2" is a list and no number.
func Parse(text string, style Style) (*big.Rat, bool) {
	for m := range All(text) {
		if strings.TrimFunc(text[:m.Start]+text[m.End:], isDecoration) != "" || style == Point && m.hasDecimalComma() {
			break
		}
		return m.Value(style)
	}
	return nil, false
}

func (m Match) hasDecimalComma() bool {
	whole, _ := wholeEnd(m.numerator, 0)
	return strings.HasPrefix(m.numerator[whole:], ",")
}

func isDecoration(r rune) bool {
	return unicode.IsSpace(r) || unicode.Is(unicode.Sc, r) || r == '\\' || r == '+'
}

// Format writes x as an integer or an exact decimal, or else as a fraction.
func Format(x *big.Rat) string {
	if places, exact := x.FloatPrec(); exact {
		return x.FloatString(places)
	}
	return x.RatString()
}

// Value returns the exact value. It reports false for a fraction whose denominator is zero.
func (m Match) Value(style Style) (*big.Rat, bool) {
	value, ok := m.magnitude(style)
	if ok && m.negative {
		value.Neg(value)
	}
	return value, ok
}

// Float returns the approximate value in the style Point, or 0 where Value fails. It is much faster than Value.
func (m Match) Float() float64 {
	if m.computed == nil && m.denominator == "" && !m.negative {
		if plain, err := strconv.ParseFloat(m.numerator, 64); err == nil {
			return plain
		}
	}
	value, ok := m.Value(Point)
	if !ok {
		return 0
	}
	rough, _ := value.Float64()
	return rough
}

func (m Match) magnitude(style Style) (*big.Rat, bool) {
	if m.computed != nil {
		return new(big.Rat).Set(m.computed), true
	}
	value := decimal(m.numerator, style)
	if m.denominator != "" {
		denominator := decimal(m.denominator, style)
		if denominator.Sign() == 0 {
			return nil, false
		}
		value.Quo(value, denominator)
	}
	if m.whole != "" {
		value.Add(value, decimal(m.whole, style))
	}
	return value, true
}

func matchAt(text string, i int) (Match, bool) {
	m := Match{Start: i}
	m.numerator, m.denominator, m.End = latexFraction(text, i)
	if m.End == i {
		if text[i] == '.' && i > 0 && (isWord(text[i-1]) || text[i-1] == '.') {
			return m, false // the end of a sentence, or an ellipsis
		}
		m.End = decimalEnd(text, i)
		if m.End == i {
			return m, false
		}
		m.numerator = text[i:m.End]
		m.extendFraction(text)
	}
	m.Start, m.negative = sign(text, i)
	if unsigned, ok := strings.CutPrefix(m.numerator, "-"); ok {
		m.numerator, m.negative = unsigned, !m.negative
	}
	return m, true
}

// extendFraction reads on from "3" to "3/4", "3 1/4" or "3\frac{1}{4}".
func (m *Match) extendFraction(text string) {
	if denominator, end := slashDenominator(text, m.End); end > m.End {
		m.denominator, m.End = denominator, end
		return
	}
	next := m.End
	if next < len(text) && text[next] == ' ' {
		next++
	}
	numerator, denominator, end := latexFraction(text, next)
	if digits := digitsEnd(text, next); digits > next {
		numerator = text[next:digits]
		denominator, end = slashDenominator(text, digits)
	}
	proper := len(numerator) < len(denominator) || len(numerator) == len(denominator) && numerator < denominator
	if proper && numerator[0] != '-' && digitsEnd(m.numerator, 0) == len(m.numerator) {
		m.whole = m.numerator
		m.numerator = numerator
		m.denominator = denominator
		m.End = end
	}
}

// slashDenominator reads the "/4" of "3/4" at i, and returns i as the end where there is none.
func slashDenominator(text string, i int) (denominator string, end int) {
	if i < len(text) && text[i] == '/' {
		if end := decimalEnd(text, i+1); end > i+1 {
			return text[i+1 : end], end
		}
	}
	return "", i
}

// latexFraction reads \frac{3}{4} or \frac34, and returns i as the end where there is neither.
func latexFraction(text string, i int) (numerator, denominator string, end int) {
	for _, command := range [...]string{`\frac`, `\dfrac`, `\tfrac`} {
		if strings.HasPrefix(text[i:], command) {
			numerator, end = latexArgument(text, i+len(command))
			denominator, end = latexArgument(text, end)
			if numerator != "" && denominator != "" && denominator[0] != '-' {
				return numerator, denominator, end
			}
		}
	}
	return "", "", i
}

func latexArgument(text string, i int) (argument string, end int) {
	if i < len(text) && text[i] == ' ' {
		i++
	}
	switch {
	case i < len(text) && isDigit(text[i]):
		return text[i : i+1], i + 1
	case i+1 < len(text) && text[i] == '{':
		digits := i + 1
		if text[digits] == '-' {
			digits++
		}
		if end := decimalEnd(text, digits); end > digits && end < len(text) && text[end] == '}' {
			return text[i+1 : end], end + 1
		}
	}
	return "", i
}

// sign looks back from the digits at i for a minus. A hyphen or a subtraction does not count.
func sign(text string, i int) (start int, negative bool) {
	isCurrencyOrEscape := func(r rune) bool { return r == '\\' || unicode.Is(unicode.Sc, r) }
	before := strings.TrimRightFunc(text[max(0, i-8):i], isCurrencyOrEscape)
	spaced := strings.HasSuffix(before, " ")
	before = strings.TrimSuffix(before, " ")
	minus, size := utf8.DecodeLastRuneInString(before)
	if minus != '-' && minus != '−' {
		return i, false
	}
	start = max(0, i-8) + len(before) - size
	if spaced { // "- 3" is a bullet or a subtraction, unless it is all that follows a marker
		lead := strings.TrimRight(text[max(0, start-8):start], " ")
		if lead == "" || !strings.ContainsAny(lead[len(lead)-1:], "={#") {
			return i, false
		}
	} else if start > 0 && (isWord(text[start-1]) || strings.ContainsAny(text[start-1:start], ")%-")) {
		return i, false
	}
	return start, true
}

var groupSeparators = [...]string{`,\!`, ",", "{,}", `\,`, "\u202f", "\u2009", "\u00a0", "'", "’"}

// decimalEnd returns where the unsigned decimal at i ends, or i if there is none.
func decimalEnd(text string, i int) int {
	end, _ := wholeEnd(text, i)
	for _, mark := range [...]string{".", ",", "{,}"} {
		if !strings.HasPrefix(text[end:], mark) {
			continue
		}
		from := end + len(mark)
		to := digitsEnd(text, from)
		inList := i > 0 && text[i-1] == ',' || to+1 < len(text) && text[to] == ',' && isDigit(text[to+1])
		if to > from && (mark == "." || end > i && !inList) {
			end = to
			break
		}
	}
	if end > i && end+1 < len(text) && text[end]|0x20 == 'e' {
		from := end + 1
		if text[from] == '-' || text[from] == '+' {
			from++
		}
		if to := digitsEnd(text, from); to > from && to-from <= maxExponentDigits {
			end = to
		}
	}
	return end
}

// wholeEnd returns where the whole part at i ends, and whether its first digits could open groups of thousands.
func wholeEnd(text string, i int) (end int, groupable bool) {
	end = digitsEnd(text, i)
	if lead := end - i; lead < 1 || lead > 3 || text[i] == '0' {
		return end, false
	}
	return groupsEnd(text, end), true
}

// groupsEnd reads groups of three digits from i. Points separate groups only where they cannot be decimal.
func groupsEnd(text string, i int) int {
	read := func(separator string) (end, groups int) {
		for end = i; strings.HasPrefix(text[end:], separator); groups++ {
			from := end + len(separator)
			if digitsEnd(text, from) != from+3 {
				break
			}
			end = from + 3
		}
		return end, groups
	}
	for _, separator := range groupSeparators {
		if end, groups := read(separator); groups > 0 {
			return end
		}
	}
	if end, groups := read("."); groups > 1 || end+1 < len(text) && text[end] == ',' && isDigit(text[end+1]) {
		return end
	}
	if end, groups := read(" "); groups > 1 || groups == 1 && text[end-1] == '0' {
		return end // a single space is trusted only in a round number, as "12 345" may be two
	}
	return i
}

// decimal reads what decimalEnd matched.
func decimal(text string, style Style) *big.Rat {
	if plain, err := strconv.ParseInt(text, 10, 64); err == nil {
		return new(big.Rat).SetInt64(plain)
	}
	mantissa, exponent := text, ""
	if e := strings.IndexAny(text, "eE"); e >= 0 {
		mantissa, exponent = text[:e], text[e:]
	}
	whole, groupable := wholeEnd(mantissa, 0)
	if lead := digitsEnd(mantissa, 0); groupable && len(mantissa) == lead+4 {
		if mantissa[lead] == '.' && style != Point {
			whole = len(mantissa)
		} else if mantissa[lead] == ',' && style == Comma {
			whole = lead
		}
	}
	plain := "0" + digitsOf(mantissa[:whole]) + "." + digitsOf(mantissa[whole:]) + "0" + exponent
	value, ok := new(big.Rat).SetString(plain)
	if !ok {
		return new(big.Rat)
	}
	return value
}

func digitsOf(text string) string {
	return strings.Map(func(r rune) rune {
		if r < '0' || r > '9' {
			return -1
		}
		return r
	}, text)
}

func digitsEnd(text string, i int) int {
	for i < len(text) && isDigit(text[i]) {
		i++
	}
	return i
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }

func isWord(c byte) bool { return isDigit(c) || isLetter(c) }

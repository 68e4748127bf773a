package number

import (
	"iter"
	"math/big"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// InProse yields the numbers of lower-case text as a reader takes them. Besides what [All] reads, that is English
// words, powers, scientific notation, repeating decimals, signs such as ½, and "minus" or "negative" as a sign.
func InProse(text string) iter.Seq[Match] {
	return func(yield func(Match) bool) {
		for i := 0; i < len(text); i++ {
			var m Match
			ok := false
			switch c := text[i]; {
			case isDigit(c) || c == '.' || c == '\\':
				m, ok = matchAt(text, i)
			case isLetter(c):
				m, ok = spelledAt(text, i)
				if !ok {
					i = lettersEnd(text, i) - 1
				}
			case c == 0xc2 || c == 0xe2: // the first bytes of the fraction signs
				m.Start, m.negative = sign(text, i)
				m.computed, m.End = fractionSign(text, i)
				ok = m.End > i
			}
			if !ok {
				continue
			}
			if m.End-m.Start <= maxLength {
				m.readContinuations(text)
				m.readSignWords(text)
				if !yield(m) {
					return
				}
			}
			i = m.End - 1
		}
	}
}

// A continuation reads on from the number m, which ends at text[m.End]. It returns the new value and end, or nil.
type continuation func(text string, m Match) (*big.Rat, int)

var continuations = [...]continuation{
	spacedThousands, latexThousands, spacedFraction, repeatingDecimal,
	addedFraction, spelledFraction, raisedToPower, timesPowerOfTen,
}

func (m *Match) readContinuations(text string) {
	if m.denominator != "" { // in 1/2^3 the power is of the 2 alone, so a fraction is left as it is
		return
	}
	if m.negative && strings.HasSuffix(text[:m.Start], "(") && strings.HasPrefix(text[m.End:], ")") { // (-2)^3
		base := Match{End: m.End + 1, computed: new(big.Rat).Neg(m.absValue())}
		if value, end := raisedToPower(text, base); value != nil {
			*m = Match{Start: m.Start - 1, End: end, negative: value.Sign() < 0, computed: new(big.Rat).Abs(value)}
			return
		}
	}
	for _, next := range continuations {
		if computed, end := next(text, *m); computed != nil {
			m.computed, m.End = computed, end
		}
	}
}

// absValue is the value, without its sign, of a number that has no denominator.
func (m Match) absValue() *big.Rat {
	value, _ := m.magnitude(Point)
	return value
}

// spacedThousands reads "12 345", but not the count and size in "2 125-gram bags".
func spacedThousands(text string, m Match) (*big.Rat, int) {
	i := m.End
	if !strings.HasPrefix(text[i:], " ") || digitsEnd(text, i+1) != i+4 || strings.HasPrefix(text[i+4:], "-") {
		return nil, i
	}
	thousands := m.absValue()
	end := decimalEnd(text, i+1)
	if !thousands.IsInt() || thousands.Sign() == 0 || thousands.Cmp(big.NewRat(999, 1)) > 0 {
		return nil, i
	}
	thousands.Mul(thousands, big.NewRat(1000, 1))
	return thousands.Add(thousands, decimal(text[i+1:end], Point)), end
}

// latexThousands reads "1,\! 250,\! 000", in which LaTeX ignores the spaces.
func latexThousands(text string, m Match) (value *big.Rat, end int) {
	const separator = `,\! `
	digits := m.numerator
	for end = m.End; strings.HasPrefix(text[end:], separator) && len(digits) < maxLength; end += len(separator) + 3 {
		from := end + len(separator)
		if digitsEnd(text, from) != from+3 {
			break
		}
		digits += text[from : from+3]
	}
	if end == m.End {
		return nil, end
	}
	return decimal(digits, Point), end
}

// spacedFraction reads "3 / 8" where it ends a clause. "8 / 3" is more likely a division that is yet to be done.
func spacedFraction(text string, m Match) (*big.Rat, int) {
	if !strings.HasPrefix(text[m.End:], " / ") {
		return nil, m.End
	}
	end := decimalEnd(text, m.End+3)
	if end == m.End+3 || end-m.End > maxLength || strings.HasPrefix(text[end:], " ") ||
		strings.HasPrefix(text[end:], "^") {
		return nil, m.End
	}
	numerator := m.absValue()
	denominator := decimal(text[m.End+3:end], Point)
	if numerator.Cmp(denominator) >= 0 {
		return nil, m.End
	}
	return numerator.Quo(numerator, denominator), end
}

var overline = regexp.MustCompile(`^\.?\\(?:overline|bar)\{(\d{1,20})\}`)

// repeatingDecimal reads 0.1\overline{6}.
func repeatingDecimal(text string, m Match) (*big.Rat, int) {
	i := m.End
	if !strings.HasPrefix(strings.TrimPrefix(text[i:], "."), `\`) {
		return nil, i
	}
	found := overline.FindStringSubmatch(text[i:])
	if found == nil {
		return nil, i
	}
	places := 0
	if text[i] != '.' {
		places = i - len(strings.TrimRight(text[:i], "0123456789"))
	}
	period := decimal(found[1], Point)
	period.Quo(period, decimal(strings.Repeat("9", len(found[1]))+strings.Repeat("0", places), Point))
	return period.Add(period, m.absValue()), i + len(found[0])
}

// fractionSign reads a sign such as ¾, and returns i as the end where there is none.
func fractionSign(text string, i int) (*big.Rat, int) {
	r, size := utf8.DecodeRuneInString(text[i:])
	if (r < '¼' || r > '¾') && (r < '⅐' || r > '⅞') {
		return nil, i
	}
	value, _ := new(big.Rat).SetString(strings.Replace(norm.NFKD.String(string(r)), "⁄", "/", 1))
	return value, i + size
}

// addedFraction reads on from "2" to "2½", "2 and a half" or "2 and three quarters".
func addedFraction(text string, m Match) (*big.Rat, int) {
	i := m.End
	fraction, end := fractionSign(text, len(text)-len(strings.TrimPrefix(text[i:], " ")))
	if rest, joined := strings.CutPrefix(text[i:], " and "); joined {
		count, after := cardinal(text, len(text)-len(rest))
		if strings.HasPrefix(rest, "a ") {
			count = 1
			after = len(text) - len(rest) + 1
		}
		if count > 0 {
			fraction, end = spelledFraction(text, Match{End: after, Spelled: true, computed: big.NewRat(count, 1)})
		}
	}
	if fraction == nil || !m.absValue().IsInt() || fraction.Cmp(big.NewRat(1, 1)) >= 0 {
		return nil, i
	}
	return fraction.Add(fraction, m.absValue()), end
}

var (
	caretExponent = regexp.MustCompile(`^\^ ?(?:\{ ?([-−+]?\d+) ?\}|\(([-−+]?\d+)\)|([-−+]?\d+)(?:$|[^.\d]|\.\D|\.$))`)
	superscripts  = regexp.MustCompile(`^[⁻⁺]?[⁰¹²³⁴⁵⁶⁷⁸⁹]+`)
	timesTen      = regexp.MustCompile(`^(?: |\\[,;! ])*(?:[×x*·⋅]|\\times|\\cdot)(?: |\\[,;! ])*10`)
)

const toThePower = " to the power of "

// exponent reads a whole exponent, and returns "" where there is none.
func exponent(text string, i int) (digits string, end int) {
	switch rest := text[i:]; {
	case strings.HasPrefix(rest, " squared"):
		return "2", i + len(" squared")
	case strings.HasPrefix(rest, " cubed"):
		return "3", i + len(" cubed")
	case strings.HasPrefix(rest, "**"):
		return text[i+2 : digitsEnd(text, i+2)], digitsEnd(text, i+2)
	case strings.HasPrefix(rest, toThePower):
		from := i + len(toThePower)
		return text[from:digitsEnd(text, from)], digitsEnd(text, from)
	case strings.HasPrefix(rest, "^"):
		if found := caretExponent.FindStringSubmatch(rest); found != nil && found[3] != "" {
			return found[3], i + strings.Index(rest, found[3]) + len(found[3])
		} else if found != nil {
			return found[1] + found[2], i + len(found[0])
		}
	case rest != "" && rest[0] >= utf8.RuneSelf:
		found := superscripts.FindString(rest)
		return norm.NFKC.String(found), i + len(found)
	}
	return "", i
}

// raisedToPower reads on from "2" to "2^{10}", "2¹⁰" or "2 squared".
func raisedToPower(text string, m Match) (*big.Rat, int) {
	i := m.End
	digits, end := exponent(text, i)
	if digits == "" {
		return nil, i
	}
	times, ok := new(big.Int).SetString(strings.Replace(digits, "−", "-", 1), 10)
	if !ok {
		return nil, i
	}
	value, _ := power(m.absValue(), new(big.Rat).SetInt(times)) // nil if it is too large
	return value, end
}

// timesPowerOfTen reads on from "3.2" to "3.2 × 10^5".
func timesPowerOfTen(text string, m Match) (*big.Rat, int) {
	i := m.End
	if !strings.Contains(text[i:min(len(text), i+20)], "10") { // much faster than the pattern
		return nil, i
	}
	ten := timesTen.FindString(text[i:])
	if ten == "" {
		return nil, i
	}
	scale, end := raisedToPower(text, Match{End: i + len(ten), numerator: "10"})
	if scale == nil {
		return nil, i
	}
	return scale.Mul(scale, m.absValue()), end
}

// After these "minus" is a sign. After anything else, as in "the total minus 8", it subtracts.
var beforeSign = strings.Fields("is are was were be at to of equals reaches becomes get gets gives about answer ist")

// readSignWords reads "negative 3", "minus 3", "3 below zero", and a dash for a minus.
func (m *Match) readSignWords(text string) {
	if after := text[m.End:min(len(text), m.End+28)]; strings.Contains(after, " below zero") {
		between, _, _ := strings.Cut(after, " below zero")
		m.negative = m.negative || !strings.ContainsAny(between, "0123456789,.")
	}
	before := strings.TrimRight(text[:m.Start], ` $\`)
	for _, word := range [...]string{"negative", "minus", "负", "–", "－"} {
		lead, found := strings.CutSuffix(before, word)
		if !found || lead != "" && (isWord(lead[len(lead)-1]) || lead[len(lead)-1] == '-') {
			continue
		}
		trimmed := strings.TrimRight(lead, " *")
		previous := trimmed[strings.LastIndexAny(trimmed, " \n")+1:]
		opens := previous == "" || strings.ContainsAny(previous[len(previous)-1:], `=:{(#">$`)
		dash := word == "–" || word == "－"
		switch {
		case word == "minus" && !opens && !slices.Contains(beforeSign, previous):
		case dash && (strings.HasPrefix(text[len(before):], " ") ||
			previous != "" && isDigit(previous[len(previous)-1])):
		default:
			m.Start = len(lead)
			m.negative = !m.negative
		}
	}
}

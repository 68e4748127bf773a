package gaia

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// matches is GAIA's quasi-exact match. The gold picks the rule: a number, a list, or text.
func matches(answer, gold string) bool {
	if _, isNumber := pythonFloat(gold); isNumber || !separator.MatchString(gold) {
		return matchesOne(answer, gold, asciiPunctuation)
	}
	return slices.EqualFunc(separator.Split(answer, -1), separator.Split(gold, -1), func(answer, gold string) bool { return matchesOne(answer, gold, "") })
}

const asciiPunctuation = "!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~"

var separator = regexp.MustCompile(`[,;]`)

func matchesOne(answer, gold, ignored string) bool {
	wanted, isNumber := pythonFloat(gold)
	if !isNumber {
		return squeezed(answer, ignored) == squeezed(gold, ignored)
	}
	given, isNumber := pythonFloat(strings.NewReplacer("$", "", "%", "", ",", "").Replace(answer))
	return isNumber && given == wanted || !isNumber && math.IsInf(wanted, 1)
}

func squeezed(text, ignored string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || strings.ContainsRune(ignored, r) {
			return -1
		}
		return unicode.ToLower(r)
	}, text)
}

var floatSyntax = regexp.MustCompile(strings.ReplaceAll(`^(?i)[+-]?(inf|infinity|nan|(#(\.(#)?)?|\.#)(e[+-]?#)?)$`, "#", `\d(_?\d)*`))

// pythonFloat differs from Go's in taking outer spaces and underscores, and no hexadecimal.
func pythonFloat(text string) (float64, bool) {
	text = strings.TrimSpace(text)
	value, _ := strconv.ParseFloat(strings.ReplaceAll(text, "_", ""), 64) // too large is infinite, as in Python
	return value, floatSyntax.MatchString(text)
}

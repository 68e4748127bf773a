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
	return slices.EqualFunc(separator.Split(answer, -1), separator.Split(gold, -1), func(answer, gold string) bool {
		return matchesOne(answer, gold, "")
	})
}

const asciiPunctuation = "!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~"

var separator = regexp.MustCompile(`[,;]`)

func matchesOne(answer, gold, ignored string) bool {
	wanted, isNumber := pythonFloat(gold)
	if !isNumber {
		return normalise(answer, ignored) == normalise(gold, ignored)
	}
	given, isNumber := pythonFloat(strings.NewReplacer("$", "", "%", "", ",", "").Replace(answer))
	if !isNumber {
		return math.IsInf(wanted, 1) // GAIA reads an answer that is no number as infinity
	}
	return given == wanted
}

// normalise puts a text in lower case, and removes white space and the ignored characters.
func normalise(text, ignored string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || strings.ContainsRune(ignored, r) {
			return -1
		}
		return unicode.ToLower(r)
	}, text)
}

// floatSyntax matches what Python's float accepts. Each # stands for digits, which underscores may separate.
var floatSyntax = regexp.MustCompile(
	strings.ReplaceAll(`^(?i)[+-]?(inf|infinity|nan|(#(\.(#)?)?|\.#)(e[+-]?#)?)$`, "#", `\d(_?\d)*`))

// pythonFloat parses a number as Python does. Unlike Go, that takes outer spaces and underscores, and no hexadecimal.
func pythonFloat(text string) (float64, bool) {
	text = strings.TrimSpace(text)
	value, _ := strconv.ParseFloat(strings.ReplaceAll(text, "_", ""), 64) // too large is infinite, as in Python
	return value, floatSyntax.MatchString(text)
}

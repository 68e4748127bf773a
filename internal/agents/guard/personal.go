package guard

import (
	"context"
	"regexp"
	"strings"
)

// personalData is what the guard masks, in this order.
var personalData = []struct {
	mask, what string
	pattern    *regexp.Regexp
	// valid, if set, tests a check digit, since most runs of bare digits are just numbers.
	valid func(digits string) bool
}{
	{
		mask:    "[EMAIL]",
		what:    "an email address",
		pattern: regexp.MustCompile(`[\pL\d._%+-]+@[\pL\d-]+(\.[\pL\d-]+)*\.\pL{2,}`),
	},
	{
		mask:    "[ID]",
		what:    "an ID number",
		pattern: regexp.MustCompile(`\b\d{3}-\d{2}-\d{4}\b`),
	},
	{
		mask:    "[ID]",
		what:    "an ID number",
		pattern: regexp.MustCompile(`\b\d{17}[\dXx]\b`),
		valid:   mod11,
	},
	{
		mask:    "[CARD]",
		what:    "a card number",
		pattern: regexp.MustCompile(`\b[2-6]\d{3}([ -]?\d{4}){3}\b|\b3\d{3}[ -]?\d{6}[ -]?\d{4,5}\b`),
		valid:   luhn,
	},
	{
		mask: "[PHONE]",
		what: "a phone number",
		pattern: regexp.MustCompile(`\B\+\d{1,3}[ .-]?(\(\d{1,4}\)[ .-]?)?\d([ .-]?\d){6,12}\b` + // international
			`|(\(\d{3}\) ?|\b\d{3}[.-])\d{3}[.-]\d{4}\b` + // North American
			`|\b0\d{1,4}[ -]\d{3,4}[ -]?\d{3,4}\b` + // national, with a leading 0
			`|\b1[3-9]\d[ -]\d{4}[ -]\d{4}\b`), // Chinese mobile
	},
	{
		// Any digits count after a word such as "phone". $1 keeps that word.
		mask: "$1[PHONE]",
		what: "a phone number",
		pattern: regexp.MustCompile(`(?i)(\b(?:phone|mobile|tel|call|cell)\b[^\d\n]{0,15}` +
			`|(?:手机|电话)[^\d\n]{0,5})\d([ -]?\d){6,13}\b`),
	},
}

func personalDataCheck(rule, Judges) (check, error) {
	return func(_ context.Context, text string) (f finding, err error) {
		for _, kind := range personalData {
			text = kind.pattern.ReplaceAllStringFunc(text, func(found string) string {
				if kind.valid != nil && !kind.valid(strings.NewReplacer(" ", "", "-", "").Replace(found)) {
					return found
				}
				f.reason = "it has " + kind.what
				if kind.mask[0] == '$' {
					return kind.pattern.ReplaceAllString(found, kind.mask)
				}
				return kind.mask
			})
		}
		f.modified = text
		return f, nil
	}, nil
}

// luhn tests the check digit of a card number.
func luhn(digits string) bool {
	sum := 0
	for i := range digits {
		d := int(digits[len(digits)-1-i]-'0') * (1 + i%2)
		sum += d/10 + d%10
	}
	return sum%10 == 0
}

// mod11 is ISO 7064's MOD 11-2, as on China's ID cards.
func mod11(digits string) bool {
	sum := 0
	for _, digit := range digits {
		sum = (2*sum + min(10, int(digit-'0'))) % 11
	}
	return sum == 1
}

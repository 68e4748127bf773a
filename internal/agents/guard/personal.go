package guard

import (
	"context"
	"regexp"
	"strings"
)

// A run of bare digits is masked only if its check digit is right, since most are just numbers.
var personalData = []struct {
	mask, what string
	pattern    *regexp.Regexp
	valid      func(digits string) bool
}{
	{"[EMAIL]", "an email address", regexp.MustCompile(`[\pL\d._%+-]+@[\pL\d-]+(\.[\pL\d-]+)*\.\pL{2,}`), nil},
	{"[ID]", "an ID number", regexp.MustCompile(`\b\d{3}-\d{2}-\d{4}\b`), nil},
	{"[ID]", "an ID number", regexp.MustCompile(`\b\d{17}[\dXx]\b`), mod11},
	{"[CARD]", "a card number", regexp.MustCompile(`\b[2-6]\d{3}([ -]?\d{4}){3}\b|\b3\d{3}[ -]?\d{6}[ -]?\d{4,5}\b`), luhn},
	{"[PHONE]", "a phone number", regexp.MustCompile(`\B\+\d{1,3}[ .-]?(\(\d{1,4}\)[ .-]?)?\d([ .-]?\d){6,12}\b` +
		`|(\(\d{3}\) ?|\b\d{3}[.-])\d{3}[.-]\d{4}\b|\b0\d{1,4}[ -]\d{3,4}[ -]?\d{3,4}\b|\b1[3-9]\d[ -]\d{4}[ -]\d{4}\b`), nil},
	{"$1[PHONE]", "a phone number", regexp.MustCompile(`(?i)(\b(?:phone|mobile|tel|call|cell)\b[^\d\n]{0,15}|(?:手机|电话)[^\d\n]{0,5})\d([ -]?\d){6,13}\b`), nil},
}

func personalDataCheck(rule, Judges) (check, error) {
	return func(_ context.Context, text string) (f finding, err error) {
		for _, kind := range personalData {
			text = kind.pattern.ReplaceAllStringFunc(text, func(found string) string {
				if kind.valid != nil && !kind.valid(strings.NewReplacer(" ", "", "-", "").Replace(found)) {
					return found
				}
				if f.reason = "it has " + kind.what; kind.mask[0] == '$' {
					return kind.pattern.ReplaceAllString(found, kind.mask)
				}
				return kind.mask
			})
		}
		f.mended = text
		return f, nil
	}, nil
}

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

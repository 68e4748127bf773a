// Package words splits text into words, and compares texts by them.
package words

import (
	"math"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// Split returns the runs of letters and digits, in lower case. Chinese and Japanese have no spaces, and Korean joins
// particles to its nouns, so there each character is a word.
// Stored indexes hold its words, so a change needs a new format.
func Split(text string) []string {
	var spaced strings.Builder
	for _, r := range norm.NFKC.String(text) {
		switch {
		case r == '\u00ad': // a soft hyphen
		case r > unicode.MaxLatin1 && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul):
			spaced.WriteString(" " + string(r) + " ")
		case unicode.IsLetter(r), unicode.IsNumber(r), unicode.IsMark(r):
			spaced.WriteRune(unicode.ToLower(r))
		default:
			spaced.WriteByte(' ')
		}
	}
	return strings.Fields(spaced.String())
}

// A Set is the words that say what a text is about.
type Set map[string]bool

var functionWords = func() Set {
	set := Set{}
	const list = "a about an and are as at be been but by can did do does for from had has have he her his how i if " +
		"in is it its me my not of on or our s she so that the their them then there they this to was we were " +
		"what when where which who why will with you your"
	for _, word := range Split(list) {
		set[word] = true
	}
	return set
}()

// SetOf leaves out English function words, and the s of a plural or a verb.
func SetOf(text string) Set {
	set := Set{}
	for _, word := range Split(text) {
		if !functionWords[word] {
			set[strings.TrimSuffix(word, "s")] = true
		}
	}
	return set
}

// Similarity is the cosine |a ∩ b| / sqrt(|a| |b|), and 0 if either is empty.
func Similarity(a, b Set) float64 {
	shared := 0.0
	for word := range a {
		if b[word] {
			shared++
		}
	}
	return shared / math.Sqrt(float64(max(1, len(a)*len(b))))
}

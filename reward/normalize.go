package reward

import (
	"regexp"
	"strings"
	"unicode"
)

// sameAnswer compares an answer, whole, with a gold or an item of one.
func sameAnswer(answer, gold string) bool {
	if wanted, ok := goldNumber(gold); ok {
		found, ok := goldNumber(strings.Trim(answer, " \t\r\n*."))
		return ok && found.equals(wanted)
	}
	normal := normalizeText
	if isSymbolic(gold) {
		normal = normalizeMath
	}
	wanted, isCollection := readCollection(gold)
	found, ok := readCollection(answer)
	if ok && isCollection && len(gold) <= maxAnswerBytes && found.matches(wanted) {
		return true
	}
	if normal(gold) == "" { // it is all punctuation
		return strings.TrimSpace(answer) == gold
	}
	otherBrackets := ok && isCollection && found.brackets != wanted.brackets
	return normal(answer) == normal(gold) && !otherBrackets
}

var (
	latexText = regexp.MustCompile(`\\(?:text|textbf|mathrm|mathbf|mbox)\s*\{([^{}]*)\}`)
	article   = regexp.MustCompile(`^(?:the|an?) `)
	initials  = regexp.MustCompile(`\b(\pL)\. ?(\pL)\b(?:\. ?(\pL)\b)?`)
	dayFirst  = regexp.MustCompile(`\b(\d\d?)(?:st|nd|rd|th)? (?:of )?(` + months + `)\b`)
	dayAfter  = regexp.MustCompile(`\b(` + months + `) (\d\d?)(?:st|nd|rd|th)\b`)
)

const months = "january|february|march|april|may|june|july|august|september|october|november|december"

// normalizeText ignores case, width, spacing, a leading article, the order of a day and its month, and punctuation
// that carries no meaning. A number's sign and decimal point do.
func normalizeText(text string) string {
	text = folded(latexText.ReplaceAllString(text, "$1"))
	runes := []rune(" " + initials.ReplaceAllString(strings.ReplaceAll(text, "−", "-"), "$1$2$3") + " ")
	var kept strings.Builder
	for i, r := range runes[1 : len(runes)-1] {
		before := runes[i]
		after := runes[i+2]
		sign := r == '-' && unicode.IsDigit(after) && !unicode.IsLetter(before) && !unicode.IsDigit(before)
		point := r == '.' && unicode.IsDigit(after) && !unicode.IsLetter(before)
		if unicode.IsPunct(r) && r != '#' && !sign && !point || r == '$' || r == '`' {
			r = ' '
		}
		kept.WriteRune(r)
	}
	text = article.ReplaceAllString(strings.Join(strings.Fields(kept.String()), " "), "")
	if hasDigit(text) {
		text = dayAfter.ReplaceAllString(dayFirst.ReplaceAllString(text, "$2 $1"), "$1 $2")
	}
	return text
}

var (
	// Mathematics has a LaTeX command or an operator, or is a tuple, a list of numbers or a term such as 2k.
	mathematics = regexp.MustCompile(`\\[a-zA-Z]|[\^=<>≤≥√π]|\d_|[\da-z)]\s*[+*]\s*[\da-z(]|` +
		`^[\da-z]\s*[-/]\s*[\da-z]$|` +
		`^[-\d\s.,()\[\]]*[,(\[][-\d\s.,()\[\]]*$|^[-\d\s/]*\d[a-z]\b[-\d\s/a-z]{0,6}$|^-[a-z]$`)
	mathSpacing = strings.NewReplacer(`\left`, "", `\right`, "", `\dfrac`, `\frac`, `\tfrac`, `\frac`,
		`\!`, "", `\,`, "", `\;`, "", `\(`, "", `\)`, "", `\$`, "", "$", "", " ", "", "\n", "", "−", "-")
	// Braces around one character, as in x^{2}, change nothing.
	bracedCharacter = regexp.MustCompile(`([_^])\{(\w)\}`)
	decade          = regexp.MustCompile(`^\d+0s$`)
)

func isSymbolic(gold string) bool {
	return mathematics.MatchString(latexText.ReplaceAllString(gold, "$1")) && !decade.MatchString(gold)
}

func normalizeMath(text string) string {
	text = mathSpacing.Replace(latexText.ReplaceAllString(text, "$1"))
	return strings.TrimSuffix(bracedCharacter.ReplaceAllString(strings.Trim(text, "*"), "$1$2"), ".")
}

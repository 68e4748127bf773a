package reward

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/rltool/rltool/internal/base/number"
)

// A reply is the part of an output that counts, and the places where it marks an answer.
// Whatever is blanked or rewritten in it keeps its length, so that offsets stay those of the output.
type reply struct {
	text     string
	lower    string // ASCII only, so that offsets agree
	offset   int
	marks    []mark
	question string
}

// readReply drops the thinking, any question that the model went on to set itself, and what it took back.
func readReply(output, question string) reply {
	lower := lowerASCII(output)
	said := afterThinking(output, lower)
	r := reply{text: output[said.start:said.end], lower: lower[said.start:said.end], offset: said.start,
		question: question}
	if plain := plainDigits(withoutNotes(withoutTokens(r.text))); plain != r.text {
		r.text = plain
		r.lower = lowerASCII(plain)
	}
	r.marks = r.findMarks()
	if cut := r.inventedQuestion(); cut >= 0 {
		r = r.only(span{0, cut})
	}
	if cut := r.retraction(); cut >= 0 {
		r = r.only(span{cut, len(r.text)})
	}
	return r
}

func (r reply) only(s span) reply {
	r.text = r.text[s.start:s.end]
	r.lower = r.lower[s.start:s.end]
	r.offset = r.offset + s.start
	r.marks = r.findMarks()
	return r
}

var questionHeadings = []string{
	"question:", "q:", "problem:", "[question]", "human:", "user:", "frage:", "aufgabe:", "pregunta:", "question :",
	"问题：", "问题:", "问：", "题目：",
}

// inventedQuestion returns where a new question begins after an answer, or -1.
func (r reply) inventedQuestion() int {
	at := 0
	for line := range strings.Lines(r.lower) {
		heading := strings.TrimLeft(line, " *#")
		if at > 0 && hasAnyPrefix(heading, questionHeadings...) && r.answeredBefore(at, heading) {
			return at
		}
		at += len(line)
	}
	return -1
}

// answeredBefore tells a new question from a restatement of the one asked.
func (r reply) answeredBefore(at int, question string) bool {
	if len(r.marks) > 0 && r.marks[0].end <= at {
		return true
	}
	for range number.All(question) { // it brings numbers of its own, after a finished calculation
		return strings.Contains(r.text[:at], "=")
	}
	return false
}

var takesBack = regexp.MustCompile(`^(?:(?:wait|no|oops|sorry|hmm|but|actually)[,.!]? )*` +
	`(?:(?:that|this)(?: is|'s|’s| was) (?:wrong|incorrect|not right|not correct)|i made (?:a mistake|an error)|` +
	`i was wrong|scratch that|correction:|just kidding|wait, no\b|(?:no|actually), (?:it is|it's|i )` +
	`|(?:no|actually), the (?:correct )?answer)`)

// retraction returns where the reply last takes back an answer that it has marked, or -1.
func (r reply) retraction() int {
	if len(r.marks) == 0 || r.marks[0].rank == rankField { // a field's neighbours are not said after it
		return -1
	}
	cut := -1
	for at := r.sentenceEnd(r.marks[0].start); at < len(r.text); at = r.sentenceEnd(at + 1) {
		at = skip(r.lower, at, " \t\r\n*")
		if at < len(r.text) && takesBack.MatchString(r.lower[at:min(len(r.text), at+80)]) {
			cut = at
		}
	}
	return cut
}

func lowerASCII(text string) string {
	lower := []byte(text)
	for i, c := range lower {
		if 'A' <= c && c <= 'Z' {
			lower[i] = c + 'a' - 'A'
		}
	}
	return string(lower)
}

func padded(text string, length int) string { return fmt.Sprintf("%-*s", length, text) }

var specialToken = regexp.MustCompile(`<\|start\|>assistant|<\|constrain\|>\w*|<[|｜][\w▁]+[|｜]>|<turn\|>|` +
	`<end_of_turn>|</s>|\[END FINAL RESPONSE\]`)

// withoutTokens blanks a chat template's special tokens, but for those that are GLM's box.
func withoutTokens(text string) string {
	if !containsAny(text, "|>", "｜>", "<end_of_turn>", "</s>", "[END") { // much faster than the pattern
		return text
	}
	return specialToken.ReplaceAllStringFunc(text, func(token string) string {
		if strings.HasSuffix(token, "_of_box|>") {
			return token
		}
		return strings.Repeat(" ", len(token))
	})
}

// withoutNotes blanks GSM8K's calculator notes, as in "3 * 4 = <<3*4=12>>12", which only repeat the text.
func withoutNotes(text string) string {
	if !strings.Contains(text, ">>") {
		return text
	}
	plain := []byte(text)
	from := 0
	for end := range endsOf(text, ">>") {
		start := from + strings.LastIndex(text[from:end], "<<")
		if start >= from && strings.Contains(text[start:end], "=") && !strings.Contains(text[start:end], "\n") {
			copy(plain[start:], strings.Repeat(" ", end-start))
		}
		from = end
	}
	return string(plain)
}

var otherDigits = regexp.MustCompile(`[－-]?\p{Nd}+(?:[.,．٫]\p{Nd}+)*`)

// plainDigits writes in ASCII the numbers that are in full-width, Arabic, Bengali, Thai or other digits.
func plainDigits(text string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf && unicode.IsDigit(r) }) {
		return text
	}
	return otherDigits.ReplaceAllStringFunc(text, func(digits string) string {
		return padded(strings.Map(plainDigit, digits), len(digits))
	})
}

func plainDigit(r rune) rune {
	switch {
	case r < utf8.RuneSelf:
		return r
	case r == '－':
		return '-'
	case !unicode.IsDigit(r):
		return '.'
	}
	zero := r // Unicode has every script's digits in a run from 0 to 9
	for unicode.IsDigit(zero - 1) {
		zero--
	}
	return '0' + (r-zero)%10
}

package reward

import (
	"iter"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// This file cuts text into words and sentences.

func wordSet(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}

func words(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return !isLetter(r) && !unicode.IsDigit(r) })
}

func hasWord(text string, set map[string]bool) bool {
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return !isLetter(r) }) {
		if set[word] {
			return true
		}
	}
	return false
}

func isLetter(r rune) bool { return unicode.IsLetter(r) || r >= utf8.RuneSelf && unicode.IsMark(r) }

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func hasDigit(text string) bool { return strings.ContainsAny(text, "0123456789") }

// firstWord returns the letters that open text, if any, and what follows them.
func firstWord(text string) (word, rest string) {
	rest = strings.TrimLeftFunc(text, isLetter)
	return text[:len(text)-len(rest)], rest
}

// lastWord returns the letters that close text, if any, and what is before them and their space.
func lastWord(text string) (word, rest string) {
	rest = strings.TrimRightFunc(text, isLetter)
	return text[len(rest):], strings.TrimRight(rest, " ")
}

// singular is rough, and only makes "boxes" and "box" alike.
func singular(noun string) string {
	return strings.TrimRight(strings.TrimSuffix(noun, "s"), "eiy")
}

func hasAnyPrefix(text string, prefixes ...string) bool {
	for _, prefix := range prefixes {
		if text != "" && text[0] == prefix[0] && strings.HasPrefix(text, prefix) { // the first byte settles most
			return true
		}
	}
	return false
}

func hasAnySuffix(text string, suffixes ...string) bool {
	for _, suffix := range suffixes {
		if text != "" && text[len(text)-1] == suffix[len(suffix)-1] && strings.HasSuffix(text, suffix) {
			return true
		}
	}
	return false
}

func containsAny(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

// endsOf yields the offset after each occurrence of part.
func endsOf(text, part string) iter.Seq[int] {
	return func(yield func(int) bool) {
		for at := 0; ; {
			i := strings.Index(text[at:], part)
			at += i + len(part)
			if i < 0 || !yield(at) {
				return
			}
		}
	}
}

// head and tail bound the text that a rule looks at, so that a long reply takes linear time.
func head(text string, bytes int) string { return text[:min(len(text), bytes)] }

func tail(text string, bytes int) string { return text[max(0, len(text)-bytes):] }

func skip(text string, from int, cutset string) int {
	return len(text) - len(strings.TrimLeft(text[from:], cutset))
}

func lineEnd(text string, from int) int {
	if i := strings.IndexByte(text[from:], '\n'); i >= 0 {
		return from + i
	}
	return len(text)
}

var abbreviations = wordSet("mr mrs ms dr st mt jr sr prof vs approx rs sq ca inc bros")

// stopsAt reports whether a sentence ends right before offset i.
func (r reply) stopsAt(i int) bool {
	switch r.text[i-1] {
	case '\n':
		return true
	case '.', '!', '?':
		if i < len(r.text) && r.text[i] != ' ' || strings.HasSuffix(r.text[:i], `\!`) {
			return false
		}
		word, _ := lastWord(tail(r.lower[:i-1], 8))
		initial := len(word) == 1 && r.text[i-2] != r.lower[i-2] && !hasDigit(tail(r.text[:i], 5))
		return r.text[i-1] != '.' || !initial && !abbreviations[word] && !hasAnySuffix(r.lower[:i], "e.g.", "i.e.")
	case 0x82, 0x81, 0x9f, 0xa4: // the last bytes of these
		return hasAnySuffix(r.text[:i], "。", "！", "？", "।")
	}
	return false
}

// sentenceStart and sentenceEnd return the bounds of the sentence that holds offset at.
// One that runs on for longer than an answer may is cut, so that a reply that repeats itself takes linear time.
func (r reply) sentenceStart(at int) int {
	start := at
	for start > 0 && !r.stopsAt(start) && (at-start < maxAnswerBytes || !r.breaksAt(start, at-start)) {
		start--
	}
	return start
}

func (r reply) sentenceEnd(at int) int {
	end := at + 1
	for end < len(r.text) && !r.stopsAt(end) && (end-at < maxAnswerBytes || !r.breaksAt(end, end-at)) {
		end++
	}
	return min(end, len(r.text))
}

// breaksAt reports whether a sentence of this length may be cut at offset i: at a space, or failing that
// outside a number.
func (r reply) breaksAt(i, length int) bool {
	return r.text[i] == ' ' || length > 2*maxAnswerBytes && !isDigit(r.text[i]) && utf8.RuneStart(r.text[i])
}

// trimmed leaves out the white space at both ends.
func (r reply) trimmed(s span) span {
	s.end = s.start + len(strings.TrimRightFunc(r.text[s.start:s.end], unicode.IsSpace))
	s.start = s.end - len(strings.TrimLeftFunc(r.text[s.start:s.end], unicode.IsSpace))
	return s
}

func (r reply) lastLine() span {
	end := len(strings.TrimRightFunc(r.text, unicode.IsSpace))
	return r.trimmed(span{strings.LastIndexByte(r.text[:end], '\n') + 1, end})
}

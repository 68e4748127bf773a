package reward

import (
	"slices"
	"strings"
	"unicode"
)

// A mark is a place where a reply says that its answer stands: text[start:end].
type mark struct {
	rule       string
	rank       int
	start, end int
}

// Of the marks of the highest rank, the last is the answer.
const (
	rankPhrase = iota // "the answer is", which prose also says in passing
	rankMarker
	rankField
)

// A marker reads the answer's place from the offset after its own text.
type marker struct {
	text, rule string
	rank       int
	read       func(lower string, from int) (start, end int, ok bool)
}

var markers = []marker{
	{`\boxed`, "box", rankMarker, readBraces},
	{`\fbox`, "box", rankMarker, readBraces},
	{"####", "hashes", rankMarker, readHashes},
	{"<answer>", "tag", rankField, readTag},
	{`answer"`, "json", rankField, readField},
	{`answer'`, "json", rankField, readField},
	{"final answer", "phrase", rankMarker, readFinalPhrase},
	{"最终答案", "phrase", rankMarker, readLine},
	{"answer", "phrase", rankPhrase, readPhrase},
	{"antwort", "phrase", rankPhrase, readPhrase},
	{"答案", "phrase", rankPhrase, readLine},
	{"答：", "phrase", rankPhrase, readLine},
	{"\na:", "phrase", rankPhrase, readLine},
}

// Searches for an answer's end stop here, so that a reply full of markers takes linear time.
const maxAnswerBytes = 1000

// findMarks returns the marks in the order of the text.
func (r reply) findMarks() []mark {
	var marks []mark
	for _, m := range markers {
		for at := 0; ; {
			i := strings.Index(r.lower[at:], m.text)
			if i < 0 {
				break
			}
			at += i + len(m.text)
			if start, end, ok := m.read(r.lower[:min(len(r.lower), at+maxAnswerBytes)], at); ok && start < end {
				marks = append(marks, mark{m.rule, m.rank, start, end})
			}
		}
	}
	slices.SortStableFunc(marks, func(a, b mark) int { return a.start - b.start })
	return marks
}

// best returns the last of the highest-ranking marks that hold an answer. Where marks nest, as a
// box does in "Final answer:", that is the innermost.
func (r reply) best(holdsAnswer func(mark) bool) (mark, bool) {
	best := mark{rank: -1}
	for _, m := range slices.Backward(r.marks) {
		if m.rank > best.rank && (best.start < m.start || best.end > m.end) && holdsAnswer(m) {
			best = m
		}
	}
	return best, best.rank >= 0
}

// rival returns a mark that offers an answer right before m, with no reasoning between the two.
func (r reply) rival(m mark) (mark, bool) {
	for _, other := range slices.Backward(r.marks) {
		if other.end <= m.start {
			return other, onlyConnects(r.lower[other.end:m.start])
		}
	}
	return mark{}, false
}

var (
	alternatives = wordSet("or maybe perhaps possibly alternatively either oder vielleicht 或 或者 或是")
	fillers      = wordSet("and it is could might may also be the a final answer boxed fbox text quad und antwort 答案 答案是")
)

func wordSet(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}

func words(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

func onlyConnects(gap string) bool {
	return len(gap) < 100 && !slices.ContainsFunc(words(gap), func(w string) bool { return !alternatives[w] && !fillers[w] })
}

func skip(text string, from int, cutset string) int {
	return len(text) - len(strings.TrimLeft(text[from:], cutset))
}

func lineEnd(text string, from int) int {
	if i := strings.IndexByte(text[from:], '\n'); i >= 0 {
		return from + i
	}
	return len(text)
}

func readBraces(lower string, from int) (start, end int, ok bool) {
	open := skip(lower, from, " ")
	if !strings.HasPrefix(lower[open:], "{") { // LaTeX also takes \boxed 5
		length := strings.IndexAny(lower[open:]+" ", " $\n")
		return open, open + length, open > from
	}
	for i, depth := open, 0; i < len(lower); i++ {
		switch lower[i] {
		case '\\':
			i++
		case '{':
			depth++
		case '}':
			if depth--; depth == 0 {
				return open + 1, i, true
			}
		}
	}
	return 0, 0, false
}

// readHashes passes over Markdown headings: they have words in them, and text below.
func readHashes(lower string, from int) (start, end int, ok bool) {
	start = skip(lower, from, " \t\r\n:")
	end = lineEnd(lower, start)
	line := strings.TrimSpace(lower[start:end])
	digits := skip(line, skip(line, 0, "*$\\-− €£"), "0123456789")
	numbered := strings.HasPrefix(line[digits:], ". ") || strings.HasPrefix(line[digits:], ") ")
	startsWithNumber := digits > 0 && unicode.IsDigit(rune(line[digits-1])) && !numbered
	last := strings.TrimSpace(lower[end:]) == ""
	return start, end, !strings.HasPrefix(line, "#") && !strings.Contains(line, "answer") && (last || startsWithNumber || len(line) == 1)
}

func readTag(lower string, from int) (start, end int, ok bool) {
	length := strings.Index(lower[from:], "</answer>")
	return from, from + length, length >= 0
}

// readField reads JSON by eye, since models' JSON is often invalid elsewhere.
func readField(lower string, from int) (start, end int, ok bool) {
	colon := skip(lower, from, " ")
	if !strings.HasPrefix(lower[colon:], ":") {
		return 0, 0, false
	}
	start = skip(lower, colon+1, " \t\r\n")
	closers := "\"'}\n"
	if start < len(lower) && (lower[start] == '"' || lower[start] == '\'') {
		start, closers = start+1, lower[start:start+1]
	}
	length := strings.IndexAny(lower[start:], closers)
	return start, start + length, length >= 0
}

// readPhrase wants "is" or a colon next, which "answer the question" lacks.
func readPhrase(lower string, from int) (start, end int, ok bool) {
	next := lower[skip(lower, from, " *_"):]
	for _, link := range [...]string{":", "：", "=", "is ", "is:", "is\n", "ist ", "ist:", "lautet", "would be ", "should be ", "must be "} {
		if strings.HasPrefix(next, link) {
			return readLine(lower, len(lower)-len(next)+len(link))
		}
	}
	return 0, 0, false
}

// readFinalPhrase also reads "final answer to the question is", and a heading with the answer below.
func readFinalPhrase(lower string, from int) (start, end int, ok bool) {
	if start, end, ok = readPhrase(lower, from); ok {
		return start, end, true
	}
	line := lower[from:lineEnd(lower, from)]
	if is := strings.Index(line, " is"); is >= 0 && !strings.ContainsAny(line[:is], ".,") {
		return readPhrase(lower, from+is)
	}
	start, end, ok = readLine(lower, from)
	return start, end, ok && strings.Trim(line, " *_\r") == ""
}

// readLine reads the rest of the line, or the next line where nothing but mark-up is left.
func readLine(lower string, from int) (start, end int, ok bool) {
	start = skip(lower, from, " \t\r\n:：*_是为")
	for _, opener := range [...]string{`\[`, "$$"} {
		if strings.HasPrefix(lower[start:], opener) {
			start = skip(lower, start+len(opener), " \t\r\n")
		}
	}
	return start, lineEnd(lower, start), true
}

package reward

import (
	"slices"
	"strings"
)

// A mark is a place where a reply says that its answer stands: text[start:end].
type mark struct {
	span
	rule string
	rank int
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
	{`\boxed`, ruleBox, rankMarker, readBraces},
	{`\fbox`, ruleBox, rankMarker, readBraces},
	{"<|begin_of_box|>", ruleBox, rankMarker, readUntil("<|end_of_box|>")},
	{"####", ruleHashes, rankMarker, readHashes},
	{"<answer>", ruleTag, rankField, readUntil("</answer>")},
	{`answer"`, ruleJSON, rankField, readField},
	{`answer'`, ruleJSON, rankField, readField},
	{"final answer", rulePhrase, rankMarker, readFinalPhrase},
	{"最终答案", rulePhrase, rankMarker, readLine},
	{"answer", rulePhrase, rankPhrase, readPhrase},
	{"antwort", rulePhrase, rankPhrase, readPhrase},
	{"respuesta", rulePhrase, rankPhrase, readPhrase},
	{"resposta", rulePhrase, rankPhrase, readPhrase},
	{"risposta", rulePhrase, rankPhrase, readPhrase},
	{"réponse", rulePhrase, rankPhrase, readPhrase},
	{"твет", rulePhrase, rankPhrase, readPhrase}, // Ответ or ответ
	{"答案", rulePhrase, rankPhrase, readLine},
	{"答：", rulePhrase, rankPhrase, readLine},
	{"答え", rulePhrase, rankPhrase, readLine},
	{"정답", rulePhrase, rankPhrase, readLine},
	{"\na:", rulePhrase, rankPhrase, readLine},
}

var markerTexts = func() *finder {
	var texts []string
	for _, m := range markers {
		texts = append(texts, m.text)
	}
	return newFinder(texts)
}()

// Searches for an answer's end, and for the best of the marks, stop here. So a reply full of markers takes linear time.
const (
	maxAnswerBytes = 1000
	maxMarks       = 200
)

// findMarks returns the marks in the order of the text.
func (r reply) findMarks() []mark {
	var marks []mark
	for i, found := range markerTexts.in(r.lower) {
		start, end, ok := markers[i].read(head(r.lower, found.end+maxAnswerBytes), found.end)
		if ok && start < end && !isPlaceholder(r.lower[start:end]) {
			marks = append(marks, mark{span{start, end}, markers[i].rule, markers[i].rank})
		}
	}
	slices.SortStableFunc(marks, func(a, b mark) int { return a.start - b.start })
	return marks
}

// isPlaceholder knows an echo of the prompt's instructions, such as \boxed{answer}.
func isPlaceholder(content string) bool {
	content = strings.Trim(content, " \t\r\n.…<>[]_*")
	return content == "" || len(content) < 24 && hasAnySuffix(content, "answer", "answer here")
}

// best returns the last of the highest-ranking marks that hold an answer. Where marks nest, as a
// box does in "Final answer:", that is the innermost.
func (r reply) best(holdsAnswer func(mark) bool) (mark, bool) {
	best := mark{rank: -1}
	for _, m := range slices.Backward(r.marks[max(0, len(r.marks)-maxMarks):]) {
		if m.rank > best.rank && (best.start < m.start || best.end > m.end) && holdsAnswer(m) {
			best = m
		}
	}
	if inner := r.innermost(best); best.rank == rankField && holdsAnswer(inner) {
		return inner, true
	}
	return best, best.rank >= 0
}

// innermost returns the mark inside m that stands for it, as a box does inside an <answer> tag, or else m.
func (r reply) innermost(m mark) mark {
	for _, inner := range slices.Backward(r.marks) {
		if inner.span != m.span && m.holds(inner.span) {
			return inner
		}
	}
	return m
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
			depth--
			if depth == 0 {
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
	startsWithNumber := digits > 0 && isDigit(line[digits-1]) && !numbered
	last := strings.TrimSpace(lower[end:]) == ""
	heading := strings.HasPrefix(line, "#") || strings.Contains(line, "answer")
	return start, end, !heading && (last || startsWithNumber || len(line) == 1)
}

func readUntil(closer string) func(string, int) (int, int, bool) {
	return func(lower string, from int) (start, end int, ok bool) {
		length := strings.Index(lower[from:], closer)
		return from, from + length, length >= 0
	}
}

// readField reads JSON by eye, since models' JSON is often invalid elsewhere.
func readField(lower string, from int) (start, end int, ok bool) {
	colon := skip(lower, from, " ")
	if !strings.HasPrefix(lower[colon:], ":") {
		return 0, 0, false
	}
	start = skip(lower, colon+1, " \t\r\n")
	switch {
	case hasAnyPrefix(lower[start:], "[", "{"):
		end = bracketsEnd(lower, start)
		return start, end, end > start
	case hasAnyPrefix(lower[start:], `"`, "'"):
		end = stringEnd(lower, start)
		return start + 1, end - 1, end > start
	}
	length := strings.IndexAny(lower[start:], "\"'}\n")
	if length < 0 {
		return 0, 0, false
	}
	return start, start + len(strings.TrimRight(lower[start:start+length], ", \r")), true
}

var links = []string{
	":", "：", "=", "is ", "is:", "is\n", "would be ", "should be ", "must be ", "will be ",
	"ist ", "ist:", "lautet", "es ", "es:", "est ", "est:", "é ", "è ", "final es", "finale est", "final:", "finale :",
}

// readPhrase wants "is" or a colon next, which "answer the question" lacks.
func readPhrase(lower string, from int) (start, end int, ok bool) {
	next := lower[skip(lower, from, " *_"):]
	for _, object := range [...]string{"to the question ", "to this question ", "to the problem ", "to this problem "} {
		next = strings.TrimPrefix(next, object)
	}
	for _, link := range links {
		if strings.HasPrefix(next, link) {
			return readLine(lower, len(lower)-len(next)+len(link))
		}
	}
	return 0, 0, false
}

// readFinalPhrase also reads "final answer to the question is", and a heading with the answer below.
func readFinalPhrase(lower string, from int) (start, end int, ok bool) {
	start, end, ok = readPhrase(lower, from)
	if ok {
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
	start = skip(lower, from, " \t\r\n:：*_是为は은")
	for _, opener := range [...]string{`\[`, "$$"} {
		if strings.HasPrefix(lower[start:], opener) {
			start = skip(lower, start+len(opener), " \t\r\n")
		}
	}
	end = lineEnd(lower, start)
	if hasAnySuffix(strings.TrimRight(lower[start:end], " *\r"), " is:", " are:") { // the sentence ends in a display
		return readLine(lower, end)
	}
	return start, end, true
}

package reward

import (
	"regexp"
	"strings"
	"unicode"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

var (
	goldLetter = regexp.MustCompile(`^(?:\\text\{)?\(?([A-J])\)?\}?\.?$`)
	// A letter that opens an answer. A bare "A" or "I" before a word is English, not a choice.
	openingChoice = regexp.MustCompile(`^(?:[\s*_$(\[（]|\\text(?:bf)?\{|\\math(?:bf|rm)\{|(?i:option|choice)\s|选项?)*` +
		`(?:([A-Ja-j])(?:[*_$)\]}.:,，。）]|\s*$)|([B-HJ])\s|([AI])\s+(?:or|and|because)\b)`)
	anotherChoice = regexp.MustCompile(`^[\s*_$)\]}]*(?:[,/、]|or\b|and\b|oder\b|或者?)(?:[\s*_$(\[]|or\b|maybe\b|\\boxed\{)*[A-J](?:[^\pL\s']|\s*$|\s+or\b)`)
	statedChoice  = regexp.MustCompile(`(?:\b(?i:option|choice|choose|pick|select|is|ist|be)\s+|[选是])[*(（]*([A-J])(?:[^\pL\s']|\s*$|\s+(?:is|or|because)\b)|\(([A-J])\)|\*\*([A-J])[.):*]`)
)

func goldChoice(gold string) (letter string, ok bool) {
	if found := goldLetter.FindStringSubmatch(gold); found != nil {
		return found[1], true
	}
	return "", false
}

// letterIn returns the offset of the letter that a pattern captures in text[start:end], or -1.
func (r reply) letterIn(pattern *regexp.Regexp, start, end int) int {
	all := pattern.FindAllStringSubmatchIndex(r.text[start:end], -1)
	if len(all) > 0 {
		for found, i := all[len(all)-1], 2; i < len(found); i += 2 {
			if found[i] >= 0 {
				return start + found[i]
			}
		}
	}
	return -1
}

func (r reply) gradeChoice(gold string) Verdict {
	opening := func(m mark) int { return r.letterIn(openingChoice, m.start, m.end) }
	letter := func(at int) string { return strings.ToUpper(r.text[at : at+1]) }
	rule, several := ruleConclusion, false
	var at int
	if m, marked := r.best(func(m mark) bool { return opening(m) >= 0 }); marked {
		rule, at = m.rule, opening(m)
		rival, adjacent := r.rival(m)
		several = adjacent && opening(rival) >= 0 && letter(opening(rival)) != letter(at)
	} else {
		start, end := r.lastLine()
		if at = r.letterIn(openingChoice, start, end); at >= 0 { // the end of a list of the options is no choice
			several = r.letterIn(openingChoice, strings.LastIndexByte(r.text[:max(0, start-1)], '\n')+1, start) >= 0
		} else if at = r.letterIn(statedChoice, start, end); at >= 0 {
			several = strings.HasSuffix(strings.TrimRight(r.lower[:at], " *("), " or")
		} else if at = r.letterIn(openingChoice, 0, lineEnd(r.text, 0)); at < 0 {
			return Verdict{}
		}
	}
	if several || anotherChoice.MatchString(r.text[at+1:]) {
		return Verdict{Rule: ruleSeveral, Span: [2]int{at, at + 1}}
	}
	return Verdict{Correct: letter(at) == gold, Answer: letter(at), Rule: rule, Span: [2]int{at, at + 1}}
}

func (r reply) lastLine() (start, end int) {
	end = len(strings.TrimRightFunc(r.text, unicode.IsSpace))
	return strings.LastIndexByte(r.text[:end], '\n') + 1, end
}

// An unmarked answer is what is in bold, what follows a last "is", or an opening yes or no.
var statedText = []*regexp.Regexp{
	regexp.MustCompile(`.*\*\*([^*]*[^*:])\*\*[^*:]*$`),
	regexp.MustCompile(`^((?i:yes|no|true|false|ja|nein))[,.!:]`),
	regexp.MustCompile(`.*(?:\b(?:is|are|was|were|ist|sind|war)\s|[是:：])\s*(.+)$`),
}

func (r reply) gradeText(gold string) Verdict {
	normal, wanted := normalizeText, normalizeText(gold)
	if isSymbolic(gold) {
		normal, wanted = normalizeMath, normalizeMath(gold)
	}
	judge := func(rule string, start, end int) Verdict {
		answer := strings.Trim(r.text[start:end], " \t\r\n*")
		correct := wanted != "" && normal(answer) == wanted
		return Verdict{Correct: correct, Answer: answer, Rule: rule, Span: [2]int{start, end}}
	}
	if m, marked := r.best(func(m mark) bool { return normal(r.text[m.start:m.end]) != "" }); marked {
		rival, adjacent := r.rival(m)
		if adjacent && rival.rule == m.rule && normal(r.text[rival.start:rival.end]) != normal(r.text[m.start:m.end]) {
			return Verdict{Rule: ruleSeveral, Span: [2]int{rival.start, m.end}}
		}
		verdict := judge(m.rule, m.start, m.end)
		if stop := strings.Index(r.text[m.start:m.end], ". "); !verdict.Correct && stop > 0 && m.rule == "phrase" {
			return judge(m.rule, m.start, m.start+stop) // a remark follows on the same line
		}
		return verdict
	}
	start, end := r.lastLine()
	if start == end {
		return Verdict{}
	}
	if whole := judge(ruleConclusion, 0, end); whole.Correct {
		return whole
	}
	line := judge(ruleConclusion, start, end)
	for _, pattern := range statedText {
		if found := pattern.FindStringSubmatchIndex(r.text[start:end]); found != nil && !line.Correct {
			return judge(ruleConclusion, start+found[2], start+found[3])
		}
	}
	return line
}

var (
	latexText = regexp.MustCompile(`\\(?:text|textbf|mathrm|mathbf|mbox)\s*\{([^{}]*)\}`)
	article   = regexp.MustCompile(`^(?:the|an?) `)
)

// normalizeText ignores case, width, spacing, a leading article, and punctuation that carries no meaning.
func normalizeText(text string) string {
	text = cases.Fold().String(norm.NFKC.String(latexText.ReplaceAllString(text, "$1")))
	kept := strings.FieldsFunc(text, func(r rune) bool {
		return unicode.IsSpace(r) || unicode.IsPunct(r) && r != '#' || r == '$' || r == '`'
	})
	return article.ReplaceAllString(strings.Join(kept, " "), "")
}

var (
	// Mathematics has a LaTeX command or an operator, or is a tuple, a list of numbers or a term such as 2k.
	mathematics = regexp.MustCompile(`\\[a-zA-Z]|[\^=]|[\da-z)]\s*[+*]\s*[\da-z(]|^[\da-z]\s*[-/]\s*[\da-z]$|^[-\d\s.,()\[\]]*[,(\[][-\d\s.,()\[\]]*$|^[-\d\s/]*\d[a-z]\b[-\d\s/a-z]{0,6}$`)
	mathSpacing = strings.NewReplacer(`\left`, "", `\right`, "", `\dfrac`, `\frac`, `\tfrac`, `\frac`,
		`\!`, "", `\,`, "", `\;`, "", `\(`, "", `\)`, "", `\$`, "", "$", "", " ", "", "\n", "")
)

func isSymbolic(gold string) bool {
	return mathematics.MatchString(latexText.ReplaceAllString(gold, "$1"))
}

func normalizeMath(text string) string {
	return strings.TrimSuffix(mathSpacing.Replace(latexText.ReplaceAllString(text, "$1")), ".")
}

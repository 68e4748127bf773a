package reward

import (
	"regexp"
	"slices"
	"strings"
)

var (
	goldLetter = regexp.MustCompile(`^(?:\\text\{)?\(?([A-J])\)?\}?\.?$`)
	// A letter that opens an answer. A bare "A" or "I" before a word is English, not a choice.
	openingChoice = regexp.MustCompile(`^(?:[\s*_$(\[（]|\\\(|\\text(?:bf)?\{|\\math(?:bf|rm)\{|` +
		`(?i:option|choice)\s|选项?)*(?:([A-Ja-j])(?:[*_$)\]}.:,，。）]|\\\)|\s*$)|` +
		`([B-HJ])\s+(?:[^-+=<>*/^\s]|- \pL\pL)|([AI])\s+(?:or|and|because|is correct|[-(]))`)
	anotherChoice = regexp.MustCompile(`^[\s*_$)\]}]*(?:[,/、&]|or\b|and\b|oder\b|或者?| )` +
		`(?:[\s*_$(\[]|or\b|maybe\b|\\boxed\{)*[A-J](?:[^\pL\s']|\s*$|\s+(?:or\b|[A-J]\b))`)
	statedChoice = regexp.MustCompile(`(?:\b(?i:option|choice|choose|pick|select|is|ist|be)\s+|[选是])[*(（]*` +
		`([A-J])(?:[^\pL\s']|\s*$|\s+(?:is|or|because)\b)|\(([A-J])\)|\*\*([A-J])[.):*]`)
	anyChoice  = regexp.MustCompile(`\b[A-J]\b`)
	optionLine = regexp.MustCompile(`(?m)^\s*\(?([A-J])[.):]\s*(\S.*)$`)
)

func goldChoice(gold string) (letter string, ok bool) {
	if found := goldLetter.FindStringSubmatch(gold); found != nil {
		return found[1], true
	}
	return "", false
}

// letterIn returns the offset of the last letter that a pattern captures in a span and the reply does not deny, or -1.
func (r reply) letterIn(pattern *regexp.Regexp, s span) int {
	for _, found := range slices.Backward(pattern.FindAllStringSubmatchIndex(r.text[s.start:s.end], -1)) {
		for i := 2; i < len(found); i += 2 {
			at := s.start + found[i]
			if found[i] >= 0 && !denied(strings.TrimRight(beforeMarkup(r.lower[:at]), " ("), r.lower[at+1:]) {
				return at
			}
		}
	}
	return -1
}

func (r reply) letterAt(at int) string { return strings.ToUpper(r.text[at : at+1]) }

func (r reply) gradeChoice(gold string) Verdict {
	verdict := r.readChoice()
	verdict.Correct = verdict.Answer == gold
	return verdict
}

func (r reply) readChoice() Verdict {
	opening := func(m mark) int { return r.letterIn(openingChoice, m.span) }
	m, marked := r.best(func(m mark) bool { return opening(m) >= 0 || r.optionNamed(m.span) != "" })
	if !marked {
		return r.concludingChoice()
	}
	at := opening(m)
	if at < 0 {
		return Verdict{Answer: r.optionNamed(m.span), Rule: m.rule, Span: [2]int{m.start, m.end}}
	}
	rival, adjacent := r.rival(m)
	return r.chosen(m.rule, at, adjacent && opening(rival) >= 0 && r.letterAt(opening(rival)) != r.letterAt(at))
}

func (r reply) concludingChoice() Verdict {
	line := r.lastLine()
	if at := r.letterIn(openingChoice, line); at >= 0 { // the end of a list of the options is no choice
		above := strings.TrimRight(r.text[:line.start], " \r\n")
		previous := span{strings.LastIndexByte(above, '\n') + 1, len(above)}
		return r.chosen(ruleConclusion, at, r.letterIn(openingChoice, previous) >= 0)
	}
	if at := r.letterIn(statedChoice, line); at >= 0 {
		return r.chosen(ruleConclusion, at, false)
	}
	if at := r.letterIn(openingChoice, r.trimmed(span{0, lineEnd(r.text, skip(r.text, 0, " \r\n"))})); at >= 0 {
		return r.chosen(ruleConclusion, at, false)
	}
	if stated := r.statement(line); r.optionNamed(stated) != "" {
		return Verdict{Answer: r.optionNamed(stated), Rule: ruleConclusion, Span: [2]int{stated.start, stated.end}}
	}
	return Verdict{}
}

func (r reply) chosen(rule string, at int, contested bool) Verdict {
	if contested || anotherChoice.MatchString(head(r.text[at+1:], neighbourhood)) || r.hedgesChoice(at) {
		return several(span{at, at + 1})
	}
	return Verdict{Answer: r.letterAt(at), Rule: rule, Span: [2]int{at, at + 1}}
}

// hedgesChoice reports another letter nearby that is left open, as in "B, though D could be right as well".
func (r reply) hedgesChoice(at int) bool {
	near := r.around(span{at, at + 1})
	for _, found := range anyChoice.FindAllStringIndex(r.text[near.start:near.end], -1) {
		other := near.start + found[0]
		first := min(at, other)
		second := max(at, other)
		// "A" and "I" before a word are English, unless that word makes them a choice.
		english := strings.Contains("AI", r.letterAt(other)) && opensWithWord(r.text[other+1:]) &&
			!hasAnyPrefix(r.lower[other+1:], " or ", " could be", " might be", " is ")
		if r.letterAt(other) == r.letterAt(at) || english {
			continue
		}
		gap := strings.NewReplacer("option", "", "choice", "").Replace(r.lower[first+1 : second])
		if offersAnother(gap) && (other > at || len(gap) < 40) || other > at && leftOpen(r.lower[other+1:]) {
			return true
		}
	}
	return false
}

// optionNamed returns the letter of the question's one option whose text is the span's, or "".
func (r reply) optionNamed(s span) (letter string) {
	for _, option := range optionLine.FindAllStringSubmatch(r.question, -1) {
		if sameAnswer(r.text[s.start:s.end], strings.TrimSpace(option[2])) {
			if letter != "" {
				return ""
			}
			letter = option[1]
		}
	}
	return letter
}

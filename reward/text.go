package reward

import (
	"regexp"
	"slices"
	"strings"
)

// gradeText grades for a gold that is words, a formula or a collection.
//
// The answer is what the passage states: "Paris", of "The capital is Paris." A gold may itself be a sentence,
// so a passage that is the gold from end to end is right too.
func (r reply) gradeText(gold string) Verdict {
	rule := ruleConclusion
	passage := r.closingPassage()
	whole := r.trimmed(span{0, len(r.text)})
	m, marked := r.best(r.holdsText)
	if marked {
		rule = m.rule
		passage = r.trimmed(m.span)
		whole = r.trimmed(m.span)
		rival, adjacent := r.rival(m)
		if adjacent && rival.rule == m.rule && !sameAnswer(r.text[rival.start:rival.end],
			r.text[passage.start:passage.end]) {
			return several(span{rival.start, m.end})
		}
	}
	if passage.start == passage.end {
		return Verdict{}
	}
	answer := passage
	if rule == rulePhrase {
		passage.end = r.trimmed(span{passage.start, min(passage.end, r.sentenceEnd(passage.start))}).end
	}
	if rule == rulePhrase || rule == ruleConclusion {
		answer = r.statement(passage)
	}
	isGold := func(s span) bool { return sameAnswer(r.text[s.start:s.end], gold) }
	switch {
	case r.hedgesText(answer) && answer != whole, marked && r.hedgesText(whole):
		return several(answer)
	case denied(beforeMarkup(r.lower[:answer.start]), r.lower[answer.end:]):
		return Verdict{}
	}
	verdict := r.asWritten(rule, answer)
	matches := slices.ContainsFunc(slices.Compact([]span{answer, passage, whole}), isGold)
	verdict.Correct = verdict.Answer != "" && matches && !r.misorders(verdict.Answer, gold)
	return verdict
}

// holdsText is false of a mark that has only mark-up, or the first line of a fence.
func (r reply) holdsText(m mark) bool {
	content := r.text[m.start:m.end]
	return strings.Trim(content, " *`$:") != "" && !strings.HasPrefix(content, "```")
}

var yesOrNo = regexp.MustCompile(`^[\s*]*((?i:yes|no|true|false|ja|nein))\**[,.!:]`)

// closingPassage is where an unmarked answer stands: a fence that ends the reply, an opening yes or no, or
// the last line.
func (r reply) closingPassage() span {
	line := r.lastLine()
	if opening := strings.LastIndex(r.text[:line.start], "```"); opening >= 0 && r.text[line.start:line.end] == "```" {
		return r.trimmed(span{min(lineEnd(r.text, opening), line.start), line.start})
	}
	if yesOrNo.MatchString(head(r.text, 20)) && !yesOrNo.MatchString(r.text[line.start:line.end]) &&
		!strings.Contains(r.text[line.start:line.end], "**") {
		return r.trimmed(span{0, lineEnd(r.text, skip(r.text, 0, " \r\n"))})
	}
	return line
}

var (
	inBold = regexp.MustCompile(`.*\*\*([^*]*[^*:])\*\*[^*:]*$`)
	copula = regexp.MustCompile(`\b(?:is|are|was|were|ist|sind|war)\s+|[是：]\s*|:\s+`)
	agent  = regexp.MustCompile(`^(?:(?:\pL+(?:ed|en|lt|ung|de|orn|eld) )?(?:by|in|on|at) |` +
		`called |named |known as )`)
	commentary = regexp.MustCompile(`,? (?:because|since|as it|which is|which was)\b| \(\pL[^()]{3,}\)\.?$`)
)

// statement narrows a passage to what it states: what is in bold, an opening yes or no, or what a last "is" adds.
func (r reply) statement(passage span) span {
	text := r.text[passage.start:passage.end]
	if len(text) > maxAnswerBytes {
		return passage
	}
	for _, pattern := range [...]*regexp.Regexp{yesOrNo, inBold} {
		if found := pattern.FindStringSubmatchIndex(text); found != nil {
			return span{passage.start + found[2], passage.start + found[3]}
		}
	}
	remark := commentary.FindStringIndex(text)
	if remark != nil && remark[0] > 0 && !hasWord(lowerASCII(text[remark[0]:]), alternatives) {
		text = text[:remark[0]]
	}
	stated := span{passage.start, passage.start + len(text)}
	links := copula.FindAllStringIndex(text, -1)
	if len(links) == 0 || links[len(links)-1][1] == len(text) {
		return stated
	}
	link := links[len(links)-1]
	if r.repeatsQuestion(text[link[1]:]) && !r.repeatsQuestion(text[:link[0]]) { // "Paris is the capital of France."
		return r.trimmed(span{max(passage.start, r.sentenceStart(passage.start+link[0])), passage.start + link[0]})
	}
	stated.start += link[1] + len(agent.FindString(text[link[1]:]))
	return stated
}

// repeatsQuestion reports several words that the question has too. One or two may be an option that it offers.
func (r reply) repeatsQuestion(text string) bool {
	asked := words(strings.ToLower(r.question))
	said := words(strings.ToLower(text))
	isNew := func(word string) bool { return word != "the" && !slices.Contains(asked, word) }
	return len(said) > 2 && !slices.ContainsFunc(said, isNew)
}

var (
	hedgeAfter = regexp.MustCompile(`^[\s.,;*($}]*(?:(?:but|though|although) )?` +
		`(?:or\b|maybe\b|perhaps\b|possibly\b|alternatively\b|it (?:could|might|may) (?:also )?be\b)`)
	hedgeBefore = regexp.MustCompile(`\b(?:or|alternatively|otherwise),?(?: maybe| perhaps)?` +
		`(?: it is| it's| the answer is)?$`)
)

// hedgesText reports that the words on either side of an answer offer another.
func (r reply) hedgesText(answer span) bool {
	after := head(r.lower[answer.end:], 40)
	restates := containsAny(after, "equivalently", "approx", "about", "other words")
	return hedgeAfter.MatchString(after) && !restates ||
		hedgeBefore.MatchString(tail(beforeMarkup(r.lower[:answer.start]), 40))
}

var ordering = wordSet("order sort sorted arrange ascending descending increasing decreasing sequence")

// misorders reports a list in another order than the gold's, where the question asks for an order.
func (r reply) misorders(answer, gold string) bool {
	question := lowerASCII(r.question)
	if !strings.Contains(gold, ",") || !hasWord(question, ordering) || strings.Contains(question, "any order") {
		return false
	}
	wanted, isCollection := readCollection(gold)
	found, ok := readCollection(answer)
	return ok && isCollection && wanted.brackets == "" && wanted.isPlain() &&
		!slices.EqualFunc(found.items, wanted.items, sameAnswer)
}

package reward

import (
	"regexp"
	"slices"
	"strings"
)

// This file finds the ways in which a reply names an answer without giving it: a denial, a bound, a range or a hedge.

var (
	alternatives = wordSet(`or maybe perhaps possibly alternatively either otherwise versus vs
		oder vielleicht ou o quizás или 或 或者 或是 または`)
	fillers = wordSet(`and it s is could might may can would also well even else just about around be the a final answer
		x boxed fbox text quad und antwort 答案 答案是 可能是`)
	modals = wordSet("could might may")
)

// onlyConnects reports that no reasoning stands in the gap between two answers.
func onlyConnects(gap string) bool {
	reasons := func(word string) bool { return !alternatives[word] && !fillers[word] }
	return len(gap) < 100 && !slices.ContainsFunc(words(gap), reasons)
}

var (
	condition = regexp.MustCompile(`\b(?:if|depending on|assuming) [^,.]*,`)
	otherCase = strings.NewReplacer("if not", "or", "; if ", " or if ", "but if ", "or if ", "and if ", "or if ")
)

// offersAnother reports that the gap between two answers brings in the second as an alternative to the first.
func offersAnother(gap string) bool {
	if len(gap) > 100 {
		return false
	}
	if strings.Contains(gap, "in which case") {
		return true
	}
	if strings.Contains(gap, ",") && containsAny(gap, "if ", "depending ", "assuming ") {
		gap = condition.ReplaceAllString(otherCase.Replace(gap), "")
	}
	all := words(gap)
	for i, word := range slices.Backward(all) {
		supposes := modals[word] && i > 0 &&
			(all[i-1] == "it" || all[i-1] == "answer" || slices.Contains(all[i:], "also"))
		if alternatives[word] || supposes || hasAnySuffix(word, "或", "或者", "或是", "または") {
			return true
		}
		if !fillers[word] {
			break
		}
	}
	return false
}

var (
	alsoPossible = regexp.MustCompile(`^[^\pL.]*(?:\pL+ )?(?:otherwise\b|if not\b|(?:is|would be|seems) ` +
		`(?:also|equally) ` +
		`(?:possible|plausible|right|correct|valid|likely|acceptable)|is possible|also works|` +
		`(?:could|might|may) (?:also )?(?:be (?:right|correct|the answer|possible)|work))`)
	opensCondition = regexp.MustCompile(`^[^\pL.]*(?:\pL+ )?if `)
)

// leftOpen reports that the text after an answer makes it one of several, as in "41 otherwise".
func leftOpen(after string) bool {
	after = head(after, 70)
	return containsAny(after, "otherwise", "if not", "also", "equally", "possible", "could", "might", "may") &&
		alsoPossible.MatchString(after)
}

var (
	negators = wordSet("not never cannot nor neither except unlikely nicht kein keine pas não не")
	// These may stand between a negator and what it denies.
	afterNegator = wordSet("be been equal equals to exactly actually really even just " +
		"quite possibly option choice à de")
	auxiliaries = wordSet("do does did will would could can")
	relatives   = wordSet("who that which")
	disbelief   = []string{
		"n't think", "not think", "n't believe", "not believe", "i doubt", "not true that", "false that",
		"wrong to say",
		"no way", "not sure", "unsure", "not the case that", "n't know if", "n't know whether",
		"not know whether", "n't say", "cannot say",
	}
	rejects = regexp.MustCompile(`^[^\pL.,]*(?:\pL+ )?(?:, which )?(?:(?:is|was|would be|must be) (?:the )?` +
		`(?:wrong|incorrect|impossible)|(?:is not|isn't|was not|cannot be|can't be) ` +
		`(?:right|correct|(?:the|my) (?:\pL+ )?answer))`)
)

// denied reports whether the text around an answer says that it is not the answer.
func denied(before, after string) bool {
	clause := strings.ReplaceAll(tail(before, 70), "’", "'")
	clause = clause[strings.LastIndexAny(clause, ".,;\n")+1:]
	if containsAny(clause, disbelief...) || hasAnySuffix(clause, "不是", "不等于", "不为", "并非", " !=", "≠", "no es",
		"rather than", "instead of", "anything but", "other than", "as opposed to") {
		return true
	}
	after = head(afterMarkup(after), 50)
	if containsAny(after, "wrong", "incorrect", "impossible", "not ", "n't ") && rejects.MatchString(after) {
		return true
	}
	word, rest := lastWord(strings.ReplaceAll(clause, "n't", " not"))
	for afterNegator[word] {
		word, rest = lastWord(rest)
	}
	if negators[word] {
		return true
	}
	// "She does not have 16" denies, and "those who did not pass number 16" does not.
	negator, rest := lastWord(rest)
	auxiliary, rest := lastWord(rest)
	subject, _ := lastWord(rest)
	return word != "" && !copulas[word] && negator == "not" && auxiliaries[auxiliary] && !relatives[subject]
}

var (
	comparatives = wordSet("more less fewer greater larger smaller higher lower bigger longer shorter")
	limits       = wordSet("over under above below beyond")
	// After these, "over" belongs to the verb.
	beforeParticle = wordSet("left hand hands handed carry carries carried spread split distributed")
	extremes       = wordSet("least most minimum maximum fewest smallest largest greatest")
	openEnded      = []string{
		"or more", "or less", "or fewer", "or greater", "or higher", "or lower", "or above", "or below",
		"and above", "and up",
		"oder mehr", "以上", "以下", "<", ">", "≤", "≥", "≠",
	}
)

// bounds reports whether the number is only a limit on the answer.
func (r reply) bounds(m mention, opensMark bool) bool {
	word, rest := lastWord(tail(m.before, 60))
	previous, rest := lastWord(rest)
	after := afterMarkup(m.rest)
	if noun, next := firstWord(after); noun != "or" && noun != "and" && strings.HasPrefix(next, " ") {
		after = next[1:]
	}
	switch {
	case hasAnySuffix(m.before, "<", "≤", "≥", "<=", ">=", "or equal to", "大于", "小于", "超过", "mehr als",
		"weniger als", "más de", "plus de"):
		return true
	case strings.HasSuffix(m.before, ">"): // or the end of an arrow, a quotation or a tag
		return !hasAnySuffix(m.before, "->", "=>", ">>", "\n>") && !strings.Contains(tail(m.before, 12), "<")
	case hasAnyPrefix(after, openEnded...):
		return !hasAnyPrefix(after, "</", ">>", "<br", "<<")
	case word == "than" && comparatives[previous] && !hasAnySuffix(rest, " no", " not"), word == "exceeds":
		return true
	case limits[word]:
		return !beforeParticle[previous] && (opensMark || m.unit.kind != "time" || copulas[previous] ||
			previous == "takes")
	case word == "than", previous == "at" && extremes[word], previous == "up" && word == "to" &&
		!strings.Contains(tail(rest, 12), "add"):
		// "He needs at least 7 boxes" answers a question, and "the answer is at least 7" avoids one.
		verb, _ := lastWord(rest)
		return (opensMark || verb == "is") && !hasWord(lowerASCII(r.question), extremes)
	}
	return false
}

var changes = wordSet(`rose rises fell falls grew grows went goes increased increases decreased decreases dropped drops
	changed changes reduced raised`)

// spans reports whether two numbers are the ends of a range.
func spans(first mention, gap string) bool {
	opener, rest := lastWord(tail(first.before, 60))
	switch gap {
	case "and", "und", "y", "et":
		previous, _ := lastWord(rest)
		return (opener == "between" || opener == "zwischen" || opener == "entre") && previous != "difference"
	case "to":
		return opener != "from" || !hasWord(rest, changes)
	}
	return slices.Contains([]string{"-", "–", "—", "~", "～", "..", "...", "through", "bis", "à", "до", "到", "至"}, gap)
}

// leftTerm returns the term before the equals sign that is before a number.
func leftTerm(m mention) string {
	left := strings.TrimRight(tail(m.before, 20), "= ")
	return left[strings.LastIndexAny(left, " $({")+1:]
}

// competes reports whether two neighbouring numbers are both offered as the answer.
// Inside a mark a comma or an "and" is enough for that. In prose it is so only with nothing else between them.
func (r reply) competes(first, second mention, inMark bool) bool {
	if first.equals(second.quantity) || second.start-first.end > 120 {
		return false
	}
	gap := r.lower[min(first.unitEnd, second.start):second.start]
	sameNoun := first.noun() == second.noun() || first.noun() == "" || second.noun() == ""
	joint := strings.TrimSpace(afterMarkup(beforeMarkup(gap)))
	if sameNoun && first.unit.kind == "" && !alternatives[first.noun()] {
		joint = strings.TrimSpace(strings.TrimPrefix(joint, second.noun())) // "17 apples to 18 apples"
	}
	switch {
	case spans(first, joint):
		return true
	case r.isOperand(second), r.formulaBefore(first): // "after 3 x 4, 12 remain"
		return false
	case followsEquals(first.before) && followsEquals(second.before) && leftTerm(first) != leftTerm(second):
		return false // "2x = 6, or x = 3"
	case offersAnother(gap):
		// "3 boxes, or 36 eggs" says one thing twice.
		return sameNoun || !isNoun(first.noun()) || !isNoun(second.noun()) ||
			first.unit.kind != "" && first.unit.kind == second.unit.kind && first.unit.size == second.unit.size
	case leftOpen(second.rest):
		return true
	case strings.Contains(gap, "if ") &&
		opensCondition.MatchString(first.rest) && opensCondition.MatchString(second.rest):
		return true
	case isLabel(first) || isLabel(second): // "240 5-dollar bills"
		return false
	case strings.Trim(joint, " ,;，、") == "" && !strings.Contains(gap, "\n") || joint == "and" || joint == ", and":
		bare := first.unitEnd == first.end && !isNoun(first.noun())
		return bare && !isNoun(second.noun()) && !isQualifier(first) || inMark && (sameNoun || joint == "and")
	}
	return inMark && strings.Trim(gap, " ,;\r\n") == "" ||
		inMark && len(words(gap)) <= 4 && hasAnySuffix(second.before, " and") && !r.asksFor(first)
}

package reward

import (
	"cmp"
	"slices"
	"strings"
)

// This file picks the sentence that concludes a reply, and the number that it states.

// A pick is the number picked from a sentence.
type pick struct {
	all           []mention
	index, weight int
	sentence      span
}

// pickIn returns the weightiest of the numbers that are in the sentence. opener is the index of one that is the
// whole of a mark's first clause, or -1.
func (r reply) pickIn(sentence span, all []mention, e evidence, opener int) pick {
	best := pick{all: all, index: -1, sentence: sentence}
	// A sentence that breaks off in a calculation states none of its earlier numbers.
	text := strings.TrimRight(r.lower[sentence.start:sentence.end], " $")
	unfinished := strings.Contains(text, "<<") || hasAnySuffix(text, "=", "+", " -", " *", " /", " x")
	for i, m := range all {
		if !sentence.holds(m.span) {
			continue
		}
		weight := r.evidenceScore(m, sentence, e)
		if i == opener {
			weight += weightWholeAnswer
		}
		// The question's words decide a tie, and a near tie between two numbers of the same thing.
		lead := weight - best.weight
		alike := best.index >= 0 && m.noun() == all[best.index].noun() && !followsEquals(m.before)
		if weight > weightOperand && best.index >= 0 && (lead == 0 || alike && (lead == 1 || lead == -1)) {
			lead = cmp.Or(r.echoes(m, sentence, e)-r.echoes(all[best.index], sentence, e), lead)
		}
		if best.index < 0 || lead >= 0 || unfinished {
			best.index, best.weight = i, weight
		}
	}
	return best
}

// echoes counts the question's words in the number's clause, which tells "Ann has 5" from "and Bob has 7".
func (r reply) echoes(m mention, sentence span, e evidence) (count int) {
	before, after := r.lower[sentence.start:m.start], r.lower[m.end:sentence.end]
	for _, separator := range [...]string{", ", "; ", " and ", " while ", " but "} {
		if at := strings.LastIndex(before, separator); at >= 0 {
			before = before[at+len(separator):]
		}
		after, _, _ = strings.Cut(after, separator)
	}
	asked := words(e.sentence)
	for _, word := range words(before + " " + after) {
		if len(word) > 2 && isNoun(word) && slices.Contains(asked, word) {
			count++
		}
	}
	return count
}

// maxRemarks is how many sentences with numbers may follow the conclusion.
const maxRemarks = 3

// conclude picks from the last sentence that has a number. Where that is only a remark, such as a check or a
// repetition of what was given, it picks from the sentence before. The pick is empty if there is no number.
func (r reply) conclude(within span) pick {
	var last pick
	var e evidence
	for end, passed := within.end, 0; end > within.start && passed <= maxRemarks; {
		sentence := span{max(within.start, r.sentenceStart(end-1)), end}
		end = sentence.start
		all := r.mentions(sentence)
		switch {
		case len(all) == 0:
			continue
		case passed == 0 && r.isPlain(sentence, all):
			return pick{all: all, index: len(all) - 1, sentence: sentence}
		case passed == 0:
			e = r.evidenceUpTo(sentence.end)
		}
		p := r.pickIn(sentence, all, e, -1)
		if passed == 0 {
			last = p
		}
		if r.isRemark(p) {
			passed++
			continue
		}
		if p.weight >= 0 {
			return p
		}
		break
	}
	return last
}

// isPlain reports a sentence that needs no weighing, as most do: it works out its last number, or concludes with one.
func (r reply) isPlain(sentence span, all []mention) bool {
	last := all[len(all)-1]
	opener := r.opener(sentence)
	if len(all) == 1 && concluding[opener] {
		return true
	}
	text := r.lower[sentence.start:sentence.end]
	return followsEquals(last.before) && !asides[opener] && !containsAny(text, "check", "verify", " because ") &&
		!inParentheses(r.lower[sentence.start:last.start]) &&
		!slices.ContainsFunc(all[:len(all)-1], func(m mention) bool { return !r.isOperand(m) })
}

func inParentheses(lead string) bool {
	return strings.Count(lead, "(")-strings.Count(lead, `\(`) > strings.Count(lead, ")")-strings.Count(lead, `\)`)
}

// opener returns a sentence's first word, or its second after a "to".
func (r reply) opener(sentence span) string {
	word, _ := firstWord(strings.TrimPrefix(strings.TrimLeft(r.lower[sentence.start:sentence.end], " (*_"), "to "))
	return word
}

func (r reply) isRemark(p pick) bool {
	sentence := strings.Trim(r.lower[p.sentence.start:p.sentence.end], "*_ \t\r\n")
	opener := r.opener(p.sentence)
	switch {
	case concluding[opener]:
		return false
	case asides[opener] || hasAnyPrefix(sentence, "let me check", "let's check", "let's verify", "we can check",
		"we can verify"):
		return true
	case containsAny(sentence, "% sure", "% certain", "% confident"):
		return true
	case !hasAnySuffix(sentence, ".", "!", "?", ")", "。"): // a reply that was cut off has no conclusion to go back to
		return false
	case remarks[opener] && p.weight < 0, p.all[p.index].spelled && p.weight < weightSpelled:
		return true
	}
	return p.weight <= weightQualifier || asks(sentence)
}

func asks(sentence string) bool {
	return hasAnySuffix(strings.TrimSpace(sentence), "?", "？") && !strings.Contains(sentence, "=")
}

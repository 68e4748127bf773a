package reward

import (
	"slices"
	"strings"

	"github.com/rltool/rltool/internal/base/number"
)

// This file decides whether the number that was picked is the whole of the answer.

// judge decides whether number i is given as the answer, alone and without doubt.
func (r reply) judge(m mark, all []mention, i int) (Verdict, *quantity) {
	answer := all[i]
	var wants request
	if answer.unit.kind != "" || answer.spelled || answer.scale != "" { // or else the question cannot change it
		wants = readRequest(r.question)
	}
	// A reply that spells out "120 minutes, or 2 hours" has answered in either unit.
	for _, other := range all[max(0, i-1):min(len(all), i+2)] {
		if wants.misses(answer) && wants.fits(other) && other.equals(answer.quantity) {
			answer = other
		}
	}
	switch {
	case !r.standsAlone(m, all, i), r.isDenied(m, answer), wants.misses(answer):
		return r.asWritten(m.rule, m.span), nil
	case r.contested(m, all, i):
		return several(answer.span), nil
	}
	found := r.asAsked(answer, wants)
	return Verdict{Answer: number.Format(found.face), Rule: m.rule, Span: [2]int{answer.start, answer.end}}, &found
}

// asAsked settles by the question whether "3 million" is 3, and "three quarters" three coins.
func (r reply) asAsked(m mention, wants request) quantity {
	if last, count := lastWord(r.lower[m.start:m.end]); count != "" && slices.Contains(wants.nouns, singular(last)) {
		if counted := r.mentions(span{m.start, m.start + len(count)}); len(counted) == 1 {
			return counted[0].quantity
		}
	}
	if m.scale != "" && !m.isPercentage() && r.question != "" && !strings.Contains(lowerASCII(r.question), m.scale) {
		m.face = m.scaled
	}
	return m.quantity
}

// standsAlone is false of a number in a formula, an equation or a bound.
func (r reply) standsAlone(m mark, all []mention, i int) bool {
	answer := all[i]
	marked := m.rule != ruleConclusion
	math, latex := m.span, true
	if m.rule != ruleBox {
		math, latex = r.mathAround(answer, m.span)
	}
	lead := r.lower[m.start:max(m.start, answer.start)]
	if r.inFormula(answer, latex) || inTuple(answer) || r.bounds(answer, marked && i == 0 && len(words(lead)) <= 3) {
		return false
	}
	if left, _, equation := strings.Cut(lead, "="); marked && equation && r.isEquation(left) {
		return false
	}
	if !latex {
		return true
	}
	if i+1 < len(all) {
		math.end = min(math.end, all[i+1].start)
	}
	lead = r.lower[min(math.start, answer.start):answer.start]
	if result := max(strings.LastIndexByte(lead, '='), strings.LastIndex(lead, `\approx`)); result >= 0 {
		lead = lead[result:]
	}
	return !hasMathematics(strings.TrimSuffix(lead, "+")) &&
		!hasMathematics(r.lower[min(answer.unitEnd, math.end):math.end])
}

// isDenied also looks outside a mark, as in "it is not \boxed{16}" and "I doubt that the answer is 16".
func (r reply) isDenied(m mark, answer mention) bool {
	return denied(beforeMarkup(r.lower[:answer.start]), r.lower[answer.unitEnd:]) ||
		m.rule == rulePhrase && hasAnySuffix(strings.TrimSpace(r.lower[:m.start]), "if the answer is",
			"suppose the answer is")
}

// contested reports another number that is offered as the answer too.
func (r reply) contested(m mark, all []mention, i int) bool {
	if r.hasCompetitor(m, all, i) {
		return true
	}
	if m.rule == ruleBox && len(all) > 1 && !r.onlyExplains(all, i) {
		return true
	}
	// An alternative may stand outside the mark or the sentence: "\boxed{17}, or perhaps 18".
	passage := r.around(m.span)
	lead := r.lower[max(0, all[i].start-60):all[i].start]
	leads := hasWord(lead, alternatives) || hasWord(lead, modals) || containsAny(lead, "或", "between", "which case") ||
		leftOpen(all[i].rest)
	if m.rule == ruleJSON || !leads && !hasDigit(r.lower[m.end:passage.end]) {
		return false
	}
	wider := r.mentions(passage)
	at := indexOf(all[i], wider)
	for first := max(0, at-1); at >= 0 && first <= at && first+1 < len(wider); first++ {
		a := wider[first]
		b := wider[first+1]
		gap := r.lower[min(a.unitEnd, b.start):b.start]
		hedges := offersAnother(gap) || leftOpen(b.rest) || strings.HasSuffix(a.before, "between")
		if hedges && r.competes(a, b, false) {
			return true
		}
	}
	return false
}

func indexOf(m mention, all []mention) int {
	return slices.IndexFunc(all, func(other mention) bool { return other.start == m.start })
}

func (r reply) hasCompetitor(m mark, all []mention, i int) bool {
	for first := max(0, i-1); first <= i && first+1 < len(all); first++ {
		inMark := m.rule != ruleConclusion && m.holds(all[first].span) && m.holds(all[first+1].span)
		if r.competes(all[first], all[first+1], inMark) {
			return true
		}
	}
	return false
}

// onlyExplains reports that a box's other numbers lead to number i, restate it, or say when and of what.
func (r reply) onlyExplains(all []mention, i int) bool {
	for j, other := range all {
		leads := j < i && (r.isOperand(other) || r.formulaBefore(other))
		if !leads && !other.equals(all[i].quantity) && !isQualifier(other) && !isLabel(other) {
			return false
		}
	}
	return true
}

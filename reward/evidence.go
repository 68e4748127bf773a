package reward

import (
	"math"
	"slices"
	"strings"

	"github.com/rltool/rltool/internal/base/number"
)

// This file scores the evidence that a number is what its sentence states, and not one that it only mentions.

// The weights of the evidence. Of the numbers with the highest sum, the last is the answer.
const (
	weightOperand     = -8 // it goes into a calculation that the sentence then finishes
	weightDenied      = -8 // "23, not 32"
	weightAside       = -5 // it is in parentheses
	weightLabel       = -4 // "day 3", "the 3rd", "a 4-week month"
	weightRepeated    = -4 // the question has it, with the same noun
	weightQualifier   = -3 // "over 28 days", "the 5 shelves"
	weightPremise     = -4 // "since there are 5", or it comes before a "so"
	weightInput       = -2 // the question has it or the working uses it, and nothing works it out
	weightFormula     = -2
	weightDescriptive = -1 // "to last him 30 days", "a 42 kg bag"
	weightSpelled     = -1
	weightResult      = 1 // the working has it after an equals sign
	weightLastResult  = 1 // and that is the last equals sign
	weightStated      = 1 // "is 18", "costs $63"
	weightEquals      = 2 // "= 18"
	weightRestated    = 4 // "3.6, which rounds up to 4"
	weightAskedFor    = 3 // it has the noun or the unit that the question asks for
	weightBold        = 5
	weightWholeAnswer = 6 // it opens a mark, and its clause holds nothing else
)

var (
	copulas      = wordSet("is are was were be equals ist sind beträgt es son est")
	stating      = wordSet("cost costs makes gives totals totaling totalling leaving leaves")
	prepositions = wordSet(`in over for after before on at per within across during from to among amongst between
		into by with of than about nach für von pro bei en por para durante después pour pendant dans за через`)
	determiners     = wordSet("the all these those both every each his her their its der die den los las les")
	afterDeterminer = wordSet("first last next remaining other entire")
	// These take a preposition before an answer: "a total of 18", "left with 5", "comes to 45".
	beforeStatement = wordSet(`total sum profit average maximum minimum loss cost price amount difference speed
		rate area left up comes come came amounts equal equals equivalent rounded rounds down results resulting
		result ends end`)
	labels       = wordSet("step day week year month round part case option question problem page chapter table figure")
	subordinates = wordSet(`since because if when given assuming although though whereas after before
		once unless da weil wenn`)
	concluding = wordSet("so therefore thus hence finally altogether overall also daher somit donc entonces")
	asides     = wordSet(`note check checking verify verifying verification proof remember recall
		explanation confidence ps`)
	remarks = wordSet("this that these here we i let each")
)

// evidence is what the question and the working say of a reply's numbers.
type evidence struct {
	request
	questionNumbers []questionNumber
	// results follow an equals sign in the working, and inputs are its other numbers.
	results, inputs []occurrence
}

type occurrence struct {
	rough float64
	at    int
}

// maxWorkingBytes is how far back from the conclusion the working is read.
const maxWorkingBytes = 1000

func (r reply) evidenceUpTo(end int) evidence {
	e := evidence{request: readRequest(r.question), questionNumbers: questionNumbersOf(r.question)}
	e.results = make([]occurrence, 0, 16)
	e.inputs = make([]occurrence, 0, 32)
	start := max(0, end-maxWorkingBytes)
	working := r.lower[start:end]
	for m := range number.All(working) {
		found := occurrence{m.Float(), start + m.Start}
		rest := strings.TrimLeft(working[m.End:], " ")
		before := beforeMarkup(working[:m.Start])
		calculates := hasAnyPrefix(rest, "+", "- ", "* ", "/ ", "x ", "×", "÷", `\times`, `\div`, `\cdot`)
		if followsEquals(before) && !calculates {
			e.results = append(e.results, found)
		} else if calculates || strings.HasPrefix(rest, "=") || endsInOperator(tail(before, 30)) {
			e.inputs = append(e.inputs, found)
		}
	}
	return e
}

func followsEquals(before string) bool {
	return hasAnySuffix(before, "=", "≈", `\approx`, "equals", "等于")
}

// evidenceScore sums the evidence that a number is what its sentence states.
func (r reply) evidenceScore(m mention, sentence span, e evidence) int {
	if r.isOperand(m) {
		return weightOperand
	}
	lead := r.lower[sentence.start:max(sentence.start, m.start)]
	previous, _ := lastWord(tail(m.before, 30))
	isValue := func(o occurrence) bool { return o.rough == m.rough && o.at <= m.start }
	// A result may be restated as a percentage, or rounded.
	restates := func(o occurrence) bool {
		rounded := o.rough != math.Trunc(o.rough) && m.face.IsInt() && math.Abs(o.rough-m.rough) < 1 && o.rough > 1
		return o.at < m.start && (rounded || m.isPercentage() && o.rough < 1 && math.Abs(100*o.rough-m.rough) < 0.5)
	}
	isRestated := len(e.results) > 0 && restates(e.results[len(e.results)-1])
	isResult := isRestated || slices.ContainsFunc(e.results, isValue)
	inQuestion := slices.ContainsFunc(e.questionNumbers, func(q questionNumber) bool { return q.rough == m.rough })
	repeats := func(q questionNumber) bool {
		return q.rough == m.rough && singular(nounIn(q.after)) == singular(m.noun())
	}
	repeated := inQuestion && isNoun(m.noun()) && !followsEquals(m.before) &&
		slices.ContainsFunc(e.questionNumbers, repeats)
	sum := 0
	for _, sign := range [...]struct {
		holds  bool
		weight int
	}{
		{denied(m.before, m.rest), weightDenied},
		{inParentheses(lead), weightAside},
		{isLabel(m), weightLabel},
		{repeated, weightRepeated},
		{isQualifier(m), weightQualifier},
		{isPremise(lead, r.lower[m.end:max(m.end, sentence.end)]), weightPremise},
		{!isResult && !repeated && (inQuestion || slices.ContainsFunc(e.inputs, isValue)), weightInput},
		{r.inFormula(m, false), weightFormula},
		{isPurpose(m) || previous == "a" || previous == "an", weightDescriptive},
		{m.spelled, weightSpelled},
		{isResult, weightResult},
		{isResult && isValue(e.results[len(e.results)-1]), weightLastResult},
		{isRestated && !inQuestion, weightRestated},
		{followsEquals(m.before), weightEquals},
		{copulas[previous] || stating[previous] || hasAnySuffix(m.before, ":", "是", "为", "共"), weightStated},
		{e.fits(m) && (isResult || !repeated), weightAskedFor},
		{isBold(lead), weightBold},
	} {
		if sign.holds {
			sum += sign.weight
		}
	}
	return sum
}

// isOperand reports an equals sign later in the number's clause.
func (r reply) isOperand(m mention) bool {
	clause, _, found := strings.Cut(head(m.rest, 200), "=")
	if !found {
		clause, _, found = strings.Cut(clause, "≈")
	}
	if !found || containsAny(clause, "\n", ". ", ", ", "; ", ":", " so ", " and ", "，", "。") {
		return false
	}
	// In "18 eggs (9 * 2 = 18)" the calculation is the aside's own.
	return strings.Count(clause, "(") <= strings.Count(clause, ")") || r.inFormula(m, false)
}

func isLabel(m mention) bool {
	previous, rest := lastWord(tail(m.before, 30))
	determiner, _ := lastWord(rest)
	next, hyphenated := strings.CutPrefix(m.after, "-")
	return labels[previous] && !determiners[determiner] &&
		determiner != "a" && determiner != "per" && m.unit.kind == "" ||
		ordinals[m.noun()] || hyphenated && opensWithWord(next) || strings.HasSuffix(m.before, "第")
}

// isQualifier reports a number that says when, where or of what, and not how many.
func isQualifier(m mention) bool {
	previous, rest := lastWord(tail(m.before, 40))
	earlier, _ := lastWord(rest)
	if prepositions[previous] && previous != "about" {
		return !beforeStatement[earlier]
	}
	if afterDeterminer[previous] {
		previous = earlier
	}
	return determiners[previous] && (previous != "each" || m.unit.kind == "time") ||
		hasAnySuffix(m.before, "在", "每", "这") ||
		hasAnyPrefix(m.after, "of the ", "of his ", "of her ", "of their ")
}

var beforeInfinitive = wordSet("need needs has have had able want wants going enough left")

func isPurpose(m mention) bool {
	word, rest := lastWord(tail(m.before, 50))
	for i := 0; i < 2 && word != "" && !copulas[word]; i++ {
		word, rest = lastWord(rest)
		if word == "to" {
			previous, _ := lastWord(rest)
			return !beforeInfinitive[previous]
		}
	}
	return false
}

// isPremise reports a number in a subordinate clause, or ahead of the clause that concludes.
func isPremise(lead, rest string) bool {
	clause := lead[max(strings.LastIndex(lead, ", "), strings.LastIndexByte(lead, ':'))+1:]
	// In "what is left after the sale is 5" the main clause has resumed.
	previous, _ := lastWord(beforeMarkup(clause))
	first, _ := firstWord(strings.TrimLeft(clause, " *"))
	resumed := copulas[previous] || strings.Contains(clause, "=")
	claim, _, reasons := strings.Cut(lead, " because ")
	if subordinates[first] && strings.Contains(rest, ", ") || hasWord(clause, subordinates) && !resumed ||
		reasons && hasDigit(claim) {
		return true
	}
	for _, turn := range [...]string{" so ", "therefore", " thus ", " hence ", " meaning ", "所以", "因此"} {
		if _, conclusion, found := strings.Cut(rest, turn); found && hasDigit(conclusion) {
			return true
		}
	}
	return false
}

func isBold(lead string) bool {
	opening := strings.LastIndex(lead, "**")
	return opening >= 0 && strings.Count(lead, "**")%2 == 1 && len(words(lead[opening:])) <= 1 &&
		(opening == 0 || lead[opening-1] == ' ' || lead[opening-1] >= 0x80)
}

package eval

import (
	"math/big"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/rltool/rltool/internal/base/number"
	"github.com/rltool/rltool/rollout"
)

// A Class says how an episode turned out.
type Class string

// An episode has the first of these that fits.
const (
	Error           Class = "error" // the episode failed to run, and is left out of every score
	Correct         Class = "correct"
	CutOff          Class = "cut_off"
	MalformedCall   Class = "malformed_call" // or one that its tool refused
	NoAnswer        Class = "no_answer"
	WrongArithmetic Class = "wrong_arithmetic" // an equation in it is false
	WrongOtherwise  Class = "wrong_otherwise"
)

// classify calls an answer without a gold wrong, since nothing shows it to be right.
func classify(o Outcome) Class {
	switch {
	case o.Stop == rollout.StopFailed:
		return Error
	case o.Correct:
		return Correct
	case o.Stop == rollout.StopCutOff:
		return CutOff
	case slices.ContainsFunc(o.Turns, hasBadCall), slices.ContainsFunc(o.Actions, actionFailed):
		return MalformedCall
	case o.Answer == "" && (o.Problem.Gold != "" || o.Output == ""):
		return NoAnswer
	case slices.ContainsFunc(o.Turns, func(t rollout.Turn) bool { return hasFalseEquation(t.Reply.Content) }):
		return WrongArithmetic
	}
	return WrongOtherwise
}

func actionFailed(action rollout.Action) bool { return action.Failed }

func hasBadCall(turn rollout.Turn) bool {
	return slices.ContainsFunc(turn.Reply.ToolCalls, func(c rollout.ToolCall) bool { return c.Malformed != "" }) ||
		slices.ContainsFunc(turn.Input, func(m rollout.Message) bool { return m.ToolFailed })
}

var (
	operators = strings.NewReplacer(`\times`, "*", `\cdot`, "*", `\div`, "/", "×", "*", "÷", "/",
		"−", "-", "–", "-", " x ", " * ",
		`\$`, "", "$", "", "**", "", `{,}`, ",", `\(`, ":", `\[`, ":", `\left`, "", `\right`, "", "&", "")
	fraction = regexp.MustCompile(`\\d?frac\{([^{}]*)\}\{([^{}]*)\}`)
	// The words after which a calculation is only the end of a longer one, as in "20% of 50 + 3".
	continues = regexp.MustCompile(`(?i)(\b(of|times|plus|minus|by|and)\s+|[\pL%^_}!√])$`)
)

const arithmetic = "0123456789.,+-*/() "

// hasFalseEquation reports whether text has an equation that does not hold. It checks only sides made of numbers
// and operators throughout, since missing a false equation is better than flagging a true one.
func hasFalseEquation(text string) bool {
	for line := range strings.Lines(text) {
		if !strings.Contains(line, "=") {
			continue
		}
		if strings.Contains(line, "frac{") {
			line = fraction.ReplaceAllString(line, "(($1)/($2))")
		}
		sides := strings.Split(operators.Replace(line), "=")
		sides[0] = strings.TrimPrefix(strings.TrimSpace(sides[0]), "- ")
		for i, right := range sides[1:] {
			if value, ok := calculationAtEnd(sides[i]); ok && contradicts(right, value) {
				return true
			}
		}
	}
	return false
}

func calculationAtEnd(side string) (*big.Rat, bool) {
	expression := strings.TrimLeft(side[len(strings.TrimRight(side, arithmetic)):], " ")
	if sentence := max(strings.LastIndex(expression, ". "), strings.LastIndex(expression, ", ")); sentence >= 0 {
		expression = expression[sentence+2:]
	}
	before := side[:len(side)-len(expression)]
	firstOperator := strings.IndexAny(expression, "+-*/")
	if firstOperator <= 0 || continues.MatchString(lastWord(before)) {
		return nil, false
	}
	value, err := number.Evaluate(expression)
	return value, err == nil
}

// lastWord keeps the space after it. A pattern that ends in $ would otherwise be tried at every place in the text.
func lastWord(text string) string {
	return text[strings.LastIndexByte(strings.TrimRightFunc(text, unicode.IsSpace), ' ')+1:]
}

// contradicts allows for rounding, for a percentage, and for running on, as in 2 + 3 = 5 * 2 = 10.
func contradicts(side string, value *big.Rat) bool {
	rest := strings.TrimLeft(side, arithmetic)
	written := side[:len(side)-len(rest)]
	written, _, _ = strings.Cut(written, ". ")
	written, _, _ = strings.Cut(written, ", ")
	written = strings.Trim(strings.TrimRight(written, ".,("), " ")
	claim, err := number.Evaluate(written)
	if err != nil || strings.HasPrefix(rest, "%") || goesOn.MatchString(rest) {
		return false
	}
	for first := range number.All(written) {
		_, decimals, _ := strings.Cut(written[first.Start:first.End], ".")
		scale := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(len(decimals))), nil)
		step := new(big.Rat).SetFrac(big.NewInt(1), scale)
		near := func(x *big.Rat) bool { d := new(big.Rat).Sub(x, value); return d.Abs(d).Cmp(step) < 0 }
		opening, ok := first.Value(number.Point)
		return !near(claim) && (!ok || !near(opening))
	}
	return false
}

// A side that goes on to a variable, a power or another operator is not just the number that opens it.
var goesOn = regexp.MustCompile(`^([a-zA-Z]\b|[\^:]\d|\^|\\[a-z]{2}|\pL+ *[-+*/] *\d)`)

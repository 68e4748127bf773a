package reward

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/base/python"
)

// A Grader is [GradeProblem], and for a symbolic gold such as \frac{\pi}{2} also a comparison by Math-Verify.
// Python starts only when such a gold meets an answer that is written differently.
type Grader struct {
	// Benchmarks has the graders of the problems that name a benchmark.
	Benchmarks map[string]BenchmarkGrader
	symbolic   *python.Helper
}

// NewGrader returns a grader, to be closed after use. It is safe for concurrent use.
func NewGrader(options Options) *Grader {
	options.Timeout = 0 // Math-Verify has limits of its own, well below the default
	return &Grader{options.Benchmarks, pythonHelper("the symbolic grader", options, "rltool_worker.serve.symbolic")}
}

// GradeProblem fails only if Python does.
func (g *Grader) GradeProblem(ctx context.Context, output string, problem dataset.Problem) (Verdict, error) {
	verdict := GradeProblem(output, problem)
	if verdict.Correct {
		return verdict, nil
	}
	for _, gold := range rightAnswers(problem) {
		if !isAlgebra(gold) {
			continue
		}
		read := GradeProblem(output, dataset.Problem{Question: problem.Question, Gold: gold})
		if !mayEqual(read.Answer, gold, problem.Question) {
			continue
		}
		var result struct{ Equal bool }
		request := map[string]string{"gold": gold, "answer": read.Answer}
		if err := g.symbolic.Call(ctx, request, &result); err != nil {
			return Verdict{}, fmt.Errorf("comparing %q with the gold %q: %w", read.Answer, gold, err)
		}
		if result.Equal {
			read.Correct = true
			read.Strict = read.Rule != ruleConclusion
			return read, nil
		}
	}
	return verdict, nil
}

// Math-Verify drops the base of a number such as 52_8.
var inBase = regexp.MustCompile(`^\d\w*_\{?\d+\}?$`)

func isAlgebra(gold string) bool {
	_, numeric := goldNumber(gold)
	_, structured := goldJSON(gold)
	return !numeric && !structured && isSymbolic(gold) && !inBase.MatchString(gold) && !isWorded(gold)
}

var spelledWord = regexp.MustCompile(`\b([a-zA-Z]{4,})\s+[a-zA-Z*]`)

// isWorded is true of a query, code or prose that has an operator in it.
// Math-Verify would take its words for products of letters.
func isWorded(gold string) bool {
	isFunction := func(found []string) bool { return slices.Contains(longFunctions, found[1]) }
	words := slices.DeleteFunc(spelledWord.FindAllStringSubmatch(gold, -1), isFunction)
	return len(words) >= 2 && !strings.Contains(gold, `\`)
}

var longFunctions = []string{"sqrt", "sinh", "cosh", "tanh", "arcsin", "arccos", "arctan"}

var (
	closingText     = regexp.MustCompile(`\\text\{([^{}]*)\}$`)
	closingVariable = regexp.MustCompile(`(?:[\d}]|\\pi) ?([a-z])$`)
)

// mayEqual is false where the comparison as text has settled the matter, or Math-Verify would not compare the whole:
// it takes closing text or a closing letter for a unit, and any equation for its right side.
func mayEqual(answer, gold, question string) bool {
	if answer == "" || len(answer) > maxAnswerBytes {
		return false
	}
	formula := strings.TrimRight(answer, " $.")
	if text := closingText.FindStringSubmatch(formula); text != nil &&
		(hasWord(text[1], alternatives) || hasWord(text[1], negators) || hasDigit(text[1])) {
		return false
	}
	if letter := closingVariable.FindStringSubmatch(formula); letter != nil && !strings.Contains(gold, letter[1]) {
		return false
	}
	if left, _, equation := strings.Cut(answer, "="); equation && !strings.Contains(gold, "=") &&
		(reply{question: question}).isEquation(lowerASCII(left)) {
		return false
	}
	found, isCollection := readCollection(answer)
	wanted, ok := readCollection(gold)
	return !isCollection || !ok || !found.isPlain() || !wanted.isPlain()
}

// Close stops Python, if it was started.
func (g *Grader) Close() error { return g.symbolic.Close() }

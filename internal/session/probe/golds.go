package probe

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/eval"
	"github.com/rltool/rltool/reward"
)

const (
	checkedGolds = 200
	// nearlyAll is the share of faulty golds from which a run could learn next to nothing.
	nearlyAll = 0.9

	goldRemedy = "Name the column of short answers with --map answer=COLUMN, " +
		"or train with f1, or with a reward that needs no gold, such as judge or py:FILE:FUNCTION."
)

// A goldReport sorts a sample of problems by what is wrong with their golds.
type goldReport struct {
	checked, solved int
	// rejected fail as a marked answer, prose are sentences, and withUnit fail without the words after their number.
	rejected, prose, withUnit []dataset.Problem
	// unsolved have a solution that fails, and contradicted counts those of them that mark another answer.
	unsolved     []eval.Outcome
	contradicted int
}

// Golds asks whether right answers to some problems would pass the grader. It is hopeless if nearly none would.
// The warnings call the problems by their kind, such as "training".
func Golds(
	ctx context.Context, grader *reward.Grader, problems []dataset.Problem, kind string,
) (warnings []string, hopeless bool, err error) {
	var report goldReport
	for _, p := range spread(problems, checkedGolds) {
		if p.Gold == "" || p.Benchmark != "" { // a benchmark grades more than a reply's text
			continue
		}
		if err := report.add(ctx, grader, p); err != nil {
			return nil, false, fmt.Errorf("checking the gold of problem %s: %w", p.ID, err)
		}
	}
	return report.findings(kind), report.hopeless(), nil
}

var numberWithUnit = regexp.MustCompile(`^(-?[\d.,/]+) +\(?[a-z][a-z ]+\)?$`)

func (r *goldReport) add(ctx context.Context, grader *reward.Grader, p dataset.Problem) error {
	r.checked++
	if !slices.ContainsFunc(p.Accepted, func(a string) bool { return !isProse(a, p) }) && isProse(p.Gold, p) {
		r.prose = append(r.prose, p)
		return nil
	}
	passes, err := passesMarked(ctx, grader, p, p.Gold)
	if err != nil {
		return err
	}
	if !passes {
		r.rejected = append(r.rejected, p)
		return nil
	}
	if found := numberWithUnit.FindStringSubmatch(p.Gold); found != nil {
		if passes, err = passesMarked(ctx, grader, p, found[1]); err != nil {
			return err
		}
		if !passes {
			r.withUnit = append(r.withUnit, p)
		}
	}
	if p.Solution == "" {
		return nil
	}
	r.solved++
	outcome, err := eval.Grade(ctx, grader, p, madeUp(p.Solution))
	if !outcome.Correct {
		r.unsolved = append(r.unsolved, outcome)
		if outcome.Marked() {
			r.contradicted++
		}
	}
	return err
}

// passesMarked tries two markers, since a gold may hold the end of one.
func passesMarked(ctx context.Context, grader *reward.Grader, p dataset.Problem, answer string) (bool, error) {
	for _, form := range []string{`\boxed{%s}`, "<answer>%s</answer>"} {
		outcome, err := eval.Grade(ctx, grader, p, madeUp(fmt.Sprintf(form, answer)))
		if err != nil || outcome.Correct {
			return outcome.Correct, err
		}
	}
	return false, nil
}

func (r goldReport) hopeless() bool {
	faulty := len(r.rejected) + len(r.prose) + r.contradicted
	return faulty > 0 && float64(faulty) >= nearlyAll*float64(r.checked)
}

// findings leaves out what a sound set also has: a few long titles, and some solutions that end on another number.
func (r goldReport) findings(kind string) (findings []string) {
	note := func(faulty []dataset.Problem, fault, remedy string) {
		findings = append(findings, fmt.Sprintf("%d of %d %s golds that were checked %s, "+
			"such as %.100q in problem %s. %s",
			len(faulty), r.checked, kind, fault, faulty[0].Gold, faulty[0].ID, remedy))
	}
	if len(r.rejected) > 0 {
		note(r.rejected, "fail the grader even when a reply gives them as its marked answer",
			"Mend or remove those rows. "+goldRemedy)
	}
	if 20*len(r.prose) > r.checked {
		note(r.prose, "are sentences, which a reply would have to match word for word", goldRemedy)
	}
	if 20*len(r.withUnit) > r.checked {
		note(r.withUnit, "have words after their number, and the number alone fails the grader",
			"Keep only the number in the answer's column.")
	}
	if 2*len(r.unsolved) > r.solved {
		first := r.unsolved[0]
		findings = append(findings, fmt.Sprintf("%d of %d %s solutions that were checked fail their own golds: "+
			"in problem %s the grader reads %.100q, and the gold is %.100q. "+
			"See how the columns are read with rltool data show, "+
			"and name the right ones with --map answer=A,solution=B.",
			len(r.unsolved), r.solved, kind, first.Problem.ID, first.Answer, first.Problem.Gold))
	}
	return findings
}

var (
	// A word is no LaTeX command and no variable. Chinese and Japanese have about one to two characters.
	word        = regexp.MustCompile(`[\p{Han}\p{Hiragana}\p{Katakana}]{1,2}|\\?\pL[\pL\pM]+`)
	sentenceEnd = regexp.MustCompile(`[.!?。！？]["')]?$`)
)

// isProse reports whether an answer is a sentence or more in its author's own words.
// One that only picks or orders the words of the problem can be matched, however long it is.
func isProse(answer string, p dataset.Problem) bool {
	isLaTeXCommand := func(w string) bool { return w[0] == '\\' }
	words := slices.DeleteFunc(word.FindAllString(strings.ToLower(answer), -1), isLaTeXCommand)
	if len(words) < 5 || len(words) < 10 && !sentenceEnd.MatchString(answer) {
		return false
	}
	var prompt strings.Builder
	for _, message := range p.Prompt("") {
		prompt.WriteString(strings.ToLower(message.Content))
	}
	return slices.ContainsFunc(words, func(w string) bool { return !strings.Contains(prompt.String(), w) })
}

// spread returns at most limit problems at even distances, since a file may be sorted by source or kind.
func spread(problems []dataset.Problem, limit int) []dataset.Problem {
	sample := make([]dataset.Problem, min(limit, len(problems)))
	for i := range sample {
		sample[i] = problems[i*len(problems)/len(sample)]
	}
	return sample
}

// Package reward grades replies, and scores the episodes of a group.
package reward

import (
	"strings"

	"github.com/rltool/rltool/dataset"
)

// A Verdict is the grader's finding on one reply.
type Verdict struct {
	// Correct is the lenient verdict: the reply's conclusion is the gold, marked as the answer or not.
	Correct bool `json:"correct"`
	// Strict is true if it is also marked, by a box, "####", "Answer:" or the like.
	Strict bool `json:"strict"`
	// Answer is what was read, with a number in its plainest form. It is empty if there is none.
	Answer string `json:"answer"`
	// Rule names how the answer was found.
	Rule string `json:"rule"`
	// Span is where the answer stands in the reply, in bytes.
	Span [2]int `json:"span"`
}

// Marked reports whether the reply marked one answer, right or wrong.
func (v Verdict) Marked() bool {
	return v.Answer != "" && v.Rule != ruleConclusion && v.Rule != ruleSeveral
}

// The values of [Verdict.Rule].
const (
	ruleJSON       = "json"
	ruleTag        = "tag"
	ruleBox        = "box"
	ruleHashes     = "hashes"
	rulePhrase     = "phrase"
	ruleConclusion = "conclusion"
	ruleSeveral    = "several"
	ruleNone       = "none"
)

// Grade is [GradeProblem] for a gold whose question is not known.
func Grade(output, gold string) Verdict {
	return GradeProblem(output, dataset.Problem{Gold: gold})
}

// GradeProblem compares a reply with the problem's gold and its other accepted answers.
//
// The gold's kind (a number, a choice's letter, JSON or text) says what to look for, and the question helps to
// find it. The gold's value has no part in the search, so a reply has one answer only.
func GradeProblem(output string, problem dataset.Problem) Verdict {
	r := readReply(output, problem.Question)
	verdict := r.grade(problem.Gold)
	for _, gold := range problem.Accepted {
		if verdict.Correct {
			break
		}
		if other := r.grade(gold); other.Correct || verdict.Rule == ruleNone {
			verdict = other
		}
	}
	return verdict
}

func (r reply) grade(gold string) Verdict {
	var verdict Verdict
	gold = strings.TrimSpace(gold)
	if gold == "" {
		return Verdict{Rule: ruleNone}
	}
	if wanted, ok := goldNumber(gold); ok {
		verdict = r.gradeNumber(wanted)
	} else if letter, ok := goldChoice(gold); ok {
		verdict = r.gradeChoice(letter)
	} else if wanted, ok := goldJSON(gold); ok {
		verdict = r.gradeJSON(wanted)
	} else {
		verdict = r.gradeText(gold)
	}
	if verdict.Rule == "" {
		return Verdict{Rule: ruleNone}
	}
	verdict.Strict = verdict.Correct && verdict.Rule != ruleConclusion
	verdict.Span[0] += r.offset
	verdict.Span[1] += r.offset
	return verdict
}

// A span is text[start:end] of a reply.
type span struct{ start, end int }

func (s span) holds(inner span) bool { return s.start <= inner.start && inner.end <= s.end }

// asWritten is the verdict on an answer that is kept as it stands, and not yet found to be right.
func (r reply) asWritten(rule string, s span) Verdict {
	answer := strings.Trim(r.text[s.start:s.end], " \t\r\n*")
	return Verdict{Answer: answer, Rule: rule, Span: [2]int{s.start, s.end}}
}

func several(s span) Verdict { return Verdict{Rule: ruleSeveral, Span: [2]int{s.start, s.end}} }

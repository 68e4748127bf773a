// Package reward grades replies, and scores the episodes of a group.
package reward

import (
	"fmt"
	"regexp"
	"strings"

	"golang.org/x/text/width"

	"github.com/rltool/rltool/internal/base/number"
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

// The rules besides the markers' own.
const (
	ruleConclusion = "conclusion"
	ruleSeveral    = "several"
	ruleNone       = "none"
)

// Grade compares a reply with the gold. The gold's kind (a number, a choice's letter or text) says
// what to look for, and its value has no part in the search, so a reply has one answer only.
func Grade(output, gold string) Verdict {
	if gold = strings.TrimSpace(gold); gold == "" {
		return Verdict{Rule: ruleNone}
	}
	r := readReply(output)
	var verdict Verdict
	if wanted, ok := goldNumber(gold); ok {
		verdict = r.gradeNumber(wanted)
	} else if letter, ok := goldChoice(gold); ok {
		verdict = r.gradeChoice(letter)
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

// A reply is the part of an output that counts, and the places where it marks an answer.
type reply struct {
	text   string
	lower  string // ASCII only, so that offsets agree
	offset int
	marks  []mark
}

// readReply drops the reasoning, and any question that the model went on to set itself.
func readReply(output string) reply {
	r := reply{text: output}
	if strings.Contains(output, "</think>") { // much faster than the search from the end
		r.offset = strings.LastIndex(output, "</think>") + len("</think>")
	}
	r.text, _, _ = strings.Cut(output[r.offset:], "<think>")
	r.text = narrowDigits(r.text)
	r.lower = lowerASCII(r.text)
	r.marks = r.findMarks()
	if cut := r.inventedQuestion(); cut >= 0 {
		r.text, r.lower = r.text[:cut], r.lower[:cut]
		r.marks = r.findMarks()
	}
	return r
}

var questionHeadings = []string{
	"question:", "q:", "problem:", "[question]", "human:", "user:", "frage:", "aufgabe:", "问题：", "问题:", "问：", "题目：",
}

// inventedQuestion returns where a new question begins after an answer, or -1.
func (r reply) inventedQuestion() int {
	at := 0
	for line := range strings.Lines(r.lower) {
		heading := strings.TrimLeft(line, " *#")
		for _, prefix := range questionHeadings {
			if at > 0 && strings.HasPrefix(heading, prefix) && r.answeredBefore(at, heading) {
				return at
			}
		}
		at += len(line)
	}
	return -1
}

// answeredBefore tells a new question from a restatement of the one asked.
func (r reply) answeredBefore(at int, question string) bool {
	if len(r.marks) > 0 && r.marks[0].end <= at {
		return true
	}
	for range number.All(question) { // it brings numbers of its own, after a finished calculation
		return strings.Contains(r.text[:at], "=")
	}
	return false
}

func lowerASCII(text string) string {
	lower := []byte(text)
	for i, c := range lower {
		if 'A' <= c && c <= 'Z' {
			lower[i] = c + 'a' - 'A'
		}
	}
	return string(lower)
}

var wideNumber = regexp.MustCompile(`[０-９]+(?:．[０-９]+)?`)

// narrowDigits writes full-width numbers in ASCII, padded with spaces so that offsets stay.
func narrowDigits(text string) string {
	if !strings.Contains(text, "\xef\xbc") { // the bytes that they all begin with
		return text
	}
	return wideNumber.ReplaceAllStringFunc(text, func(wide string) string { return fmt.Sprintf("%-*s", len(wide), width.Narrow.String(wide)) })
}

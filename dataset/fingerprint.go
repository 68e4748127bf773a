package dataset

import (
	"crypto/sha256"
	"encoding/binary"
	"maps"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// fingerprintOf hashes a problem's prompt, ignoring case and spacing.
func fingerprintOf(p Problem, withSystem bool) Fingerprint {
	var text []byte
	for _, message := range p.Context {
		if message.Role != "system" || withSystem {
			text = appendWords(text, message.Content)
		}
	}
	sum := sha256.Sum256(appendWords(text, p.Question))
	return Fingerprint(binary.BigEndian.Uint64(sum[:]))
}

func appendWords(text []byte, content string) []byte {
	text = slices.Grow(text, len(content))
	for word := range strings.FieldsSeq(norm.NFC.String(strings.ToLower(content))) {
		text = append(text, word...)
	}
	return text
}

// Fingerprinter returns the function that gives the fingerprint of any of these problems.
// It is that of the problem's stem, where its row gave it one, so that another template makes no new problem.
func Fingerprinter(problems []Problem) func(Problem) Fingerprint {
	ofPrompt := promptFingerprinter(problems)
	return func(p Problem) Fingerprint {
		if p.Stem != nil {
			return p.Stem.ID
		}
		return ofPrompt(p)
	}
}

// promptFingerprinter goes by what the model is shown. A system prompt is left out, so that rewording it
// makes no new problem, unless it is all that tells two of them apart.
func promptFingerprinter(problems []Problem) func(Problem) Fingerprint {
	first := map[Fingerprint]Fingerprint{} // by question, the first whole prompt that asks it
	ambiguous := Known{}
	for _, p := range problems {
		if p.Context == nil {
			continue
		}
		question := fingerprintOf(p, false)
		whole := fingerprintOf(p, true)
		if earlier, repeats := first[question]; !repeats {
			first[question] = whole
		} else if earlier != whole {
			ambiguous[question] = true
		}
	}
	return func(p Problem) Fingerprint {
		question := fingerprintOf(p, false)
		if ambiguous[question] {
			return fingerprintOf(p, true)
		}
		return question
	}
}

// Known is a set of problems, by their fingerprints.
type Known map[Fingerprint]bool

// NewKnown returns the set of these problems.
func NewKnown(problems []Problem) Known {
	known := make(Known, len(problems))
	add := Recorder(problems)
	for _, p := range problems {
		add(known, p)
	}
	return known
}

// Recorder returns the function that adds any of these problems to a set. It adds the prompt beside the stem,
// since a set that was written from the problem's file has only that.
func Recorder(problems []Problem) func(Known, Problem) {
	ofPrompt := promptFingerprinter(problems)
	return func(k Known, p Problem) {
		if p.Stem == nil || !p.Stem.OfWorld {
			k[ofPrompt(p)] = true
		}
		if p.Stem != nil {
			k[p.Stem.ID] = true
		}
	}
}

// Has reports whether the problem is in the set, in any form that a run may have recorded.
func (k Known) Has(p Problem) bool {
	if len(k) == 0 {
		return false
	}
	has := func(f Fingerprint) bool { return k[f] }
	if s := p.Stem; s != nil && (k[s.ID] || slices.ContainsFunc(s.Forms, has) || slices.ContainsFunc(s.Released, has)) {
		return true
	}
	return k[fingerprintOf(p, false)] || (p.Context != nil && k[fingerprintOf(p, true)])
}

// Sorted lists the set.
func (k Known) Sorted() []Fingerprint { return slices.Sorted(maps.Keys(k)) }

// Overlap returns the problems of b that are also in a.
func Overlap(a, b []Problem) (shared []Problem) {
	known := NewKnown(a)
	for _, problem := range b {
		if known.Has(problem) {
			shared = append(shared, problem)
		}
	}
	return shared
}

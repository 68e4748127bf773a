package dataset

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// A Fingerprint stands for what a problem asks, apart from case and spacing.
// Runs store them, and they decide what is held out, so the way in which they are made must never change.
type Fingerprint uint64

// MarshalText writes hexadecimal digits, since a reader of JSON may round so large a number.
func (f Fingerprint) MarshalText() ([]byte, error) { return fmt.Appendf(nil, "%016x", uint64(f)), nil }

// UnmarshalText reads hexadecimal digits.
func (f *Fingerprint) UnmarshalText(text []byte) error {
	value, err := strconv.ParseUint(string(text), 16, 64)
	*f = Fingerprint(value)
	return err
}

func (p Problem) fingerprint(withSystem bool) Fingerprint {
	var text []byte
	for _, message := range p.Prompt("") {
		if message.Role == "system" && !withSystem {
			continue
		}
		for word := range strings.FieldsSeq(norm.NFC.String(strings.ToLower(message.Content))) {
			text = append(text, word...)
		}
	}
	sum := sha256.Sum256(text)
	return Fingerprint(binary.BigEndian.Uint64(sum[:]))
}

// key is the same for problems whose whole prompt is.
func (p Problem) key() uint64 { return uint64(p.fingerprint(true)) }

// Fingerprinter returns the function that gives the fingerprint of any of these problems.
// A system prompt is left out, so that rewording it makes no new problem, unless it is all that tells two of them apart.
func Fingerprinter(problems []Problem) func(Problem) Fingerprint {
	first, ambiguous := map[Fingerprint]Fingerprint{}, Known{}
	for _, p := range problems {
		if p.Context == nil {
			continue
		}
		question, whole := p.fingerprint(false), p.fingerprint(true)
		if earlier, repeats := first[question]; !repeats {
			first[question] = whole
		} else if earlier != whole {
			ambiguous[question] = true
		}
	}
	return func(p Problem) Fingerprint {
		question := p.fingerprint(false)
		if ambiguous[question] {
			return p.fingerprint(true)
		}
		return question
	}
}

// Known is a set of problems, by their fingerprints.
type Known map[Fingerprint]bool

// NewKnown returns the set of these problems.
func NewKnown(problems []Problem) Known {
	known, fingerprint := make(Known, len(problems)), Fingerprinter(problems)
	for _, p := range problems {
		known[fingerprint(p)] = true
	}
	return known
}

// Has reports whether the problem is in the set.
func (k Known) Has(p Problem) bool {
	return len(k) > 0 && (k[p.fingerprint(false)] || p.Context != nil && k[p.fingerprint(true)])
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

package dataset

import (
	"maps"
	"math"
	"slices"
)

// About one problem in this many is held out, and no more different ones than maxHeldOut.
const (
	oneHeldOutIn = 5
	maxHeldOut   = 1000
)

// HoldOut returns the source with a test split. If it had none, that is its validation split,
// or else those of its training problems that choose returns. A source with neither stays as it is.
func (s *Source) HoldOut(choose func(all []Problem) Known) *Source {
	hasProblems := s.whole != nil || s.splits[Train] != nil || s.splits[Validation] != nil
	if s.splits[Test] != nil || !hasProblems {
		return s
	}
	held := *s
	held.whole = nil
	held.splits = map[string][]Problem{Train: s.whole}
	maps.Copy(held.splits, s.splits)
	if s.splits[Validation] != nil {
		held.splits[Test] = s.splits[Validation]
		return &held
	}
	if s.whole != nil { // whatever it was called, it is now the training split
		held.aliases = map[string]string{}
		for name := range s.aliases {
			held.aliases[name] = Train
		}
	}
	all := held.splits[Train]
	chosen := choose(all)
	held.splits[Train], held.splits[Test] = nil, nil
	for _, problem := range all {
		split := Train
		if chosen.Has(problem) {
			split = Test
		}
		held.splits[split] = append(held.splits[split], problem)
	}
	return &held
}

// ChooseByContent picks the problems to hold out: those whose fingerprint is in the lowest fifth of the whole range.
// So a problem stays on its side when a file grows, shrinks or is reordered, and so do its repeats.
// Only at the limits do the others matter: at least one is picked, at least one is left, and at most 1,000 are picked.
func ChooseByContent(all []Problem) Known {
	distinct := make(Known, len(all))
	fingerprinter := Fingerprinter(all)
	for _, p := range all {
		distinct[fingerprinter(p)] = true
	}
	fingerprints := distinct.Sorted()
	count, _ := slices.BinarySearch(fingerprints, math.MaxUint64/oneHeldOutIn)
	count = max(1, min(count, len(fingerprints)-1, maxHeldOut))
	chosen := Known{}
	for _, fingerprint := range fingerprints[:min(count, len(fingerprints))] {
		chosen[fingerprint] = true
	}
	return chosen
}

package dataset

import (
	"maps"
	"math"
	"slices"
)

// About one problem in this many is held out, and no more different ones than mostHeldOut.
const (
	oneHeldOutIn = 5
	mostHeldOut  = 1000
)

// HoldOut returns the source with a test split. If it had none, that is its validation split,
// or else those of its training problems that choose returns. A source with neither stays as it is.
func (s *Source) HoldOut(choose func(all []Problem) Known) *Source {
	if s.splits[Test] != nil || s.whole == nil && s.splits[Train] == nil && s.splits[Validation] == nil {
		return s
	}
	held := *s
	held.whole, held.splits = nil, map[string][]Problem{Train: s.whole}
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

// ChooseByContent picks the problems to hold out: those whose fingerprint lies in the lowest fifth of all possible ones.
// So a problem stays on its side when a file grows, shrinks or is reordered, and so do its repeats.
// Only at the limits do the others matter: at least one is picked, at least one is left, and at most 1,000 are picked.
func ChooseByContent(all []Problem) Known {
	distinct, fingerprintOf := make(Known, len(all)), Fingerprinter(all)
	for _, p := range all {
		distinct[fingerprintOf(p)] = true
	}
	fingerprints := distinct.Sorted()
	count, _ := slices.BinarySearch(fingerprints, math.MaxUint64/oneHeldOutIn)
	count = max(1, min(count, len(fingerprints)-1, mostHeldOut))
	chosen := Known{}
	for _, fingerprint := range fingerprints[:min(count, len(fingerprints))] {
		chosen[fingerprint] = true
	}
	return chosen
}

package dataset

import (
	"hash/maphash"
	"maps"
	"math/rand/v2"
	"strings"
)

// HoldOut returns the source with a test split. If it had none, that is its validation split, or
// else a fifth of its problems and at most 1,000. The choice is the same on every call, and a repeated question stays on one side.
func (s *Source) HoldOut() *Source {
	if s.splits[Test] != nil {
		return s
	}
	held := *s
	held.whole, held.splits = nil, map[string][]Problem{Train: s.whole}
	maps.Copy(held.splits, s.splits)
	if held.splits[Test] = s.splits[Validation]; held.splits[Test] != nil {
		return &held
	}
	all := held.splits[Train]
	chosen := map[uint64]bool{}
	for _, i := range rand.New(rand.NewPCG(1, 1)).Perm(len(all))[:min(1000, (len(all)+4)/5)] {
		chosen[all[i].key()] = true
	}
	held.splits[Train] = nil
	for _, problem := range all {
		split := Train
		if chosen[problem.key()] {
			split = Test
		}
		held.splits[split] = append(held.splits[split], problem)
	}
	return &held
}

// Overlap returns the problems of b whose question is also in a, apart from case and spacing.
func Overlap(a, b []Problem) (shared []Problem) {
	seen := make(map[uint64]bool, len(a))
	for _, problem := range a {
		seen[problem.key()] = true
	}
	for _, problem := range b {
		if seen[problem.key()] {
			shared = append(shared, problem)
		}
	}
	return shared
}

var keySeed = maphash.MakeSeed()

// key is the same for problems that ask the same.
func (p Problem) key() uint64 {
	var hash maphash.Hash
	hash.SetSeed(keySeed)
	for _, message := range p.Prompt("") {
		for word := range strings.FieldsSeq(strings.ToLower(message.Content)) {
			hash.WriteString(word)
		}
	}
	return hash.Sum64()
}

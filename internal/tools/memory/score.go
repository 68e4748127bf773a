package memory

import (
	"math"
	"strings"
	"time"

	"github.com/rltool/rltool/internal/base/words"
)

const (
	halfLife = 7 * 24 * time.Hour
	maxHops  = 2
)

func episodicScore(similarity, recency, importance float64) float64 {
	return (0.8*similarity + 0.2*recency) * (0.8 + 0.4*importance)
}

func semanticScore(similarity, nearness, importance float64) float64 {
	return (0.7*similarity + 0.3*nearness) * (0.8 + 0.4*importance)
}

func recency(age time.Duration) float64 { return math.Exp2(-float64(max(0, age)) / float64(halfLife)) }

// similarity is the cosine of the vectors, or without them of the words.
func similarity(a, b item) float64 {
	if a.vector != nil && len(a.vector) == len(b.vector) {
		return max(0, float64(a.vector.Cosine(b.vector)))
	}
	return words.Similarity(words.SetOf(a.text), words.SetOf(b.text))
}

// entity normalises a name. The spaces around it make strings.Contains match only whole words.
func entity(name string) string { return " " + strings.Join(words.Split(name), " ") + " " }

// nearness gives a relation 1 if the query names one of its entities, and 1/(1 + n) if it is n relations away from one.
func nearness(items []item, query string) map[int64]float64 {
	near := map[int64]float64{}
	reached := map[string]bool{}
	for _, it := range items {
		for _, name := range it.entities() {
			reached[name] = strings.Contains(entity(query), name)
		}
	}
	for hops := range maxHops + 1 {
		var next []string
		for _, it := range items {
			for _, name := range it.entities() {
				if reached[name] && near[it.id] == 0 {
					near[it.id] = 1 / float64(1+hops)
					next = append(next, it.entities()...)
				}
			}
		}
		for _, name := range next {
			reached[name] = true
		}
	}
	return near
}

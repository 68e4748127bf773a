package eval

// Evidence is what stands beside a comparison by one metric. A figure that the two sides do not share is nil.
type Evidence struct {
	// Accuracy is of the problems that have a gold.
	Accuracy *MeanComparison `json:"accuracy,omitempty"`
	// Reward is of the total, and Rewards has each part before weighting.
	Reward  *MeanComparison            `json:"reward,omitempty"`
	Rewards map[string]*MeanComparison `json:"rewards,omitempty"`
	// Gaming has the signs that a change in the reward is not what it seems.
	Gaming []Sign `json:"gaming,omitempty"`
}

// LooksGamed is true if there is a sign, and the reward rose. Replies may also collapse with no gain at all.
func (e Evidence) LooksGamed() bool { return e.Gaming != nil && e.Reward.Rose() }

// Examine compares the [Pairs] of a and b by each figure that they have, and looks for signs of a gamed reward.
func Examine(metric Metric, a, b []Outcome) Evidence {
	pairs := Pairs(a, b)
	e := Evidence{
		Accuracy: Accuracy.compare(pairs),
		Reward:   Reward.compare(pairs),
		Rewards:  map[string]*MeanComparison{},
	}
	for _, name := range partNames(b) {
		if c := PartMetric(name).compare(pairs); c != nil {
			e.Rewards[name] = c
		}
	}
	for _, sign := range []*Sign{divergence(metric, pairs), collapse(metric, pairs), lengthAlone(metric, pairs, e)} {
		if sign != nil {
			e.Gaming = append(e.Gaming, *sign)
		}
	}
	return e
}

// compare is nil if no pair has a value on both sides.
func (m Metric) compare(pairs [][2]Outcome) *MeanComparison {
	kept, before, after := m.paired(pairs)
	if kept == nil {
		return nil
	}
	return new(ComparePaired(before, after))
}

// paired returns the pairs that have a value on both sides, and those values.
func (m Metric) paired(pairs [][2]Outcome) (kept [][2]Outcome, before, after []float64) {
	for _, pair := range pairs {
		a, knownA := m.Of(pair[0])
		b, knownB := m.Of(pair[1])
		if knownA && knownB {
			kept = append(kept, pair)
			before = append(before, a)
			after = append(after, b)
		}
	}
	return kept, before, after
}

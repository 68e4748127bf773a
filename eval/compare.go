package eval

import (
	"strconv"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/rltool/rltool/rollout"
)

// A Comparison is B minus A by one metric, on the N problems that both ran without failing.
type Comparison struct {
	N int `json:"n"`
	// Before is the metric's mean in A, and After that in B.
	Before     float64    `json:"before"`
	After      float64    `json:"after"`
	Difference float64    `json:"difference"`
	CI95       [2]float64 `json:"ci95"`
	// PValue is from the Test that [ComparePaired] has picked.
	PValue float64 `json:"p_value"`
	Test   Test    `json:"test"`
	// Fixed counts the problems on which B scored higher, and Broken those on which A did.
	Fixed  int `json:"fixed"`
	Broken int `json:"broken"`
	// Causes divides those problems by what the wrong episode lacked, if the metric is accuracy.
	Causes Causes `json:"causes"`
	// Needed is how many problems would show a difference of this size, or 0 if there is none.
	Needed int     `json:"needed"`
	A      Summary `json:"a"`
	B      Summary `json:"b"`
}

// Causes are the reasons why one episode was right and the other was not. Each pair has the first that fits.
type Causes struct {
	CutOffs Change `json:"cut_offs"`
	// ToolUse: the wrong episode made a bad call, ran out of turns, or used no tool where the right one did.
	ToolUse Change `json:"tool_use"`
	// Format: no answer could be read, or several were offered.
	Format  Change `json:"format"`
	Answers Change `json:"answers"`
}

// A Change counts problems.
type Change struct {
	Fixed  int `json:"fixed"`
	Broken int `json:"broken"`
}

func (c *Causes) of(wrong, right Outcome) *Change {
	switch {
	case wrong.Class == CutOff:
		return &c.CutOffs
	case wrong.Class == MalformedCall,
		wrong.Stop == rollout.StopToolCall,
		len(wrong.ToolCalls()) == 0 && len(right.ToolCalls()) > 0:
		return &c.ToolUse
	case wrong.Class == NoAnswer:
		return &c.Format
	}
	return &c.Answers
}

// Pairs matches each problem's first episode in a with that in b, by the question and what came before it,
// since two files may number the same problems differently. A pair with a failed episode is left out.
func Pairs(a, b []Outcome) (pairs [][2]Outcome) {
	waiting := map[string][]Outcome{}
	for _, o := range a {
		if o.Sample == 0 {
			key := promptKey(o)
			waiting[key] = append(waiting[key], o)
		}
	}
	for _, o := range b {
		if key := promptKey(o); o.Sample == 0 && len(waiting[key]) > 0 {
			if earlier := waiting[key][0]; earlier.Stop != rollout.StopFailed && o.Stop != rollout.StopFailed {
				pairs = append(pairs, [2]Outcome{earlier, o})
			}
			waiting[key] = waiting[key][1:]
		}
	}
	return pairs
}

// promptKey identifies a problem by the words of its prompt, without the system message, and by its seed.
func promptKey(o Outcome) string {
	var words []string
	for _, message := range o.Problem.Prompt("") {
		if message.Role != rollout.RoleSystem {
			words = append(words, strings.Fields(message.Content)...)
		}
	}
	if o.World != nil {
		words = append(words, strconv.FormatUint(o.World.Seed, 10))
	}
	return strings.Join(words, " ")
}

// Compare tests the difference in accuracy between the [Pairs] of a and b. It takes each verdict as it stands.
func Compare(a, b []Outcome) Comparison {
	pairs := Pairs(a, b)
	var before, after []float64
	for _, pair := range pairs {
		before = append(before, float64(count(pair[0].Correct)))
		after = append(after, float64(count(pair[1].Correct)))
	}
	return Accuracy.comparison(pairs, before, after)
}

// CompareBy tests the difference in a metric, on those [Pairs] of a and b that have a value on both sides.
func CompareBy(metric Metric, a, b []Outcome) Comparison {
	return metric.comparison(metric.paired(Pairs(a, b)))
}

// CompareValues is [CompareBy] for values that are not those of sampled episodes. It has no summaries or causes.
func CompareValues(before, after []float64) Comparison {
	means := ComparePaired(before, after)
	differences := pairedDifferences(before, after)
	c := Comparison{
		N:          means.N,
		Before:     means.Before,
		After:      means.After,
		Difference: floats.Sum(differences) / float64(max(1, means.N)),
		CI95:       means.CI95,
		PValue:     means.PValue,
		Test:       means.Test,
	}
	c.Fixed, c.Broken = countChanges(differences)
	if c.Test == McNemar {
		c.Needed = neededPairs(c.Fixed, c.Broken, c.N)
	} else {
		c.Needed = neededForMean(differences)
	}
	return c
}

func (m Metric) comparison(pairs [][2]Outcome, before, after []float64) Comparison {
	c := CompareValues(before, after)
	var pairedA, pairedB []Outcome
	for _, pair := range pairs {
		a, b := pair[0], pair[1]
		pairedA = append(pairedA, a)
		pairedB = append(pairedB, b)
		switch {
		case m != Accuracy:
		case b.Correct && !a.Correct:
			c.Causes.of(a, b).Fixed++
		case a.Correct && !b.Correct:
			c.Causes.of(b, a).Broken++
		}
	}
	c.A = Summarize(pairedA)
	c.B = Summarize(pairedB)
	return c
}

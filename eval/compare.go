package eval

import (
	"strings"

	"github.com/rltool/rltool/rollout"
)

// A Comparison is B minus A, on the N problems that both ran without failing.
type Comparison struct {
	N          int        `json:"n"`
	Difference float64    `json:"difference"`
	CI95       [2]float64 `json:"ci95"`
	// PValue is from McNemar's exact test.
	PValue float64 `json:"p_value"`
	// Fixed counts the problems that only B got right, and Broken those that only A did.
	Fixed  int `json:"fixed"`
	Broken int `json:"broken"`
	// Causes divides those problems by what the wrong episode lacked.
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

// promptKey identifies a problem by the words of its prompt, without the system message.
func promptKey(o Outcome) string {
	var words []string
	for _, message := range o.Problem.Prompt("") {
		if message.Role != rollout.RoleSystem {
			words = append(words, strings.Fields(message.Content)...)
		}
	}
	return strings.Join(words, " ")
}

// Compare tests the difference between the [Pairs] of a and b.
func Compare(a, b []Outcome) Comparison {
	var c Comparison
	var pairedA, pairedB []Outcome
	for _, pair := range Pairs(a, b) {
		before, after := pair[0], pair[1]
		pairedA = append(pairedA, before)
		pairedB = append(pairedB, after)
		if after.Correct && !before.Correct {
			c.Fixed++
			c.Causes.of(before, after).Fixed++
		} else if before.Correct && !after.Correct {
			c.Broken++
			c.Causes.of(after, before).Broken++
		}
	}
	c.N = len(pairedA)
	c.A = Summarize(pairedA)
	c.B = Summarize(pairedB)
	c.Difference = float64(c.Fixed-c.Broken) / float64(max(1, c.N))
	c.CI95 = pairedInterval(c.Fixed, c.Broken, c.N)
	c.PValue = mcNemar(c.Fixed, c.Broken)
	c.Needed = neededPairs(c.Fixed, c.Broken, c.N)
	return c
}

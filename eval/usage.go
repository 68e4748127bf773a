package eval

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rltool/rltool/rollout"
)

// Usage says which servers' models answered, by the names that they gave.
type Usage map[string]Use

// A Use is one model's calls, and their tokens as its server counted them.
type Use struct {
	Calls        int `json:"calls"`
	PromptTokens int `json:"prompt_tokens"`
	Tokens       int `json:"tokens"`
	// InPlaceOf names the model that it stood in for as a fallback, in some of those calls or all.
	InPlaceOf string `json:"in_place_of,omitempty"`
}

// With adds a turn, if that names its model. As with append, the result replaces u.
func (u Usage) With(turn rollout.Turn) Usage {
	if turn.Model == "" {
		return u
	}
	if u == nil {
		u = Usage{}
	}
	use := u[turn.Model]
	u[turn.Model] = Use{
		Calls:        use.Calls + 1,
		PromptTokens: use.PromptTokens + turn.PromptTokens,
		Tokens:       use.Tokens + turn.Tokens,
		InPlaceOf:    cmp.Or(use.InPlaceOf, turn.InPlaceOf),
	}
	return u
}

func (u Usage) String() string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(u)) {
		use := u[name]
		part := fmt.Sprintf("%s (%d calls, %d tokens in, %d out)", name, use.Calls, use.PromptTokens, use.Tokens)
		if use.InPlaceOf != "" {
			part += " in place of " + use.InPlaceOf
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, ", ")
}

package eval

import (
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
	u[turn.Model] = Use{use.Calls + 1, use.PromptTokens + turn.PromptTokens, use.Tokens + turn.Tokens}
	return u
}

func (u Usage) String() string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(u)) {
		parts = append(parts, fmt.Sprintf("%s (%d calls, %d tokens in, %d out)", name, u[name].Calls, u[name].PromptTokens, u[name].Tokens))
	}
	return strings.Join(parts, ", ")
}

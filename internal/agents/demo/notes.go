// Package demo makes demonstrations for supervised training: from calculator notes, from correct episodes, and by
// Toolformer's filter.
package demo

import (
	"context"
	"encoding/json"
	"fmt"
	"math/big"
	"regexp"
	"strings"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/base/number"
	"github.com/rltool/rltool/rollout"
)

// A call is a calculation that is made at a place in a text.
type call struct {
	start             int
	arguments, result string
}

var calculatorNote = regexp.MustCompile(`<<([^<>=\n]*)=([^<>\n]*)>>`)

// WithCalls turns a solution's <<2*3=6>> notes into calls of the calculator, and their results.
// It returns false if the calculator disagrees with a note.
func WithCalls(ctx context.Context, p dataset.Problem, calculator rollout.Tool) (dataset.Problem, bool) {
	if p.Work != nil {
		return p, true
	}
	var calls []call
	text := p.Solution
	for {
		found := calculatorNote.FindStringSubmatchIndex(text)
		if found == nil {
			break
		}
		expression := text[found[2]:found[3]]
		claimed := text[found[4]:found[5]]
		text = text[:found[0]] + text[found[1]:]
		_, isNumber := number.Parse(strings.TrimLeft(expression, "+ "), number.Point)
		if isNumber && !strings.Contains(expression, "/") {
			continue // <<6=6>> calculates nothing
		}
		arguments, _ := json.Marshal(map[string]string{"expression": expression}) // text always encodes
		result, err := calculator.Call(ctx, arguments)
		if err != nil || !roundsTo(result, claimed) {
			return p, false
		}
		calls = append(calls, call{start: found[0], arguments: string(arguments), result: result})
	}
	p.Work = interleave(text, calls, calculator.Spec().Name)
	return p, true
}

// roundsTo reports whether the result is the claimed number, to the decimals that the claim shows.
func roundsTo(result, claimed string) bool {
	exact, isNumber := number.Parse(strings.Split(result, " (")[0], number.Point)
	claim, isClaim := number.Parse(claimed, number.Point)
	if !isNumber || !isClaim {
		return false
	}
	_, decimals, _ := strings.Cut(claimed, ".")
	tolerance := new(big.Rat)
	if decimals != "" {
		tolerance.SetString(fmt.Sprintf("1e-%d", min(len(decimals), 9)))
	}
	difference := new(big.Rat).Sub(exact, claim)
	return difference.Abs(difference).Cmp(tolerance) <= 0
}

// interleave turns a reply into messages, with each call and its result in its place. Without calls it returns nil.
func interleave(text string, calls []call, tool string) (work []rollout.Message) {
	if calls == nil {
		return nil
	}
	from := 0
	for i, c := range calls {
		before := strings.TrimSpace(text[from:c.start])
		work = append(work, callAndResult(before, c, tool, fmt.Sprint("call_", i))...)
		from = c.start
	}
	return append(work, rollout.Message{Role: rollout.RoleAssistant, Content: strings.TrimSpace(text[from:])})
}

// callAndResult returns the assistant's message that makes a call, and the tool's reply to it.
func callAndResult(content string, c call, tool, id string) []rollout.Message {
	toolCall := rollout.ToolCall{ID: id, Name: tool, Arguments: c.arguments}
	return []rollout.Message{
		{Role: rollout.RoleAssistant, Content: content, ToolCalls: []rollout.ToolCall{toolCall}},
		{Role: rollout.RoleTool, Content: c.result, ToolCallID: id},
	}
}

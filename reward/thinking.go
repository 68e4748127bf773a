package reward

import (
	"slices"
	"strings"
	"unicode"
)

// The markers of thinking, in lower case. Where a family has no closer, the start of its reply serves as one.
var (
	thinkingOpeners = []string{
		"<think>", "<thinking>", "<thought>", "<reasoning>", "<scratchpad>", "<|begin_of_thought|>",
		"[think]",                                      // Mistral
		"◁think▷",                                      // Kimi
		"<seed:think>",                                 // Seed
		"<mm:think>",                                   // MiniMax
		"<longcat_think>",                              // LongCat
		"<|start_thinking|>",                           // Cohere
		"<|inner_prefix|>",                             // Apertus
		"<|channel>thought",                            // Gemma
		"<|channel|>analysis", "<|channel|>commentary", // harmony
		"<|content_thinking|>", // Inkling
		"to=self<|message|>",   // Muse
	}
	thinkingClosers = []string{
		"</think>", "</thinking>", "</thought>", "</reasoning>", "</scratchpad>", "<|end_of_thought|>",
		"[/think]", "◁/think▷", "</seed:think>", "</mm:think>", "</longcat_think>", "<|end_thinking|>",
		"<|inner_suffix|>", "<channel|>", "<|channel|>final", "<|content_text|>", "to=user<|message|>", "<|eom|>",
		"[begin final response]", // Apriel
		"assistantfinal",         // harmony, from a server that drops special tokens
	}
)

// afterThinking returns the last stretch of an output that is neither thinking nor blank.
// A closer alone ends thinking that the prompt opened, and an opener alone thinks to the end.
func afterThinking(output, lower string) span {
	type edge struct {
		span
		opens bool
	}
	var edges []edge
	for i, markers := range [...][]string{thinkingOpeners, thinkingClosers} {
		for _, marker := range markers {
			for end := range endsOf(lower, marker) {
				edges = append(edges, edge{span{end - len(marker), end}, i == 0})
			}
		}
	}
	slices.SortFunc(edges, func(a, b edge) int { return a.start - b.start })

	// Harmony without its special tokens begins "analysisWe need to".
	rest, thinking := strings.CutPrefix(output, "analysis")
	thinking = thinking && rest != "" && unicode.IsUpper(rune(rest[0]))
	var said span
	from, closed := 0, false
	keep := func(to int) {
		if !thinking && from < to && strings.TrimSpace(withoutTokens(output[from:to])) != "" {
			said = span{from, to}
		}
	}
	for _, e := range edges {
		if e.opens {
			keep(e.start)
		} else if !thinking && !closed {
			said = span{}
		}
		from, thinking, closed = e.end, e.opens, !e.opens
	}
	keep(len(output))
	return said
}

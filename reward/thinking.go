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
	thinkingMarkers = newFinder(slices.Concat(thinkingOpeners, thinkingClosers))
)

// afterThinking returns the last stretch of an output that is neither thinking nor blank.
// A closer alone ends thinking that the prompt opened, and an opener alone thinks to the end.
func afterThinking(output, lower string) span {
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
	for i, marker := range thinkingMarkers.in(lower) {
		opens := i < len(thinkingOpeners)
		if opens {
			keep(marker.start)
		} else if !thinking && !closed {
			said = span{}
		}
		from = marker.end
		thinking = opens
		closed = !opens
	}
	keep(len(output))
	return said
}

package session

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/rollout"
)

// An Interface is what a model has learned to expect of its environment. Whoever runs the model must supply it.
type Interface struct {
	System string
	// Tools are offered in the chat template's own way. They are nil if the system prompt describes them.
	Tools []rollout.ToolSpec
	// FirstMessage has "{question}" for the row's question, and "{...}" for other words that vary between problems.
	FirstMessage string
}

// Interface reads that of a run's environment from the stored episodes, so it starts nothing.
func (r *Run) Interface() Interface {
	systems, firstMessages := r.prompts()
	learned := Interface{System: cmp.Or(r.Options.System, r.DataSystem)}
	// What only one problem has shown may be its row's, which is private.
	if len(firstMessages) > 1 {
		learned.FirstMessage = commonForm(firstMessages)
		if len(slices.Compact(systems)) == 1 {
			learned.System = systems[0]
		}
	}
	var offered []struct{ Function rollout.ToolSpec }
	_ = json.Unmarshal([]byte(r.AgentTools), &offered) // it is empty if there are none
	for _, tool := range offered {
		if !strings.Contains(learned.System, tool.Function.Name+": "+tool.Function.Description+" Arguments:") {
			learned.Tools = append(learned.Tools, tool.Function)
		}
	}
	return learned
}

// prompts returns the system prompt and the first message of each held-out problem, and of each in one step.
func (r *Run) prompts() (systems, firstMessages []string) {
	steps := r.Dir.StepFiles()
	seen := map[string]bool{}
	for _, path := range append([]string{r.Dir.Episodes(run.Before)}, steps[max(0, len(steps)-1):]...) {
		records, _ := run.ReadLines[run.Record](path) // a run may be without its episodes
		for _, record := range records {
			turns := record.Path(len(record.Turns) - 1)
			if record.World == nil || turns == nil || seen[record.Problem.ID] {
				continue
			}
			prompt := record.Turns[turns[0]].Input
			if len(prompt) == 0 {
				continue
			}
			seen[record.Problem.ID] = true
			system, first := "", prompt[len(prompt)-1].Content
			if prompt[0].Role == rollout.RoleSystem {
				system = prompt[0].Content
			}
			if question := record.Problem.Question; question != "" {
				first = strings.Replace(first, question, "{question}", 1)
			}
			systems = append(systems, system)
			firstMessages = append(firstMessages, first)
		}
	}
	return systems, firstMessages
}

var (
	wordPattern = regexp.MustCompile(`[\pL\pN_]+`)
	severalGaps = regexp.MustCompile(`\{\.\.\.\}([ .,:'-]*\{\.\.\.\})+`)
)

// commonForm returns the first text, with a gap for each stretch of words that some other text lacks.
func commonForm(texts []string) string {
	textsWith := map[string]int{}
	for _, text := range texts {
		words := wordPattern.FindAllString(text, -1)
		slices.Sort(words)
		for _, word := range slices.Compact(words) {
			textsWith[word]++
		}
	}
	form := wordPattern.ReplaceAllStringFunc(texts[0], func(word string) string {
		if textsWith[word] < len(texts) {
			return "{...}"
		}
		return word
	})
	return severalGaps.ReplaceAllString(form, "{...}")
}

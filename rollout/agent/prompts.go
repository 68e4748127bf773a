package agent

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rltool/rltool/rollout"
)

// prompts are a pattern's templates by name, with {placeholders} to fill.
type prompts map[string]string

// with returns a copy in which the overrides replace the templates of the same name.
func (p prompts) with(overrides map[string]string) prompts {
	merged := prompts{}
	maps.Copy(merged, p)
	maps.Copy(merged, overrides)
	return merged
}

// fill fills in the named template. The pairs are placeholder, value, placeholder, value, and so on.
// Braces within a value stay as they are.
func (p prompts) fill(name string, pairs ...string) string {
	pairs = slices.Clone(pairs)
	for i := 0; i < len(pairs); i += 2 {
		pairs[i] = "{" + pairs[i] + "}"
	}
	return strings.NewReplacer(pairs...).Replace(p[name])
}

func user(text string) rollout.Message { return rollout.Message{Role: rollout.RoleUser, Content: text} }

func assistant(text string) rollout.Message {
	return rollout.Message{Role: rollout.RoleAssistant, Content: text}
}

func question(prompt []rollout.Message) string { return prompt[len(prompt)-1].Content }

// withQuestion returns a copy of the prompt whose last message is the given text.
func withQuestion(prompt []rollout.Message, text string) []rollout.Message {
	return append(slices.Clone(prompt[:len(prompt)-1]), user(text))
}

// withSystem adds to the system prompt.
func withSystem(prompt []rollout.Message, text string) []rollout.Message {
	if prompt[0].Role == rollout.RoleSystem {
		text = prompt[0].Content + "\n\n" + text
		prompt = prompt[1:]
	}
	return append([]rollout.Message{{Role: rollout.RoleSystem, Content: text}}, prompt...)
}

// finished reports whether a reply is an answer: it is not cut off, and calls no tool.
func finished(reply rollout.Reply) bool { return !reply.CutOff && len(reply.ToolCalls) == 0 }

// firstJSON decodes the first object or list in a text that fits, whatever stands around it.
func firstJSON[T any](text string, fits func(T) bool) (value T, found bool) {
	for at, c := range text {
		if c != '{' && c != '[' {
			continue
		}
		var candidate T
		err := json.NewDecoder(strings.NewReader(text[at:])).Decode(&candidate)
		if err == nil && fits(candidate) {
			return candidate, true
		}
	}
	return value, false
}

const topScore = 10

var scoreForms = []*regexp.Regexp{
	regexp.MustCompile(`(?i)\bscore\W{0,6}(?:of |is )?(\d+(?:\.\d+)?)`),
	regexp.MustCompile(`(?i)(\d+(?:\.\d+)?)\s*(?:/|out of)\s*10\b`),
	regexp.MustCompile(`^\W*(\d+(?:\.\d+)?)\W*$`),
}

// parseScore reads the last score out of 10.
func parseScore(reply rollout.Reply) (score float64, found bool) {
	for _, form := range scoreForms {
		matches := form.FindAllStringSubmatch(rollout.AfterThinking(reply.Content), -1)
		if matches != nil && finished(reply) {
			last := matches[len(matches)-1]
			score, _ = strconv.ParseFloat(last[1], 64) // the group matches only numbers
			return score, score <= topScore
		}
	}
	return 0, false
}

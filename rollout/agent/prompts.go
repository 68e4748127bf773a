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

// prompts are a pattern's texts by name, with {places} to fill.
type prompts map[string]string

func (p prompts) with(own map[string]string) prompts {
	both := prompts{}
	maps.Copy(both, p)
	maps.Copy(both, own)
	return both
}

// fill takes places and values in turn. A value's own braces stay as they are.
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

// asking returns the prompt with another question.
func asking(prompt []rollout.Message, text string) []rollout.Message {
	return append(slices.Clone(prompt[:len(prompt)-1]), user(text))
}

// withSystem adds to the system prompt.
func withSystem(prompt []rollout.Message, text string) []rollout.Message {
	if prompt[0].Role == rollout.RoleSystem {
		text, prompt = prompt[0].Content+"\n\n"+text, prompt[1:]
	}
	return append([]rollout.Message{{Role: rollout.RoleSystem, Content: text}}, prompt...)
}

// finished reports whether a reply is an answer.
func finished(reply rollout.Reply) bool { return !reply.CutOff && len(reply.ToolCalls) == 0 }

// afterThinking leaves out what a reasoning model only considered.
func afterThinking(text string) string {
	if end := strings.LastIndex(text, "</think>"); end >= 0 {
		return text[end+len("</think>"):]
	}
	return text
}

// firstJSON decodes the first object or list in a text that fits, whatever stands around it.
func firstJSON[T any](text string, fits func(T) bool) (value T, found bool) {
	for at, c := range text {
		var tried T
		if (c == '{' || c == '[') && json.NewDecoder(strings.NewReader(text[at:])).Decode(&tried) == nil && fits(tried) {
			return tried, true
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

// scoreIn reads the last score out of 10.
func scoreIn(reply rollout.Reply) (score float64, found bool) {
	for _, form := range scoreForms {
		if all := form.FindAllStringSubmatch(afterThinking(reply.Content), -1); all != nil && finished(reply) {
			score, _ = strconv.ParseFloat(all[len(all)-1][1], 64) // the pattern is a number's
			return score, score <= topScore
		}
	}
	return 0, false
}

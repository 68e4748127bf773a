package rollout

import (
	"reflect"
	"slices"
)

// Continued returns the history with which a chat goes on after this episode of a prompt.
// It keeps the episode's calls if that is the prompt's own conversation, and else only its answer.
func (e Episode) Continued(prompt []Message) []Message {
	all := e.Messages(len(e.Turns) - 1)
	extendsPrompt := len(all) > len(prompt) && reflect.DeepEqual(all[:len(prompt)], prompt)
	if extendsPrompt && all[len(all)-1].Content == e.Output {
		return all
	}
	if slices.ContainsFunc(e.Rulings, refusesInput) {
		return prompt[:len(prompt)-1] // or every later question would be refused with it
	}
	return append(prompt, Message{Role: RoleAssistant, Content: e.Output})
}

func refusesInput(r Ruling) bool {
	return r.On == "input" && r.Verdict != "allow" && r.Verdict != "modify" && !r.Approved
}

package agent

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/rollout"
)

var teamPrompts = prompts{
	"member": "You are the {role}, in a team of: {roles}. " +
		"When the task is solved, give the final answer and then write {stop}.",
	"instructor": "You are the {role}. Guide the {other} through the task, with one short instruction at a time. " +
		"Do none of it yourself. When it is solved, write only {stop}.",
	"assistant": "You are the {role}. Carry out each instruction of the {other}, and state the result.",
	"user": "You are the {role}, a person who is talking to an assistant. Write only your next message, and never " +
		"do the assistant's work. When you have what you came for, or it cannot be had, write only {stop}.",
	"message": "{role}: {text}",
}

// A team's roles speak in turn. In a pair, one instructs and the other answers (Li et al., 2023).
type team struct {
	roles  []string
	agents []rollout.Agent
	// isUser says which roles a simulated user plays.
	isUser  []bool
	pair    bool
	rounds  int
	stop    string
	prompts prompts
}

func newTeam(b builder, s Spec) (rollout.Agent, error) {
	a := team{
		roles:   s.Roles,
		pair:    s.Pair,
		rounds:  max(1, valueOr(s.Rounds, 3)),
		stop:    cmp.Or(s.Stop, "DONE"),
		prompts: s.Prompts,
	}
	names := s.Roles // of the agent that plays each role
	switch {
	case s.Roles == nil && s.Pair:
		a.roles = []string{"instructor", "assistant"}
		names = []string{"direct", ""}
	case s.Roles == nil:
		a.roles = []string{"solver", "checker"}
		names = []string{"", ""}
	}
	if len(names) < 2 || (s.Pair && len(names) > 2) {
		return nil, usage.Errorf("a team needs two or more roles, and a pair just two")
	}
	for _, name := range names {
		a.isUser = append(a.isUser, b.Specs[name].Model == rollout.UserModel)
	}
	var err error
	a.agents, err = b.agents(names...)
	return a, err
}

// Solve answers with the last thing said. In a pair, only the assistant's words count as an answer,
// and a simulated user's never do.
func (a team) Solve(ctx context.Context, model rollout.Model, prompt []rollout.Message) (rollout.Reply, error) {
	views := make([][]rollout.Message, len(a.roles)) // the conversation as each role sees it
	for i := range views {
		seen := prompt
		if a.isUser[i] && prompt[0].Role == rollout.RoleSystem { // which is the policy's
			seen = prompt[1:]
		}
		views[i] = withSystem(seen, a.systemPrompt(i))
	}
	answer := rollout.Reply{Message: assistant("")}
	for turn := range a.rounds * len(a.roles) {
		i := turn % len(a.roles)
		reply, err := a.agents[i].Solve(ctx, model, views[i])
		if err != nil || !finished(reply) {
			return reply, err
		}
		said, _, stops := strings.Cut(rollout.AfterThinking(reply.Content), a.stop)
		said = strings.TrimRight(strings.TrimSpace(said), "*<\n ")
		isInstructor := a.pair && i == 0
		if said != "" && !isInstructor && !a.isUser[i] {
			answer.Content = said
		}
		if stops && answer.Content != "" {
			break
		}
		for other := range views {
			if other == i {
				views[i] = append(views[i], reply.Message)
			} else {
				views[other] = appendUserText(views[other], a.prompts.fill("message", "role", a.roles[i], "text", said))
			}
		}
	}
	return answer, nil
}

func (a team) systemPrompt(i int) string {
	name := "member"
	switch {
	case a.isUser[i]:
		name = "user"
	case a.pair && i == 0:
		name = "instructor"
	case a.pair:
		name = "assistant"
	}
	other := a.roles[(i+1)%len(a.roles)]
	roles := strings.Join(a.roles, ", ")
	return a.prompts.fill(name, "role", a.roles[i], "roles", roles, "other", other, "stop", a.stop)
}

// appendUserText joins the text to a final user message, since many chat templates demand that roles alternate.
func appendUserText(view []rollout.Message, text string) []rollout.Message {
	if view[len(view)-1].Role == rollout.RoleUser {
		return withQuestion(view, question(view)+"\n\n"+text)
	}
	return append(slices.Clone(view), user(text))
}

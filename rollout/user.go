package rollout

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rltool/rltool/dataset/problem"
)

// UserModel is the name under which agents and programs ask for the simulated user's model.
const UserModel = "user"

// A SimulatedUser is a model that plays the person whom the policy talks to.
// As a [Request.Outside], its turns go to [Episode.UserTurns].
type SimulatedUser struct {
	Policy
	// Column, if set, names the column of the row whose text is added to the user's system prompt.
	Column string
}

// A UserTurn is one call to a [SimulatedUser]. It has no ids, and its Input is what followed the user's last reply.
type UserTurn struct {
	// After counts the episode's own turns that came before it.
	After int `json:"after"`
	Turn
}

// Chat asks the user for its next message in the episode that ctx belongs to.
func (u SimulatedUser) Chat(ctx context.Context, request Request) (Reply, error) {
	r, inEpisode := ctx.Value(recorderKey{}).(*recorder)
	if !inEpisode {
		return Reply{}, errors.New("a simulated user speaks only within an episode")
	}
	return r.chatAsUser(ctx, u, request)
}

// Instructions returns the text of a problem's column for the user, or "" if the user has no column.
func (u SimulatedUser) Instructions(p problem.Problem) (string, error) {
	text, _ := p.Columns.Get(u.Column).(string)
	switch {
	case u.Column == "":
		return "", nil
	case slices.Contains(p.GoldColumns, u.Column):
		return "", fmt.Errorf("the column %q holds the answer, which a simulated user could tell the model; "+
			"give --user another column", u.Column)
	case text != "" && strings.TrimSpace(text) == strings.TrimSpace(p.Question):
		return "", fmt.Errorf("the column %q is also the question, so the model would read the simulated user's "+
			"instructions; give each row the user's first message in a column \"question\"", u.Column)
	case strings.TrimSpace(text) == "":
		return "", fmt.Errorf("the problem %s has no text in a column %q; "+
			"--user names the column with the simulated user's instructions", p.ID, u.Column)
	}
	return text, nil
}

func (r *recorder) chatAsUser(ctx context.Context, user SimulatedUser, request Request) (Reply, error) {
	instructions, err := user.Instructions(r.problem)
	request.Messages = withInstructions(request.Messages, instructions)
	var turn Turn
	if err == nil {
		turn, err = user.Sample(ctx, r.userCall(request))
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil {
		if !errors.Is(err, ErrContextFull) && ctx.Err() == nil {
			r.failure = fmt.Errorf("the simulated user: %w", err)
		}
		return Reply{}, err
	}
	r.episode.UserTurns = append(r.episode.UserTurns, UserTurn{
		After: len(r.episode.Turns),
		Turn: Turn{
			Parent:       -1,
			Input:        slices.Clone(sinceLastReply(request.Messages)),
			Reply:        turn.Reply,
			Model:        turn.Model,
			InPlaceOf:    turn.InPlaceOf,
			PromptTokens: turn.PromptTokens,
			Tokens:       turn.Tokens,
			Outside:      true,
		},
	})
	// A user who talks past the token limit is no fault of the policy's, so what it has said by then stands.
	return Reply{Message: turn.Reply.Message}, nil
}

// userCall samples as the run does, but without thinking, which the policy would otherwise read.
func (r *recorder) userCall(request Request) Call {
	r.mu.Lock()
	defer r.mu.Unlock()
	call := Call{Request: request, Sampling: r.sampling, Seed: int64(r.seeds.Int32()), Problem: r.problem.ID}
	call.Think = false
	if request.Limit > 0 {
		call.MaxTokens = min(call.MaxTokens, request.Limit)
	}
	return call
}

func withInstructions(messages []Message, instructions string) []Message {
	if instructions == "" {
		return messages
	}
	if len(messages) > 0 && messages[0].Role == RoleSystem {
		instructions = messages[0].Content + "\n\n" + instructions
		messages = messages[1:]
	}
	return append([]Message{{Role: RoleSystem, Content: instructions}}, messages...)
}

func sinceLastReply(messages []Message) []Message {
	for i, message := range slices.Backward(messages) {
		if message.Role == RoleAssistant {
			return messages[i+1:]
		}
	}
	return messages
}

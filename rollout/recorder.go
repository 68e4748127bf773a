package rollout

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/rltool/rltool/dataset/problem"
)

// A Policy is a model on a server. It must be safe for concurrent use.
type Policy interface {
	// Sample returns the next turn. The caller fills in its Parent and Input.
	Sample(ctx context.Context, call Call) (Turn, error)
}

// ErrContextFull is a Policy's error for a conversation that has outgrown the model.
// The episode counts as cut off, or as refused if the policy has written nothing in it.
var ErrContextFull = errors.New("the conversation is longer than the model's context")

// ErrRefused is a Policy's error for a request that a working server will not answer, as when a content filter
// stops it. The episode fails, and is marked as [Episode.Refused].
var ErrRefused = errors.New("refused")

// Sampling says how each turn is drawn. Temperature 0 is greedy.
type Sampling struct {
	Temperature float64
	// TopP, between 0 and 1, draws only from the likeliest tokens that add up to it. Zero means all.
	TopP      float64
	MaxTokens int
	Think     bool
}

// A Call is a request, with what is needed to answer it token for token.
type Call struct {
	Request
	Sampling
	Seed int64
	// Problem is the problem's ID, by which a policy on several servers keeps a group on one.
	Problem string
	// History is the turns that the request continues. They cover its first Known messages.
	History []Turn
	Known   int
}

// A recorder is the Model of one episode.
type recorder struct {
	policy    Policy
	sampling  Sampling
	problem   problem.Problem
	worldSeed uint64

	mu      sync.Mutex
	seeds   *rand.Rand
	episode Episode
	asked   []Request // what each turn was offered, and by which model
	// failure is the last error of any model, other than a full context.
	failure error
	// contextFull is the policy's last [ErrContextFull].
	contextFull error
	// prefilled is true once a call has had the problem's prefill.
	prefilled bool
	// acting counts the turns up to the latest that was to act in a world, and answered is whether that has.
	acting   int
	answered bool
}

func (r *recorder) Chat(ctx context.Context, request Request) (Reply, error) {
	if user, isUser := request.Outside.(SimulatedUser); isUser {
		return r.chatAsUser(ctx, user, request)
	}
	call, parent := r.begin(request)
	turn, err := cmp.Or(request.Outside, r.policy).Sample(ctx, call)

	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil {
		// Kept, since an agent that swallows an error must not turn it into a wrong answer.
		switch full := errors.Is(err, ErrContextFull); {
		case full && request.Outside == nil:
			r.contextFull = err
		case !full && ctx.Err() == nil:
			r.failure = err
		}
		return Reply{}, err
	}
	turn.Parent = parent
	turn.Input = slices.Clone(request.Messages[call.Known:])
	if request.Outside != nil {
		turn.Outside = true
		turn.Trained = false
	}
	r.episode.Turns = append(r.episode.Turns, turn)
	r.asked = append(r.asked, Request{Tools: request.Tools, Outside: request.Outside})
	if WorldOf(ctx) != nil {
		r.acting = len(r.episode.Turns)
		r.answered = false
	}
	return turn.Reply, nil
}

// changeActingTurn changes the latest turn that was to act in a world, if there is one.
func (r *recorder) changeActingTurn(change func(*Turn)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.acting > 0 {
		change(&r.episode.Turns[r.acting-1])
	}
}

func (r *recorder) markAnswered() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.answered = true
}

// awaitsAnswer reports whether the latest turn that was to act in a world has not reached it.
func (r *recorder) awaitsAnswer() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.acting > 0 && !r.answered
}

// begin turns a request into a call, and returns the index of the turn that it continues, or -1.
func (r *recorder) begin(request Request) (call Call, parent int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	call = Call{Request: request, Sampling: r.sampling, Seed: int64(r.seeds.Int32()), Problem: r.problem.ID}
	if r.asksQuestion(request) {
		call.Prefill = r.problem.Prefill
		r.prefilled = true
	}
	if request.Varied {
		call.Temperature = cmp.Or(call.Temperature, 1)
	}
	if request.Limit > 0 {
		call.MaxTokens = min(call.MaxTokens, request.Limit)
	}
	parent, call.Known = r.findParent(request)
	for _, i := range r.episode.Path(parent) {
		call.History = append(call.History, r.episode.Turns[i])
	}
	return call, parent
}

// findParent finds the deepest turn whose conversation opens the request, so that its sampled ids are reused.
// It returns that turn's index, or -1, and the number of messages that it covers. It needs the lock to be held.
func (r *recorder) findParent(request Request) (parent, known int) {
	parent = -1
	covers := make([]int, len(r.episode.Turns)) // how many messages each turn accounts for, or 0 if it does not match
	for i, turn := range r.episode.Turns {
		from := 0
		if turn.Parent >= 0 {
			from = covers[turn.Parent]
			if from == 0 {
				continue
			}
		}
		reply := from + len(turn.Input)
		if reply+1 >= len(request.Messages) {
			continue // the request must go on after the turn's reply
		}
		asked := r.asked[i]
		if asked.Outside != request.Outside || !slices.EqualFunc(asked.Tools, request.Tools, sameTool) {
			continue
		}
		sameInput := slices.EqualFunc(turn.Input, request.Messages[from:reply], sameMessage)
		if !sameInput || !sameMessage(turn.Reply.Message, request.Messages[reply]) {
			continue
		}
		covers[i] = reply + 1
		if covers[i] >= known {
			parent = i
			known = covers[i]
		}
	}
	return parent, known
}

// asksQuestion reports whether a request is the one that the problem's prefill begins to answer.
func (r *recorder) asksQuestion(request Request) bool {
	if r.problem.Prefill == "" || len(request.Messages) == 0 {
		return false
	}
	last := request.Messages[len(request.Messages)-1]
	question := cmp.Or(request.Reworded, last.Content)
	return last.Role == RoleUser && strings.TrimSpace(question) == strings.TrimSpace(r.problem.Question)
}

var errPrefillUnused = errors.New("the data begins the reply, but the agent put the question in other words, " +
	"so the model could not go on from there; " +
	"use --agent direct, tool or cot, or data without a prefill")

// sameMessage allows for a framework that trims text, or writes a call's JSON again.
func sameMessage(a, b Message) bool {
	return a.Role == b.Role &&
		strings.TrimSpace(a.Content) == strings.TrimSpace(b.Content) &&
		slices.EqualFunc(a.ToolCalls, b.ToolCalls, sameToolCall)
}

func sameToolCall(a, b ToolCall) bool {
	return a.Name == b.Name && (a.Arguments == b.Arguments || sameJSON(a.Arguments, b.Arguments))
}

func sameJSON(a, b string) bool {
	var x, y any
	return json.Unmarshal([]byte(a), &x) == nil && json.Unmarshal([]byte(b), &y) == nil && reflect.DeepEqual(x, y)
}

func sameTool(a, b ToolSpec) bool {
	return a.Name == b.Name && a.Description == b.Description && slices.Equal(a.Parameters, b.Parameters)
}

// end closes the episode with what the agent returned.
func (r *recorder) end(reply Reply, err error) Episode {
	r.mu.Lock()
	defer r.mu.Unlock()
	err = r.cause(err)
	episode := r.episode
	switch {
	case errors.Is(err, ErrRefused):
		episode.Stop = StopFailed
		episode.Error = err.Error()
		episode.Refused = true
	case errors.Is(err, ErrContextFull), err == nil && reply.CutOff:
		episode.Stop = StopCutOff
	case errors.Is(err, ErrOutOfTurns):
		episode.Stop = StopToolCall
	case err != nil:
		episode.Stop = StopFailed
		episode.Error = err.Error()
	case len(reply.ToolCalls) > 0:
		episode.Stop = StopToolCall
	default:
		episode.Stop = StopAnswer
		episode.Output = reply.Content
	}
	return episode
}

// cause returns what ended the episode, whatever the agent made of it. It needs the lock to be held.
func (r *recorder) cause(agentErr error) error {
	full := errors.Is(agentErr, ErrContextFull)
	blamesModel := agentErr == nil || full || errors.Is(agentErr, ErrOutOfTurns)
	if (r.failure != nil && blamesModel) || errors.Is(r.failure, ErrRefused) {
		return r.failure
	}
	// An agent may recover from a full context with a shorter prompt. If none ever fitted, the policy had no say.
	wrote := slices.ContainsFunc(r.episode.Turns, func(turn Turn) bool { return !turn.Outside })
	if !wrote && r.failure == nil && (full || r.contextFull != nil) {
		return fmt.Errorf("%w before the model wrote anything: %w", ErrRefused, cmp.Or(r.contextFull, agentErr))
	}
	if agentErr == nil && wrote && r.problem.Prefill != "" && !r.prefilled {
		return errPrefillUnused
	}
	return agentErr
}

package rollout

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
)

// A Policy is a model on a server. It must be safe for concurrent use.
type Policy interface {
	// Sample returns the next turn. The caller fills in its Parent and Input.
	Sample(ctx context.Context, call Call) (Turn, error)
}

// ErrContextFull is a Policy's error for a conversation that has outgrown the model.
// The episode counts as cut off.
var ErrContextFull = errors.New("the conversation is longer than the model's context")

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
	policy   Policy
	sampling Sampling
	problem  string

	mu      sync.Mutex
	seeds   *rand.Rand
	episode Episode
	tools   [][]ToolSpec // what each turn was offered
	failure error
}

func (r *recorder) Chat(ctx context.Context, request Request) (Reply, error) {
	call, parent := r.begin(request)
	turn, err := r.policy.Sample(ctx, call)

	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil {
		r.failure = err // kept, since an agent that swallows an outage must not turn it into a wrong answer
		return Reply{}, err
	}
	turn.Parent, turn.Input = parent, slices.Clone(request.Messages[call.Known:])
	r.episode.Turns, r.tools = append(r.episode.Turns, turn), append(r.tools, request.Tools)
	return turn.Reply, nil
}

// begin finds the deepest turn whose conversation opens the request, so that its sampled ids are reused.
func (r *recorder) begin(request Request) (call Call, parent int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	call, parent = Call{Request: request, Sampling: r.sampling, Seed: int64(r.seeds.Int32()), Problem: r.problem}, -1
	covers := make([]int, len(r.episode.Turns)) // the messages that each turn accounts for, or 0
	for i, turn := range r.episode.Turns {
		from := 0
		if turn.Parent >= 0 {
			if from = covers[turn.Parent]; from == 0 {
				continue
			}
		}
		reply := from + len(turn.Input)
		if reply+1 < len(request.Messages) && slices.EqualFunc(r.tools[i], request.Tools, sameTool) &&
			slices.EqualFunc(turn.Input, request.Messages[from:reply], sameMessage) &&
			sameMessage(turn.Reply.Message, request.Messages[reply]) {
			if covers[i] = reply + 1; covers[i] >= call.Known {
				call.Known, parent = covers[i], i
			}
		}
	}
	for _, i := range r.episode.Path(parent) {
		call.History = append(call.History, r.episode.Turns[i])
	}
	return call, parent
}

func sameMessage(a, b Message) bool {
	return a.Role == b.Role && a.Content == b.Content && slices.EqualFunc(a.ToolCalls, b.ToolCalls, func(a, b ToolCall) bool {
		return a.Name == b.Name && a.Arguments == b.Arguments
	})
}

func sameTool(a, b ToolSpec) bool {
	return a.Name == b.Name && a.Description == b.Description && slices.Equal(a.Parameters, b.Parameters)
}

// end closes the episode with what the agent returned.
func (r *recorder) end(reply Reply, err error) Episode {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err == nil {
		err = r.failure
	}
	episode := r.episode
	switch {
	case errors.Is(err, ErrContextFull), err == nil && reply.CutOff:
		episode.Stop = StopCutOff
	case err != nil:
		episode.Stop, episode.Error = StopFailed, err.Error()
	case len(reply.ToolCalls) > 0:
		episode.Stop = StopToolCall
	default:
		episode.Stop, episode.Output = StopAnswer, reply.Content
	}
	return episode
}

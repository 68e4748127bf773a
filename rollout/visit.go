package rollout

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/fnv"
	"math"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/rltool/rltool/dataset/problem"
)

// WorldSeed returns the seed of a problem's world: its column "seed", or else one that follows from its ID and its
// question. It does not depend on a run, so every score of the problem meets the same world.
func WorldSeed(p problem.Problem) uint64 {
	column := fmt.Sprint(p.Columns.Get("seed"))
	if seed, err := strconv.ParseUint(column, 10, 64); err == nil {
		return seed
	}
	hash := fnv.New32a()
	fmt.Fprintln(hash, p.ID, p.Question, column)
	return uint64(hash.Sum32() >> 1) // many libraries take no more than 31 bits
}

type worldKey struct{}

// WorldOf returns the world that an agent is to act in, or nil. It adds what each action earns to the agent's latest
// turn. Its tools are all [ActingTool]s, and each bounds its own time. The agent does not close it.
func WorldOf(ctx context.Context) World {
	world, _ := ctx.Value(worldKey{}).(World)
	return world
}

// WithWorld replaces the world that [WorldOf] returns. Nil is for an inner agent that only advises, and must not act.
func WithWorld(ctx context.Context, world World) context.Context {
	return context.WithValue(ctx, worldKey{}, world)
}

// Observe records what followed the latest turn of an agent that acts in a world. Elsewhere it does nothing.
func Observe(ctx context.Context, observation Message) {
	if r, recorded := ctx.Value(recorderKey{}).(*recorder); recorded && WorldOf(ctx) != nil {
		r.changeActingTurn(func(turn *Turn) { turn.Observation = append(turn.Observation, observation) })
	}
}

var errOver = errors.New("the episode is over")

// A recordedWorld is the World that an agent is handed. It keeps the rules that hold for every world.
type recordedWorld struct {
	World
	recorder    *recorder
	toolTimeout time.Duration

	// mu lets one action run at a time.
	mu    sync.Mutex
	visit Visit
	// failure is the world's own, which fails the episode whatever the agent makes of it.
	failure error
}

// OpeningOf returns the last message of a world's prompt. It fails if that gives the model nothing to answer.
func OpeningOf(world World) (string, error) {
	messages := world.Prompt()
	last := len(messages) - 1
	if last < 0 || messages[last].Role != RoleUser || messages[last].Content == "" {
		return "", errors.New("the environment gives the model nothing to answer; " +
			"have its reset return the task, or give each row a question")
	}
	return messages[last].Content, nil
}

// prompt returns the world's, with the runner's system prompt in place of any that it has.
func (w *recordedWorld) prompt(system string) (_ []Message, err error) {
	if w.visit.Opening, err = OpeningOf(w); err != nil {
		return nil, err
	}
	messages := w.Prompt()
	return problem.Problem{Context: messages[:len(messages)-1], Question: w.visit.Opening}.Prompt(system), nil
}

func (w *recordedWorld) Tools() []Tool {
	tools := slices.Clone(w.World.Tools())
	for i, tool := range tools {
		tools[i] = recordedTool{Tool: tool, world: w}
	}
	return tools
}

func (w *recordedWorld) Step(ctx context.Context, reply Message) (Outcome, error) {
	const judges = true
	return w.act(ctx, judges, func(ctx context.Context) (Outcome, error) { return w.World.Step(ctx, reply) })
}

// Close leaves the world to the runner.
func (*recordedWorld) Close() error { return nil }

// act carries out an action, and records what it earned. judges says that its error leaves the episode unjudged,
// unless the model goes on to an action that works.
func (w *recordedWorld) act(
	ctx context.Context, judges bool, action func(context.Context) (Outcome, error),
) (Outcome, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.isOver() {
		return Outcome{Done: true}, cmp.Or(w.failure, errOver)
	}
	outcome, err := attempt(WithWorld(ctx, nil), action)
	w.recorder.markAnswered()
	switch {
	case err == nil:
		w.visit.Unjudged = ""
		w.visit.Done = outcome.Done
		w.recorder.changeActingTurn(func(turn *Turn) { turn.Reward += outcome.Reward })
		return outcome, nil
	case errors.Is(err, ErrUnavailable):
		w.failure = err
	case errors.Is(err, ErrStuck):
		w.visit.Stuck = true
		w.visit.Unjudged = err.Error()
	case judges:
		w.visit.Unjudged = err.Error()
	}
	return Outcome{Done: w.isOver()}, err
}

func (w *recordedWorld) isOver() bool { return w.visit.Done || w.visit.Stuck || w.failure != nil }

// attempt makes an error of a panic, or of a reward that is no number. The model's action may cause either.
func attempt(ctx context.Context, action func(context.Context) (Outcome, error)) (outcome Outcome, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	outcome, err = action(ctx)
	if err == nil && (math.IsNaN(outcome.Reward) || math.IsInf(outcome.Reward, 0)) {
		err = fmt.Errorf("the reward is %v, and must be a finite number", outcome.Reward)
	}
	return outcome, err
}

// answerLast gives the world the answer of an agent that has not done so itself, as one that knows of no world.
func (w *recordedWorld) answerLast(ctx context.Context, reply Reply) error {
	if reply.CutOff || len(reply.ToolCalls) > 0 || !w.recorder.awaitsAnswer() {
		return nil
	}
	outcome, err := w.Step(ctx, reply.Message)
	if errors.Is(err, errOver) {
		return nil
	} else if err != nil {
		outcome.Observation = "Error: " + err.Error()
	}
	if outcome.Observation != "" {
		Observe(ctx, Message{Role: RoleUser, Content: outcome.Observation})
	}
	if !outcome.Done {
		return ErrOutOfTurns
	}
	return nil
}

// score adds the score of the end state to the last turn that acted.
func (w *recordedWorld) score(ctx context.Context) {
	w.mu.Lock()
	defer w.mu.Unlock()
	scored, hasScore := w.World.(ScoredWorld)
	if !hasScore || w.visit.Stuck || w.failure != nil {
		return
	}
	outcome, err := attempt(WithWorld(ctx, nil), func(ctx context.Context) (Outcome, error) {
		score, err := scored.Score(ctx)
		return Outcome{Reward: score}, err
	})
	switch {
	case err == nil:
		w.recorder.changeActingTurn(func(turn *Turn) { turn.Reward += outcome.Reward })
	case errors.Is(err, ErrUnavailable):
		w.failure = err
	default:
		w.visit.Stuck = errors.Is(err, ErrStuck)
		w.visit.Unjudged = err.Error()
	}
}

// A recordedTool is a tool of a recordedWorld.
type recordedTool struct {
	Tool
	world *recordedWorld
}

func (t recordedTool) Call(ctx context.Context, arguments json.RawMessage) (string, error) {
	outcome, err := t.Act(ctx, arguments)
	return outcome.Observation, err
}

// Act gives up on the tool at its deadline. It may still be at work then, so the world is stuck, and is asked no more.
func (t recordedTool) Act(ctx context.Context, arguments json.RawMessage) (Outcome, error) {
	const judges = false
	return t.world.act(ctx, judges, func(ctx context.Context) (Outcome, error) {
		limit := cmp.Or(t.world.toolTimeout, time.Minute)
		ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("%w within %v", ErrStuck, limit))
		defer cancel()
		var outcome Outcome
		done := make(chan error, 1)
		go func() {
			var err error
			outcome, err = attempt(ctx, func(ctx context.Context) (Outcome, error) { return t.run(ctx, arguments) })
			done <- err
		}()
		select {
		case err := <-done:
			if err != nil && ctx.Err() != nil { // whatever the tool has made of its deadline
				err = context.Cause(ctx)
			}
			return outcome, err
		case <-ctx.Done():
			return Outcome{}, context.Cause(ctx)
		}
	})
}

func (t recordedTool) run(ctx context.Context, arguments json.RawMessage) (Outcome, error) {
	if acting, acts := t.Tool.(ActingTool); acts {
		return acting.Act(ctx, arguments)
	}
	result, err := t.Tool.Call(ctx, arguments)
	return Outcome{Observation: result}, err
}

package trainer

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"gonum.org/v1/gonum/floats"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/grpo"
	"github.com/rltool/rltool/internal/agents/demo"
	"github.com/rltool/rltool/internal/backend/worker"
	"github.com/rltool/rltool/internal/config"
	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/rollout"
	"github.com/rltool/rltool/rollout/agent"
)

// Why a row cannot be trained on.
const (
	tooLong   = "are longer than %d tokens (--max-length)"
	noReply   = "have no reply"
	falseNote = "have a <<calculation>> that the calculator does not bear out"
)

// A transcriber turns a row's own replies into the episodes that the agent would have had in giving them.
type transcriber struct {
	worker *worker.Worker
	runner rollout.Runner
	tools  []rollout.Tool
	// pairs is true if a row has a rejected reply too, and rates if the learner is a reward model's.
	pairs, rates bool
	maxLength    int
}

func (j *Job) transcriber(stage config.Stage) transcriber {
	worker, maxLength := j.session.Worker, j.options.MaxLength
	return transcriber{
		worker:    worker,
		runner:    j.Runner,
		tools:     j.session.Agent.Tools,
		pairs:     stage.Loss.TakesPairs(),
		rates:     j.options.TrainsRewardModel(),
		maxLength: min(maxLength, cmp.Or(worker.Context, maxLength)),
	}
}

// transcribe returns a group with one episode to learn, and for a pair one to avoid.
// For a row that cannot be used it returns the reason.
func (t transcriber) transcribe(ctx context.Context, p dataset.Problem) (group run.Group, reason string, err error) {
	for _, tool := range t.tools {
		if tool.Spec().Name != "calculator" || t.pairs {
			continue
		}
		withCalls, checked := demo.WithCalls(ctx, p, tool)
		if !checked {
			return nil, falseNote, nil
		}
		p = withCalls
	}
	if p.Demonstration() == nil || t.runner.Env != nil && p.Work == nil && p.Solution == "" { // a gold is no action
		return nil, noReply, nil
	}
	prompt, offered, err := t.opening(ctx, p)
	if err != nil {
		return nil, "", err
	}
	sides := [][]rollout.Message{p.Demonstration()}
	if t.pairs {
		sides = append(sides, []rollout.Message{{Role: rollout.RoleAssistant, Content: p.Rejected}})
	}
	advantages := []float64{1, -1}
	for i, replies := range sides {
		messages := slices.Concat(prompt, replies)
		episode, reason, err := t.episode(ctx, rollout.Request{Messages: messages, Tools: offered, Prefill: p.Prefill})
		if err != nil {
			return nil, "", fmt.Errorf("problem %s: %w", p.ID, err)
		}
		if reason != "" {
			return nil, reason, nil
		}
		record := run.Record{FromData: true, Advantage: advantages[i]}
		record.Problem, record.Episode = p, episode
		group = append(group, record)
	}
	return group, "", nil
}

// opening returns the prompt and the tools that an episode of the problem begins with.
// In an environment those are its world's, so that SFT teaches what RL will then ask for.
func (t transcriber) opening(ctx context.Context, p dataset.Problem) ([]rollout.Message, []rollout.ToolSpec, error) {
	tools := t.tools
	if env := t.runner.Env; env != nil {
		world, err := env.Reset(ctx, p, rollout.WorldSeed(p))
		if err != nil {
			return nil, nil, fmt.Errorf("the environment could not start on problem %s: %w", p.ID, err)
		}
		defer world.Close()
		opening, err := rollout.OpeningOf(world)
		if err != nil {
			return nil, nil, fmt.Errorf("problem %s: %w", p.ID, err)
		}
		messages := world.Prompt()
		p = dataset.Problem{Context: messages[:len(messages)-1], Question: opening}
		tools = slices.Concat(tools, world.Tools())
	}
	offered, err := demo.Offered(p, tools)
	return p.Prompt(t.runner.System), offered, err
}

func (t transcriber) episode(ctx context.Context, conversation rollout.Request) (rollout.Episode, string, error) {
	episode, err := t.worker.Policy().Transcribe(ctx, agent.Shape(t.runner.Agent, conversation), t.runner.Sampling)
	if err != nil {
		return episode, "", err
	}
	length := 0
	for i, turn := range episode.Turns {
		length += len(turn.PromptIDs) + len(turn.SampledIDs)
		if t.pairs && i < len(episode.Turns)-1 { // a pair differs only in its last reply
			episode.Turns[i].Trained = false
		}
	}
	if !slices.ContainsFunc(episode.Turns, func(turn rollout.Turn) bool { return turn.Trained }) {
		return episode, noReply, nil
	}
	if length > t.maxLength {
		return episode, fmt.Sprintf(tooLong, t.maxLength), nil
	}
	return episode, "", nil
}

// scoreReplies returns the usable rows' own replies, each with its logprob or its rating under an adapter.
// Of the job it takes the deadline and the progress.
func (t transcriber) scoreReplies(
	ctx context.Context, problems []dataset.Problem, adapter string, job rollout.Job,
) (groups []run.Group, err error) {
	for place, problem := range problems {
		if groups != nil && !job.Until.IsZero() && time.Now().After(job.Until) {
			break
		}
		group, _, err := t.transcribe(ctx, problem)
		if err != nil {
			return nil, err
		}
		for i := range group {
			var batch grpo.Batch
			batch.Add(group[i].Episode, 1)
			scores, err := t.worker.Score(ctx, batch.Rows, adapter)
			if err != nil {
				return nil, err
			}
			if t.rates {
				group[i].Rating = &scores[0][0]
			} else {
				group[i].Logprob = new(floats.Sum(scores[0]))
			}
		}
		if group != nil {
			group.SetPlace(0, place)
			groups = append(groups, group)
		}
		job.Progress(place+1, len(problems))
	}
	return groups, nil
}

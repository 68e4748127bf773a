package agent

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/rollout"
)

var treePrompts = prompts{
	"propose": "{question}\n\nSteps so far:\n{steps}\n" +
		"Write only the next step, in one line. If it gives the answer, begin it with \"Final Answer:\".",
	"score": "{question}\n\nSteps so far:\n{steps}\n" +
		"How likely are these steps to lead to the right answer? Reply with only a line such as \"Score: 5/10\".",
	"answer": "{question}\n\nSteps so far:\n{steps}\nFinish, and give the final answer.",
}

// A tree searches among next steps that are proposed and scored: Tree of Thoughts (Yao et al., 2023).
type tree struct {
	worker, adviser      rollout.Agent
	samples, depth, beam int
	minScore             float64
	isDepthFirst         bool
	prompts              prompts
}

func newTree(b builder, s Spec) (rollout.Agent, error) {
	if s.Search != "" && s.Search != "bfs" && s.Search != "dfs" {
		return nil, usage.Unknown("search", s.Search, "bfs", "dfs")
	}
	worker, adviser, err := b.workerAndAdviser(s)
	return tree{
		worker:       worker,
		adviser:      adviser,
		samples:      cmp.Or(s.Samples, 3),
		depth:        cmp.Or(s.Depth, 3),
		beam:         cmp.Or(s.Beam, 2),
		minScore:     valueOr(s.Threshold, 4),
		isDepthFirst: s.Search == "dfs",
		prompts:      s.Prompts,
	}, err
}

// A thought is the steps from the root, and the score of the last.
type thought struct {
	steps []string
	score float64
}

func (t thought) final() bool {
	return len(t.steps) > 0 && finalAnswer.MatchString(t.steps[len(t.steps)-1])
}

func bestFirst(a, b thought) int { return cmp.Compare(b.score, a.score) }

// A search is a tree agent at work on one problem.
type search struct {
	tree
	model  rollout.Model
	prompt []rollout.Message
}

func (a tree) Solve(ctx context.Context, model rollout.Model, prompt []rollout.Message) (rollout.Reply, error) {
	s := search{a, model, prompt}
	explore := s.breadthFirst
	if a.isDepthFirst {
		explore = s.depthFirst
	}
	best, err := explore(ctx, thought{})
	if err != nil || best.final() {
		return rollout.Reply{Message: assistant(strings.Join(best.steps, "\n"))}, err
	}
	return a.worker.Solve(ctx, model, s.messages("answer", best))
}

func (s search) ended(t thought) bool { return t.final() || len(t.steps) == s.depth }

// breadthFirst keeps the best of each level, until the very best has ended or all are pruned.
func (s search) breadthFirst(ctx context.Context, root thought) (thought, error) {
	level := []thought{root}
	for {
		var next []thought
		for _, t := range level {
			if s.ended(t) {
				next = append(next, t)
				continue
			}
			children, err := s.children(ctx, t)
			if err != nil {
				return root, err
			}
			next = append(next, children...)
		}
		if len(next) == 0 {
			return level[0], nil
		}
		slices.SortStableFunc(next, bestFirst)
		level = next[:min(s.beam, len(next))]
		if s.ended(level[0]) {
			return level[0], nil
		}
	}
}

// depthFirst follows the best child, and backtracks from a thought whose children are all pruned.
func (s search) depthFirst(ctx context.Context, t thought) (thought, error) {
	if s.ended(t) {
		return t, nil
	}
	children, err := s.children(ctx, t)
	for _, child := range children[:min(s.beam, len(children))] {
		found, err := s.depthFirst(ctx, child)
		if err != nil || s.ended(found) {
			return found, err
		}
		if len(found.steps) > len(t.steps) {
			t = found
		}
	}
	return t, err
}

// children returns a thought's distinct next steps that score well enough, the best first.
func (s search) children(ctx context.Context, t thought) ([]thought, error) {
	request := rollout.Request{Messages: s.messages("propose", t), Varied: true, Stop: []string{"\n\n"}}
	proposals, err := inParallel(s.samples, func(int) (rollout.Reply, error) { return s.model.Chat(ctx, request) })
	if err != nil {
		return nil, err
	}
	var children []thought
	for _, proposal := range proposals {
		nextStep := strings.TrimSpace(rollout.AfterThinking(proposal.Content))
		child := thought{steps: append(slices.Clone(t.steps), nextStep)}
		repeated := slices.ContainsFunc(children, func(c thought) bool { return slices.Equal(c.steps, child.steps) })
		if finished(proposal) && nextStep != "" && !repeated {
			children = append(children, child)
		}
	}
	verdicts, err := inParallel(len(children), func(i int) (rollout.Reply, error) {
		return s.adviser.Solve(ctx, s.model, s.messages("score", children[i]))
	})
	if err != nil {
		return nil, err
	}
	for i, verdict := range verdicts {
		if score, scored := parseScore(verdict); scored {
			children[i].score = score
		}
	}
	slices.SortStableFunc(children, bestFirst)
	return slices.DeleteFunc(children, func(c thought) bool { return c.score < s.minScore }), nil
}

// messages returns the conversation that puts the named prompt to the model, about a thought.
func (s search) messages(name string, t thought) []rollout.Message {
	steps := cmp.Or(strings.Join(t.steps, "\n"), "none") + "\n"
	return withQuestion(s.prompt, s.prompts.fill(name, "question", question(s.prompt), "steps", steps))
}

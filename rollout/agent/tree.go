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
	"propose": "{question}\n\nSteps so far:\n{steps}\nWrite only the next step, in one line. If it gives the answer, begin it with \"Final Answer:\".",
	"score":   "{question}\n\nSteps so far:\n{steps}\nHow likely are these steps to lead to the right answer? Reply with only a line such as \"Score: 5/10\".",
	"answer":  "{question}\n\nSteps so far:\n{steps}\nFinish, and give the final answer.",
}

// A tree searches among next steps that are proposed and scored: Tree of Thoughts (Yao et al., 2023).
type tree struct {
	worker, adviser      rollout.Agent
	samples, depth, beam int
	least                float64
	depthFirst           bool
	prompts              prompts
}

func newTree(b builder, s Spec) (rollout.Agent, error) {
	if s.Search != "" && s.Search != "bfs" && s.Search != "dfs" {
		return nil, usage.Unknown("search", s.Search, "bfs", "dfs")
	}
	worker, adviser, err := b.pair(s)
	return tree{worker, adviser, cmp.Or(s.Samples, 3), cmp.Or(s.Depth, 3), cmp.Or(s.Beam, 2), or(s.Threshold, 4), s.Search == "dfs", s.Prompts}, err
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

// A search is one problem's.
type search struct {
	tree
	model  rollout.Model
	prompt []rollout.Message
}

func (a tree) Solve(ctx context.Context, model rollout.Model, prompt []rollout.Message) (rollout.Reply, error) {
	s := search{a, model, prompt}
	find := s.breadthFirst
	if a.depthFirst {
		find = s.deepest
	}
	best, err := find(ctx, thought{})
	if err != nil || best.final() {
		return rollout.Reply{Message: assistant(strings.Join(best.steps, "\n"))}, err
	}
	return a.worker.Solve(ctx, model, s.about("answer", best))
}

func (s search) ended(t thought) bool { return t.final() || len(t.steps) == s.depth }

// breadthFirst keeps the best of each level, until the very best has ended or all are pruned.
func (s search) breadthFirst(ctx context.Context, root thought) (thought, error) {
	for level := []thought{root}; ; {
		var next []thought
		for _, t := range level {
			children, err := []thought{t}, error(nil)
			if !s.ended(t) {
				children, err = s.children(ctx, t)
			}
			if next = append(next, children...); err != nil {
				return root, err
			}
		}
		if slices.SortStableFunc(next, bestFirst); len(next) == 0 {
			return level[0], nil
		}
		if level = next[:min(s.beam, len(next))]; s.ended(level[0]) {
			return level[0], nil
		}
	}
}

// deepest follows the best child, and goes back where all of a thought's are pruned.
func (s search) deepest(ctx context.Context, t thought) (thought, error) {
	if s.ended(t) {
		return t, nil
	}
	children, err := s.children(ctx, t)
	for _, child := range children[:min(s.beam, len(children))] {
		found, err := s.deepest(ctx, child)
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
	request := rollout.Request{Messages: s.about("propose", t), Varied: true, Stop: []string{"\n\n"}}
	proposals, err := together(s.samples, func(int) (rollout.Reply, error) { return s.model.Chat(ctx, request) })
	if err != nil {
		return nil, err
	}
	var children []thought
	for _, proposal := range proposals {
		child := thought{steps: append(slices.Clone(t.steps), strings.TrimSpace(afterThinking(proposal.Content)))}
		if finished(proposal) && child.steps[len(t.steps)] != "" && !slices.ContainsFunc(children, func(c thought) bool { return slices.Equal(c.steps, child.steps) }) {
			children = append(children, child)
		}
	}
	verdicts, err := together(len(children), func(i int) (rollout.Reply, error) {
		return s.adviser.Solve(ctx, s.model, s.about("score", children[i]))
	})
	if err != nil {
		return nil, err
	}
	for i, verdict := range verdicts {
		if score, scored := scoreIn(verdict); scored {
			children[i].score = score
		}
	}
	slices.SortStableFunc(children, bestFirst)
	return slices.DeleteFunc(children, func(c thought) bool { return c.score < s.least }), nil
}

func (s search) about(prompt string, t thought) []rollout.Message {
	return asking(s.prompt, s.prompts.fill(prompt, "question", question(s.prompt), "steps", cmp.Or(strings.Join(t.steps, "\n"), "none")+"\n"))
}

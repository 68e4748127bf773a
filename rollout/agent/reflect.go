package agent

import (
	"context"
	"slices"

	"github.com/rltool/rltool/rollout"
)

var reflectPrompts = prompts{
	"critique": "Question: {question}\n\nAnswer: {draft}\n\n" +
		"Check this answer, and name any mistake briefly. End with a line such as \"Score: 5/10\".",
	"revise": "A reviewer says:\n{critique}\n\nWrite a better answer.",
}

// A reflector has its draft criticised, and revises it (Madaan et al., 2023).
type reflector struct {
	worker, adviser rollout.Agent
	rounds          int
	passScore       float64 // a draft that scores this much is not revised
	prompts         prompts
}

func newReflector(b builder, s Spec) (rollout.Agent, error) {
	worker, adviser, err := b.workerAndAdviser(s)
	return reflector{
		worker:    worker,
		adviser:   adviser,
		rounds:    valueOr(s.Rounds, 3),
		passScore: valueOr(s.Threshold, 7),
		prompts:   s.Prompts,
	}, err
}

func (a reflector) Solve(ctx context.Context, model rollout.Model, prompt []rollout.Message) (rollout.Reply, error) {
	draft, err := a.worker.Solve(ctx, model, prompt)
	for round := 0; round < a.rounds && err == nil && finished(draft); round++ {
		text := a.prompts.fill("critique", "question", question(prompt), "draft", rollout.AfterThinking(draft.Content))
		critique, err := a.adviser.Solve(ctx, model, withQuestion(prompt, text))
		if err != nil {
			return draft, err
		}
		if score, scored := parseScore(critique); scored && score >= a.passScore {
			return draft, nil
		}
		advice := user(a.prompts.fill("revise", "critique", rollout.AfterThinking(critique.Content)))
		revision, err := a.worker.Solve(ctx, model, append(slices.Clone(prompt), draft.Message, advice))
		if err != nil || !finished(revision) {
			return draft, err
		}
		draft = revision
	}
	return draft, err
}

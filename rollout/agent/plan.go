package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/rltool/rltool/rollout"
)

var planPrompts = prompts{
	"plan": `{question}

Do not solve this yet. Write a short plan, as JSON:
{"steps": [{"id": 1, "task": "...", "depends_on": []}, {"id": 2, "task": "...", "depends_on": [1]}]}`,
	"replan": "That did not work: {reason}\nDone so far:\n{results}\nWrite a new plan for what is left, in the same form.",
	"step":   "{question}\n\nKnown so far:\n{results}\nDo only this step, or reply FAILED if you cannot: {task}",
	"answer": "{question}\n\nKnown so far:\n{results}\nGive the final answer.",
}

const mostSteps = 12

// A planner has a plan written, and its steps carried out (Wang et al., 2023).
type planner struct {
	worker, adviser rollout.Agent
	replans         int
	prompts         prompts
}

func newPlanner(b builder, s Spec) (rollout.Agent, error) {
	worker, adviser, err := b.pair(s)
	return planner{worker, adviser, or(s.Rounds, 3), s.Prompts}, err
}

type step struct {
	ID        any    `json:"id"`
	Task      string `json:"task"`
	DependsOn []any  `json:"depends_on"`
	// Description is what many models call the task.
	Description string `json:"description"`

	after []*step
	// result is empty until it has succeeded, and ended is closed once it has, or has failed or been left out.
	result string
	ended  chan struct{}
}

func (a planner) Solve(ctx context.Context, model rollout.Model, prompt []rollout.Message) (rollout.Reply, error) {
	var done []*step
	talk := asking(prompt, a.prompts.fill("plan", "question", question(prompt)))
	for range 1 + a.replans {
		reply, err := a.adviser.Solve(ctx, model, talk)
		if err != nil {
			return reply, err
		}
		steps, fault := readPlan(reply)
		if fault == nil {
			if fault, err = a.carryOut(ctx, model, prompt, steps, done); err != nil {
				return reply, err
			}
			done = append(done, slices.DeleteFunc(steps, func(s *step) bool { return s.result == "" })...)
		}
		if fault == nil {
			break
		}
		talk = append(talk, assistant(reply.Content), user(a.prompts.fill("replan", "reason", fault.Error(), "results", resultsOf(done))))
	}
	return a.worker.Solve(ctx, model, asking(prompt, a.prompts.fill("answer", "question", question(prompt), "results", resultsOf(done))))
}

// carryOut starts each step once those that it depends on have succeeded. The fault names the steps that failed.
func (a planner) carryOut(ctx context.Context, model rollout.Model, prompt []rollout.Message, steps, done []*step) (fault, err error) {
	faults, errs := make([]error, len(steps)), make([]error, len(steps))
	var running sync.WaitGroup
	for i, s := range steps {
		running.Go(func() {
			defer close(s.ended)
			for _, earlier := range s.after {
				if <-earlier.ended; earlier.result == "" {
					return
				}
			}
			text := a.prompts.fill("step", "question", question(prompt), "results", resultsOf(slices.Concat(done, s.after)), "task", s.Task)
			reply, err := a.worker.Solve(ctx, model, asking(prompt, text))
			result := strings.TrimSpace(afterThinking(reply.Content))
			if errs[i] = err; err == nil && finished(reply) && result != "" && !strings.Contains(result, "FAILED") {
				s.result = result
			} else {
				faults[i] = fmt.Errorf("the step %q failed", s.Task)
			}
		})
	}
	running.Wait()
	return errors.Join(faults...), errors.Join(errs...)
}

func resultsOf(steps []*step) (text string) {
	for _, s := range steps {
		text += "- " + s.Task + ": " + s.result + "\n"
	}
	return cmp.Or(text, "nothing\n")
}

var numbered = regexp.MustCompile(`(?im)^[ \t*#]*(?:step )?\d+[.):]\**[ \t]+(\S.*)`)

// readPlan takes JSON, or else a numbered list, in which each step depends on all before it.
func readPlan(reply rollout.Reply) ([]*step, error) {
	text := afterThinking(reply.Content)
	steps, _ := firstJSON(text, func(list []*step) bool {
		return len(list) > 0 && !slices.ContainsFunc(list, func(s *step) bool { return s == nil || s.Task+s.Description == "" })
	})
	if steps == nil {
		for _, found := range numbered.FindAllStringSubmatch(text, -1) {
			steps = append(steps, &step{Task: found[1], after: slices.Clone(steps)})
		}
	}
	if !finished(reply) || len(steps) == 0 || len(steps) > mostSteps {
		return nil, fmt.Errorf("a plan must be whole, and have 1 to %d steps", mostSteps)
	}
	byID := map[string]*step{}
	for i, s := range steps {
		if s.ID == nil {
			s.ID = i + 1
		}
		if byID[fmt.Sprint(s.ID)] != nil {
			return nil, fmt.Errorf("two steps have the id %v", s.ID)
		}
		byID[fmt.Sprint(s.ID)], s.Task, s.ended = s, cmp.Or(s.Task, s.Description), make(chan struct{})
	}
	for _, s := range steps {
		for _, id := range s.DependsOn {
			if s.after = append(s.after, byID[fmt.Sprint(id)]); byID[fmt.Sprint(id)] == nil {
				return nil, fmt.Errorf("step %v depends on %v, which is not in the plan", s.ID, id)
			}
		}
	}
	if hasCycle(steps) {
		return nil, errors.New("its steps depend on each other in a cycle")
	}
	return steps, nil
}

// hasCycle strikes out the steps that wait for none of the rest, until none is left or none can go.
func hasCycle(steps []*step) bool {
	waiting := slices.DeleteFunc(slices.Clone(steps), func(s *step) bool {
		return !slices.ContainsFunc(s.after, func(earlier *step) bool { return slices.Contains(steps, earlier) })
	})
	return len(waiting) > 0 && (len(waiting) == len(steps) || hasCycle(waiting))
}

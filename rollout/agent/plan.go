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
	"replan": "That did not work: {reason}\nDone so far:\n{results}\n" +
		"Write a new plan for what is left, in the same form.",
	"step":   "{question}\n\nKnown so far:\n{results}\nDo only this step, or reply FAILED if you cannot: {task}",
	"answer": "{question}\n\nKnown so far:\n{results}\nGive the final answer.",
}

const maxPlanSteps = 12

// A planner has a plan written, and its steps carried out (Wang et al., 2023).
type planner struct {
	worker, adviser rollout.Agent
	replans         int
	prompts         prompts
}

func newPlanner(b builder, s Spec) (rollout.Agent, error) {
	worker, adviser, err := b.workerAndAdviser(s)
	return planner{worker: worker, adviser: adviser, replans: valueOr(s.Rounds, 3), prompts: s.Prompts}, err
}

// A step is one task of a plan. The model writes the exported fields.
type step struct {
	ID        any    `json:"id"`
	Task      string `json:"task"`
	DependsOn []any  `json:"depends_on"`
	// Description is what many models call the task.
	Description string `json:"description"`

	// after holds the steps that must succeed before this one starts.
	after []*step
	// result is empty until the step has succeeded.
	result string
	// ended is closed once the step has succeeded, failed or been skipped.
	ended chan struct{}
}

func (a planner) Solve(ctx context.Context, model rollout.Model, prompt []rollout.Message) (rollout.Reply, error) {
	var done []*step
	conversation := withQuestion(prompt, a.prompts.fill("plan", "question", question(prompt)))
	for range 1 + a.replans {
		reply, err := a.adviser.Solve(ctx, model, conversation)
		if err != nil {
			return reply, err
		}
		// A fault is the model's own mistake, which it is asked to repair. An err ends the episode.
		steps, fault := readPlan(reply)
		if fault == nil {
			if fault, err = a.runSteps(ctx, model, prompt, steps, done); err != nil {
				return reply, err
			}
			succeeded := slices.DeleteFunc(steps, func(s *step) bool { return s.result == "" })
			done = append(done, succeeded...)
		}
		if fault == nil {
			break
		}
		replan := a.prompts.fill("replan", "reason", fault.Error(), "results", formatResults(done))
		conversation = append(conversation, assistant(reply.Content), user(replan))
	}
	text := a.prompts.fill("answer", "question", question(prompt), "results", formatResults(done))
	return a.worker.Solve(ctx, model, withQuestion(prompt, text))
}

// runSteps starts each step once those that it depends on have succeeded. The fault names the steps that failed.
func (a planner) runSteps(
	ctx context.Context, model rollout.Model, prompt []rollout.Message, steps, done []*step,
) (fault, err error) {
	faults := make([]error, len(steps))
	errs := make([]error, len(steps))
	var running sync.WaitGroup
	for i, s := range steps {
		running.Go(func() {
			defer close(s.ended)
			for _, earlier := range s.after {
				<-earlier.ended
				if earlier.result == "" {
					return
				}
			}
			known := formatResults(slices.Concat(done, s.after))
			text := a.prompts.fill("step", "question", question(prompt), "results", known, "task", s.Task)
			reply, err := a.worker.Solve(ctx, model, withQuestion(prompt, text))
			errs[i] = err
			result := strings.TrimSpace(rollout.AfterThinking(reply.Content))
			if err == nil && finished(reply) && result != "" && !strings.Contains(result, "FAILED") {
				s.result = result
			} else {
				faults[i] = fmt.Errorf("the step %q failed", s.Task)
			}
		})
	}
	running.Wait()
	return errors.Join(faults...), errors.Join(errs...)
}

func formatResults(steps []*step) (text string) {
	for _, s := range steps {
		text += "- " + s.Task + ": " + s.result + "\n"
	}
	return cmp.Or(text, "nothing\n")
}

var numbered = regexp.MustCompile(`(?im)^[ \t*#]*(?:step )?\d+[.):]\**[ \t]+(\S.*)`)

// readPlan takes JSON, or else a numbered list, in which each step depends on all before it.
func readPlan(reply rollout.Reply) ([]*step, error) {
	text := rollout.AfterThinking(reply.Content)
	steps, _ := firstJSON(text, func(list []*step) bool {
		lacksTask := func(s *step) bool { return s == nil || s.Task+s.Description == "" }
		return len(list) > 0 && !slices.ContainsFunc(list, lacksTask)
	})
	if steps == nil {
		for _, found := range numbered.FindAllStringSubmatch(text, -1) {
			steps = append(steps, &step{Task: found[1], after: slices.Clone(steps)})
		}
	}
	if !finished(reply) || len(steps) == 0 || len(steps) > maxPlanSteps {
		return nil, fmt.Errorf("a plan must be whole, and have 1 to %d steps", maxPlanSteps)
	}
	if err := linkSteps(steps); err != nil {
		return nil, err
	}
	if hasCycle(steps) {
		return nil, errors.New("its steps depend on each other in a cycle")
	}
	return steps, nil
}

// linkSteps makes the steps ready to run: it fills in their defaults, and resolves the ids that they depend on.
func linkSteps(steps []*step) error {
	byID := map[string]*step{}
	for i, s := range steps {
		if s.ID == nil {
			s.ID = i + 1
		}
		id := fmt.Sprint(s.ID)
		if byID[id] != nil {
			return fmt.Errorf("two steps have the id %v", s.ID)
		}
		byID[id] = s
		s.Task = cmp.Or(s.Task, s.Description)
		s.ended = make(chan struct{})
	}
	for _, s := range steps {
		for _, id := range s.DependsOn {
			earlier := byID[fmt.Sprint(id)]
			if earlier == nil {
				return fmt.Errorf("step %v depends on %v, which is not in the plan", s.ID, id)
			}
			s.after = append(s.after, earlier)
		}
	}
	return nil
}

// hasCycle removes, again and again, the steps that wait for none of the others. Any that remain are in a cycle.
func hasCycle(steps []*step) bool {
	for len(steps) > 0 {
		waiting := slices.DeleteFunc(slices.Clone(steps), func(s *step) bool {
			return !slices.ContainsFunc(s.after, func(earlier *step) bool { return slices.Contains(steps, earlier) })
		})
		if len(waiting) == len(steps) {
			return true
		}
		steps = waiting
	}
	return false
}

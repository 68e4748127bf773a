package ui

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/eval"
	"github.com/rltool/rltool/grpo"
	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/view/public"
	"github.com/rltool/rltool/reward"
	"github.com/rltool/rltool/rollout"
)

// A report is passed on, so each of these functions copies the public fields, and a new field stays out.

// An error may quote a server's address, a program's path or its log.
const withheldError = "Error: a report leaves its text out."

// publicListings names each run by its folder's own name, and tells those of one name apart by a number.
func publicListings(dirs []run.Dir) (shared []listing) {
	isTaken := map[string]bool{}
	bands := map[string]string{} // by the setting's folder
	unique := func(name string) string {
		free := name
		for n := 2; isTaken[free]; n++ {
			free = fmt.Sprintf("%s (%d)", name, n)
		}
		isTaken[free] = true
		return free
	}
	for _, dir := range dirs {
		l := readListing(dir, "", func(options any) any { return public.Options(options) })
		name := dir.Name()
		if inSweep(dir) { // a setting's folder is named by its values, which may be paths
			setting := dir.Path("..")
			if bands[setting] == "" {
				bands[setting] = unique(fmt.Sprint("setting ", len(bands)+1))
			}
			l.Band = bands[setting]
			name = l.Band + "/" + name
		}
		l.Name = unique(name)
		l.Path = run.Dir(l.Name)
		l.Shown = true
		shared = append(shared, l)
	}
	keepDifferingOptions(shared)
	return shared
}

func (v overview) public() overview {
	shared := overview{
		Algo: v.Algo, Model: public.Model(v.Model), Data: public.Data(v.Data), KL: v.KL,
		Status: v.Status, Seconds: v.Seconds, Validations: v.Validations, Episodes: v.Episodes,
		Metric: v.Metric, Suspects: v.Suspects, ResultStep: v.ResultStep,
	}
	if v.result != nil {
		shared.Verdict = verdictOf(public.Result(*v.result))
	}
	for _, line := range v.Metrics {
		shared.Metrics = append(shared.Metrics, withoutTexts(line))
	}
	return shared
}

// withoutTexts keeps the figures of a line of metrics.
func withoutTexts(line json.RawMessage) json.RawMessage {
	var decoded any
	_ = json.Unmarshal(line, &decoded) // it was read as JSON
	figures, _ := json.Marshal(figuresIn(decoded))
	return figures
}

func figuresIn(value any) any {
	switch v := value.(type) {
	case float64, bool:
		return v
	case string:
		if slices.Contains(grpo.PresetNames(), v) { // a step's algorithm
			return v
		}
	case map[string]any:
		for name, inner := range v {
			v[name] = figuresIn(inner)
		}
		return v
	}
	return nil
}

func (e episode) public() episode {
	attempt := reward.Attempt{
		Episode: rollout.Episode{Output: e.Output, Stop: e.Stop},
		Verdict: reward.Verdict{Correct: e.Correct, Strict: e.Strict, Answer: e.Answer, Rule: e.Rule, Span: e.Span},
	}
	if e.Error != "" {
		attempt.Error = withheldError
	}
	for _, r := range e.Rulings {
		// A reason may quote the guard's settings.
		attempt.Rulings = append(attempt.Rulings, rollout.Ruling{Guard: r.Guard, On: r.On, Verdict: r.Verdict})
	}
	for _, turn := range e.Turns {
		shared := rollout.Turn{
			Parent:  turn.Parent,
			Reply:   rollout.Reply{Message: e.publicMessage(turn.Reply.Message), CutOff: turn.Reply.CutOff},
			Model:   public.Model(turn.Model),
			Tokens:  turn.Tokens,
			Trained: turn.Trained,
			Outside: turn.Outside,
			Reward:  turn.Reward,
		}
		for _, message := range turn.Observation {
			shared.Observation = append(shared.Observation, e.publicMessage(message))
		}
		for _, message := range turn.Input {
			shared.Input = append(shared.Input, e.publicMessage(message))
		}
		attempt.Turns = append(attempt.Turns, shared)
	}
	for _, turn := range e.UserTurns { // the user's instructions are a column, which is private
		reply := rollout.Reply{Message: e.publicMessage(turn.Reply.Message)}
		shared := rollout.UserTurn{After: turn.After, Turn: rollout.Turn{Reply: reply}}
		attempt.UserTurns = append(attempt.UserTurns, shared)
	}
	if e.World != nil && e.World.Unjudged != "" {
		attempt.World = &rollout.Visit{Unjudged: withheldError}
	}
	problem := dataset.Problem{ID: e.Problem.ID, Question: e.Problem.Question, Gold: e.Problem.Gold}
	if e.wasMasked("input") {
		problem.Question = "A guardrail masked a part of this question, so a report leaves it out."
	}
	if e.wasMasked("input", "tool", "output") { // the turns hold the text as it was before
		reply := rollout.Reply{Message: rollout.Message{Role: rollout.RoleAssistant, Content: e.Output}}
		attempt.Turns = []rollout.Turn{{Parent: -1, Reply: reply}}
		attempt.UserTurns = nil
	}
	outcome := eval.Outcome{Problem: problem, Sample: e.Sample, Attempt: attempt, Class: e.Class, Score: e.Score}
	record := run.Record{
		Group: e.Group, Outcome: outcome, Advantage: e.Advantage, TurnAdvantages: e.TurnAdvantages,
		FromData: e.FromData, Logprob: e.Logprob, Rating: e.Rating,
	}
	return episode{Record: record, Taught: e.Taught, Graded: e.Graded}
}

func (e episode) wasMasked(places ...string) bool {
	return slices.ContainsFunc(e.Rulings, func(r rollout.Ruling) bool {
		return r.Verdict == "modify" && slices.Contains(places, r.On)
	})
}

func (e episode) publicMessage(m rollout.Message) rollout.Message {
	shared := rollout.Message{Role: m.Role, Content: m.Content, ToolCalls: m.ToolCalls, ToolFailed: m.ToolFailed}
	isWorldsError := e.World != nil && m.Role != rollout.RoleAssistant && strings.HasPrefix(m.Content, "Error: ")
	if m.ToolFailed || isWorldsError {
		shared.Content = withheldError
	}
	for _, action := range e.Actions { // an agent that calls in plain text has its results within its prompts
		if action.Failed && action.Result != "" {
			shared.Content = strings.ReplaceAll(shared.Content, action.Result, withheldError)
		}
	}
	return shared
}

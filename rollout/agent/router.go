package agent

import (
	"context"
	"slices"
	"strings"

	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/rollout"
)

var routerPrompts = prompts{
	"classify": `Request: {question}

Do not answer it. Which of these kinds is it?
{routes}
Reply with JSON only: {"intent": "the kind", "confidence": a number from 0 to 1}`,
}

var defaultRoutes = []Route{
	{Intent: "calculation", Agent: "tool", Description: "it needs arithmetic, or another tool"},
	{Intent: "reasoning", Agent: "cot", Description: "it needs several steps of thought"},
}

// A router hands a problem to the agent of its intent.
type router struct {
	routes []Route
	// agents has one for each route. adviser is nil where keywords decide.
	agents            []rollout.Agent
	fallback, adviser rollout.Agent
	minConfidence     float64
	prompts           prompts
}

func newRouter(b builder, s Spec) (rollout.Agent, error) {
	a := router{routes: s.Routes, minConfidence: valueOr(s.Threshold, 0.6), prompts: s.Prompts}
	if a.routes == nil {
		a.routes = defaultRoutes
	}
	var names []string
	withKeywords := 0
	for _, route := range a.routes {
		names = append(names, route.Agent)
		if len(route.Keywords) > 0 {
			withKeywords++
		}
		if route.Intent == "" || route.Agent == "" {
			return nil, usage.Errorf("each route needs an intent and an agent")
		}
	}
	switch {
	case s.By != "" && s.By != "model" && s.By != "keywords":
		return nil, usage.Unknown("way to route", s.By, "model", "keywords")
	case s.By == "keywords" && withKeywords == 0, a.minConfidence > 1, len(a.routes) == 0:
		return nil, usage.Errorf("a router needs routes, keywords if it goes by them, and a threshold of at most 1")
	}
	var err error
	if a.fallback, a.adviser, err = b.workerAndAdviser(s); err != nil {
		return nil, err
	}
	if s.By == "keywords" || (s.By == "" && withKeywords == len(a.routes)) {
		a.adviser = nil
	}
	a.agents, err = b.agents(names...)
	return a, err
}

func (a router) Solve(ctx context.Context, model rollout.Model, prompt []rollout.Message) (rollout.Reply, error) {
	route, confidence := a.byKeywords(question(prompt))
	if a.adviser != nil {
		var listed string
		for _, r := range a.routes {
			listed += "- " + strings.TrimSuffix(r.Intent+": "+r.Description, ": ") + "\n"
		}
		text := a.prompts.fill("classify", "question", question(prompt), "routes", listed)
		reply, err := a.adviser.Solve(rollout.WithWorld(ctx, nil), model, withQuestion(prompt, text))
		if err != nil {
			return reply, err
		}
		route, confidence = a.byReply(reply.Content)
	}
	if route < 0 || confidence < a.minConfidence {
		return a.fallback.Solve(ctx, model, prompt)
	}
	return a.agents[route].Solve(ctx, model, prompt)
}

// byKeywords returns the route with the most keywords in the text. The confidence is its share of all those found.
func (a router) byKeywords(text string) (route int, confidence float64) {
	hits := make([]float64, len(a.routes))
	total := 0.0
	for i, r := range a.routes {
		for _, keyword := range r.Keywords {
			if strings.Contains(strings.ToLower(text), strings.ToLower(keyword)) {
				hits[i]++
				total++
			}
		}
	}
	best := slices.Max(hits)
	return slices.Index(hits, best), best / max(1, total)
}

// byReply returns the route that the adviser's reply names, or -1.
func (a router) byReply(text string) (route int, confidence float64) {
	type choice struct {
		Intent     string
		Confidence float64
	}
	isValid := func(c choice) bool { return c.Intent != "" && c.Confidence <= 1 }
	chosen, _ := firstJSON(rollout.AfterThinking(text), isValid)
	intent := strings.TrimSpace(chosen.Intent)
	route = slices.IndexFunc(a.routes, func(r Route) bool { return strings.EqualFold(r.Intent, intent) })
	return route, chosen.Confidence
}

package agent_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/testkit"
	"github.com/rltool/rltool/internal/testkit/letters"
	"github.com/rltool/rltool/rollout"
	"github.com/rltool/rltool/rollout/agent"
	"github.com/rltool/rltool/rollout/tool"
)

// A script's line is "cue => reply". A prompt gets the first unused line whose cue is in its last message.
type script []string

type expert struct{}

func (expert) Sample(context.Context, rollout.Call) (rollout.Turn, error) {
	view := rollout.Message{Role: rollout.RoleAssistant, Content: "An expert's view. Score: 2"}
	return rollout.Turn{Reply: rollout.Reply{Message: view}, Tokens: 99}, nil
}

func build(name, specs string) (rollout.Agent, error) {
	options := agent.Options{MaxTurns: 4, Outside: func(string) (rollout.Policy, error) { return expert{}, nil }}
	if err := yaml.Unmarshal([]byte(specs), &options.Specs); err != nil {
		return nil, err
	}
	if options.Specs.NeedTools(name) {
		options.Tools = testkit.Must(tool.Parse("calculator"))
	}
	if err := options.Specs.Check(); err != nil {
		return nil, err
	}
	return agent.New(name, options)
}

// play fails unless the agent uses up the script. It returns the episode, and what is trained.
func play(t *testing.T, a rollout.Agent, lines script) (rollout.Episode, []string) {
	var mu sync.Mutex
	left := slices.Clone(lines)
	policy := letters.New(t, func(prompt string) string {
		mu.Lock()
		defer mu.Unlock()
		prompt = strings.TrimSuffix(prompt, "[assistant]")
		last := prompt[max(strings.LastIndex(prompt, "[user]"), strings.LastIndex(prompt, "[tool]")):]
		for i, line := range left {
			if cue, reply, _ := strings.Cut(line, " => "); strings.Contains(last, cue) {
				left = slices.Delete(left, i, i+1)
				return reply
			}
		}
		t.Errorf("the script has no reply to %q", last)
		return "?"
	})
	sampling := rollout.Sampling{MaxTokens: 99, Think: strings.Contains(t.Name(), "thinking")}
	runner := rollout.Runner{Agent: a, Policy: policy, Sampling: sampling}
	episode := runner.Episode(t.Context(), dataset.Problem{Question: "Q?"}, 0)
	if len(left) > 0 {
		t.Errorf("never asked: %q; the episode ended with %s %s", left, episode.Stop, episode.Error)
	}
	return episode, policy.Trained(t, episode)
}

const (
	twoSteps = `{"steps": [{"id": 1, "task": "A"}, {"id": 2, "task": "B", "depends_on": [1]}]}`
	cycle    = `[{"id": "a", "task": "A", "depends_on": ["b"]}, {"id": "b", "task": "B", "depends_on": ["a"]}]`
	keywords = `router: {routes: [{intent: x, agent: cot, keywords: [%s]}, {intent: y, agent: direct, ` +
		`keywords: [%s]}], agent: spare}
spare: {pattern: cot, prompts: {question: "Spare {question}"}}`
)

func TestEachPatternTakesTheRightPath(t *testing.T) {
	for name, c := range map[string]struct {
		specs  string
		script script
		output string
	}{
		"react, with JSON": {
			"",
			script{
				"Q? => Thought: a\nAction: calculator\nAction Input: {\"expression\":\n\"2*3\"}",
				"Observation: 6 => Thought: b\nFinal Answer: 6",
			},
			"Final Answer: 6",
		},
		"react, with brackets": {
			"", script{"Q? => Action 1: Calculator[2*3]", "Observation: 6 => Action 2: Finish[6]"}, "Final Answer: 6",
		},
		"react, with bare input": {
			"",
			script{
				"Q? => **Action:** `calculator`\n**Action Input:** 42",
				"Observation: 42 => Action: None\nFinal Answer: 42",
			},
			"Final Answer: 42",
		},
		"react, after prose": {
			"", script{"Q? => My action: add.\nAction: calculator\nAction Input: 1+1", "Observation: 2 => Finish[2]"},
			"Final Answer: 2",
		},
		"plan, with no second chance": {"plan: {rounds: 0}", script{"short plan => No.", "Give the final => 6"}, "6"},
		"react, with no name": {
			"", script{"Q? => Action:", "takes one string => Finish[2]"}, "Final Answer: 2",
		},
		"react, repeating": {
			"",
			script{"Q? => calculator[1+1]", ": 2 => calculator[1 + 1]", "done this before, and got: 2 => Finish[2]"},
			"Final Answer: 2",
		},
		"react, with bad calls": {
			"",
			script{
				"Q? => Action: abacus[1]", "unknown tool => Action: calculator\nAction Input: {1+",
				"JSON object => Finish[x[0]]",
			},
			"Final Answer: x[0]",
		},
		"react, with no action": {"", script{"Q? => It is list[0].", `Write "Action:" => It is 6.`}, "It is 6."},
		"react, out of turns": {
			"", script{"Q? => calculator[1]", ": 1 => calculator[2]", ": 2 => calculator[3]", ": 3 => calculator[4]"},
			"(tool_call)",
		},
		"react, cut off": {"", script{"Q? => Final Answer: 6..."}, "(cut_off)"},
		"react, thinking": {
			"", script{"Q? => <think>Finish[1]\nObservation: 1</think>\n\nFinish[6]"}, "Final Answer: 6",
		},
		"tot, thinking": {
			"tot: {samples: 1}", script{"Write => <think>a\n\nb</think>\n\nFinal Answer: 6", "How => 9"},
			"Final Answer: 6",
		},
		"cot": {"", script{"Q?\n\nThink step => 6"}, "6"},
		"plan, in order": {
			"",
			script{
				"plan => Sure:\n```json\n" + twoSteps + "\n```", "cannot: A => a",
				"- A: a\n\nDo only this step, or reply FAILED if you cannot: B => b", "- B: b\n\nGive the final => 6",
			},
			"6",
		},
		"plan, numbered": {
			"", script{"plan => 1. A\nStep 2: B", "cannot: A => a", "A: a => b", "final => 6"}, "6",
		},
		"plan, replanning": {
			"",
			script{
				"short plan => " + twoSteps, "cannot: A => a", "cannot: B => FAILED",
				"\"B\" failed\nDone so far:\n- A: a => 1. C", "cannot: C => c", "- A: a\n- C: c\n\nGive => 6",
			},
			"6",
		},
		"plan, never well formed": {
			"",
			script{
				"short plan => " + cycle, "cycle => " + `[{"task": "A", "depends_on": [9]}]`, "not in the plan => No.",
				"1 to 12 steps => 1. A...", "nothing\n\nGive => 6",
			},
			"6",
		},
		"reflect, satisfied": {
			"", script{"Q? => 5", "Answer: 5 => Wrong. Score: 3/10", "Wrong. => 6", "Answer: 6 => **Score**: 7"}, "6",
		},
		"reflect, three rounds": {
			"",
			script{
				"Q? => 1", "Answer: 1 => Hm.", "Hm. => 2", "Answer: 2 => Score: 85", "85 => 3",
				"Answer: 3 => 6 out of 10", "reviewer => 4",
			},
			"4",
		},
		"reflect, cut off": {"", script{"Q? => 1", "Answer: 1 => Score: 1", "reviewer => 2..."}, "1"},
		"reflect, nested": {
			"reflect: {agent: react, adviser: sage, rounds: 1}\nsage: {model: big}",
			script{"Q? => Finish[5]", "An expert's view => Finish[6]"}, "Final Answer: 6",
		},
		"router, confident": {
			"", script{`kinds => {"intent": "Reasoning", "confidence": 0.6}`, "Think step => 6"}, "6",
		},
		"router, in doubt": {
			"router: {agent: spare}\nspare: {pattern: cot, prompts: {question: Spare}}",
			script{`kinds => {"intent": "reasoning", "confidence": 0.59}`, "Spare => 6"}, "6",
		},
		"router, unreadable": {
			"router: {agent: spare}\nspare: {pattern: cot, prompts: {question: Spare}}",
			script{`kinds => {"intent": "poetry", "confidence": 1}`, "Spare => 6"}, "6",
		},
		"router, by keywords":  {fmt.Sprintf(keywords, "q", "z"), script{"Think step => 6"}, "6"},
		"router, keywords tie": {fmt.Sprintf(keywords, "q", `"?"`), script{"Spare Q? => 6"}, "6"},
		"vote":                 {"", script{"Q? => 5", "Q? => 6", "Q? => 6", "Q? => 5...", "Q? => 5..."}, "6"},
		"tot, breadth first": {"tot: {samples: 2, depth: 2}", script{
			"none\n\nWrite => a", "none\n\nWrite => b", "\na\n\nHow => Score: 8", "\nb\n\nHow => Score: 5",
			"\na\n\nWrite => c", "\na\n\nWrite => c", "a\nc\n\nHow => no idea", "\nb\n\nWrite => d",
			"\nb\n\nWrite => e...", "b\nd\n\nHow => 9", "b\nd\n\nFinish => 6"}, "6"},
		"tot, depth first": {"tot: {samples: 2, search: dfs}", script{
			"none\n\nWrite => a", "none\n\nWrite => b", "\na\n\nHow => Score: 8", "\nb\n\nHow => Score: 5",
			"\na\n\nWrite => c", "\na\n\nWrite => c", "a\nc\n\nHow => Score: 1",
			"\nb\n\nWrite => Final Answer: 6", "\nb\n\nWrite => Final Answer: 6", "6\n\nHow => 9/10"},
			"b\nFinal Answer: 6"},
		"tot, all pruned": {
			"tot: {samples: 1}", script{"Write => a", "How => Score: 0", "none\n\nFinish => 6"}, "6",
		},
		"team, with a stop": {
			"", script{"Q? => 5", "solver: 5 => No, 6", "checker: No, 6 => It is 6. DONE"}, "It is 6.",
		},
		"team, with no stop": {
			"team: {roles: [a, sage, b], rounds: 1}\na: {}\nb: {system: Be brief.}\nsage: {model: big}",
			script{"Q? => 5", "a: 5\n\nsage: An expert's => 6"}, "6",
		},
		"team, a pair": {
			"team: {pair: true}",
			script{"Q? => Add. DONE", "instructor: Add. => 6", "assistant: 6 => Good work, 10 of 10. DONE"}, "6",
		},
		"team, with a cutoff": {"", script{"Q? => 5..."}, "(cut_off)"},
	} {
		t.Run(name, func(t *testing.T) {
			pattern, _, _ := strings.Cut(name, ",")
			episode, trained := play(t, testkit.Must(build(pattern, c.specs)), c.script)
			if episode.Stop != rollout.StopAnswer {
				episode.Output = fmt.Sprintf("(%s)", episode.Stop)
			}
			var replies []string
			for _, line := range c.script {
				_, reply, _ := strings.Cut(line, " => ")
				replies = append(replies, reply)
			}
			if slices.Sort(replies); episode.Output != c.output || !slices.Equal(trained, replies) {
				t.Errorf("got %q %s, and trained %q", episode.Output, episode.Error, trained)
			}
		})
	}
}

func TestWhatReActInventsAfterAnActionIsNeitherGradedNorTrained(t *testing.T) {
	inventions := []string{
		"\nObservation: 7\nFinal Answer: 7", " Observation: 7", "\n\nThought: it is 7.\nFinal Answer: 7",
		"\nAction: calculator[7]", "\nand so on...",
	}
	for _, invented := range inventions {
		const action = "Action: calculator\nAction Input: {\"expression\": \"2*3\"}"
		replies := script{"Q? => " + action + invented, "Observation: 6 => Finish[6]\nOr 7."}
		episode, trained := play(t, testkit.Must(build("react", "")), replies)
		if episode.Output != "Final Answer: 6" || !slices.Equal(trained, []string{action, "Finish[6]"}) ||
			len(episode.ToolCalls()) != 1 {
			t.Errorf("after %q it gave %q, and trained %q", invented, episode.Output, trained)
		}
	}
}

func TestIndependentStepsRunTogether(t *testing.T) {
	var both sync.WaitGroup
	both.Add(2)
	policy := letters.New(t, func(prompt string) string {
		if strings.Contains(prompt, "only this step") {
			both.Done()
			both.Wait() // for good, if the other waits for this one
		}
		return `[{"task": "A"}, {"task": "B"}]`
	})
	runner := rollout.Runner{Agent: testkit.Must(build("plan", "")), Policy: policy}
	if episode := runner.Episode(t.Context(), dataset.Problem{}, 0); len(episode.Turns) != 4 {
		t.Errorf("got %+v", episode)
	}
}

func TestExamplesAndDemonstrationsAreInThePatternsOwnWords(t *testing.T) {
	worked := []rollout.Message{
		{Role: "user", Content: "E?"}, {
			Role: "assistant", Content: "So",
			ToolCalls: []rollout.ToolCall{{Name: "calculator", Arguments: `{"expression":"1+1"}`}},
		},
		{Role: "tool", Content: "2"}, {Role: "assistant", Content: "2.\n#### 2"},
	}
	react := testkit.Must(build("react", ""))
	episode, _ := play(t, agent.WithExamples(react, worked), script{"Q? => Finish[6]"})
	shaped := agent.Shape(react, rollout.Request{Messages: worked}).Messages
	got := fmt.Sprint(episode.Turns[0].Input[:5])
	if got != fmt.Sprint(shaped) ||
		shaped[2].Content != "Thought: So\nAction: calculator\nAction Input: {\"expression\":\"1+1\"}" ||
		shaped[3].Content != "Observation: 2" || shaped[4].Content != "Thought: 2.\nFinal Answer: 2" {
		t.Errorf("shown %s, and taught %v", got, shaped)
	}
}

func TestReactTakesAnUnnamedActionForItsOnlyTool(t *testing.T) {
	replies := script{"Q? => Action:\nAction Input: 2*3", "Observation: 6 => Finish[6]"}
	episode, _ := play(t, testkit.Must(build("react", "")), replies)
	if len(episode.Actions) != 1 || episode.Actions[0].Name != "calculator" {
		t.Errorf("%+v", episode.Actions)
	}
}

func TestABadSpecIsRefusedByName(t *testing.T) {
	for specs, wanted := range map[string]string{
		"a: {pattern: swarm}": `"swarm"`, "a: {pattern: vote, rounds: 2}": `"rounds"`,
		"a: {pattern: cot, prompts: {hint: x}}":                     `"hint"`,
		"a: {pattern: vote, agent: b}\nb: {pattern: cot, agent: a}": "a > b > a",
		"a: {pattern: cot, agent: c}":                               `agent "c"`,
		"a: {pattern: tot, search: beam}":                           "bfs, dfs",
		"a: {pattern: vote, samples: 999}":                          "1 to 64",
		"a: {pattern: team, roles: [direct]}":                       "two or more",
		"a: {pattern: tool, tools: [abacus]}":                       "among --tools",
		"a: {pattern: router, routes: [{intent: x}]}":               "an intent and an agent",
	} {
		if _, err := build("a", specs); err == nil || !strings.Contains(err.Error(), wanted) {
			t.Errorf("%s gave %v", specs, err)
		}
	}
}

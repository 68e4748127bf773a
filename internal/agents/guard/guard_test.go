package guard

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/config"
	"github.com/rltool/rltool/internal/testkit"
	"github.com/rltool/rltool/internal/testkit/letters"
	"github.com/rltool/rltool/rollout"
	"github.com/rltool/rltool/rollout/agent"
	tools "github.com/rltool/rltool/rollout/tool"
)

func TestPersonalDataIsMaskedAndArithmeticIsNot(t *testing.T) {
	check := testkit.Must(personalDataCheck(rule{}, nil))
	for text, want := range map[string]string{
		"To zoë.k+x@mail.example.org, today.": "To [EMAIL], today.",

		"+44 20 7946 0958 or (202) 555-0143 or 202.555.0143": "[PHONE] or [PHONE] or [PHONE]",

		"my phone is 5550143999, 手机：13800138000": "my phone is [PHONE], 手机：[PHONE]",

		"4111 1111 1111 1111 and 378282246310005":                                               "[CARD] and [CARD]",
		"078-05-1120 and 11010519491231002X":                                                    "[ID] and [ID]",
		"4111111111111112 - 13800138000 = 12+34567890 on 2026-12-25, 1,234,567.89 - 300-200-50": "",
	} {
		if f, _ := check(t.Context(), text); want == "" && f.reason != "" || want != "" && f.modified != want {
			t.Errorf("%s gave %+v", text, f)
		}
	}
}

type judge string

func (says judge) Sample(context.Context, rollout.Call) (rollout.Turn, error) {
	return rollout.Turn{Reply: rollout.Reply{Message: rollout.Message{Content: string(says)}}}, nil
}

func TestVerdicts(t *testing.T) {
	const call = `<tool_call>{"name": "calculator", "arguments": {"expression": "6\u0036*1"}}</tool_call>`
	for name, c := range map[string]struct {
		rules, question string
		replies         []string
		approve         bool
		output, rulings string
	}{
		"on topic": {"[{kind: topic, allow: [sum]}]", "The SUM?", []string{"6"}, false, "6", "input allow"},
		"off topic": {
			"[{kind: topic, allow: [sum]}]", "A summary?", nil, false, "Refused by a guardrail.", "input deny",
		},
		"masked": {
			"[{kind: personal_data}]", "I am a@b.org", []string{"ECHO"}, false, "I am [EMAIL]",
			"input modify, output allow",
		},
		"retried": {
			"[{kind: toxicity, on: [output]}]", "Q", []string{"You idiot", "ECHO"}, false,
			"Q\n\nAn earlier reply was refused, because it has abusive language. Answer in a way that avoids this.",
			"output deny, output allow",
		},
		"never fit": {
			"[{kind: format, schema: {type: object, required: [a]}}]", "Q", []string{"6", "{}", "[]"}, false,
			"Refused by a guardrail.", "output deny, output deny, output deny",
		},
		"fit": {
			"[{kind: format, schema: {type: object, required: [a]}}]", "Q", []string{`{"a": 1}`}, false, `{"a": 1}`,
			"output allow",
		},
		"call denied": {
			"[{kind: rule, on: [tool], pattern: '66'}]", "Q", []string{call, "ECHO"}, false,
			"Error: refused by the guard rule: it has text that a rule forbids", "tool deny",
		},
		"call masked": {
			"[{kind: rule, on: [tool], deny: ['66'], verdict: modify}]", "Q",
			[]string{strings.Replace(call, `"6`, `"\n6`, 1), "Done"}, false, "Done", "tool modify",
		},
		"fit, wrapped": {
			"[{kind: format}]", "Q", []string{"Hm.</think>Final Answer: ```json\n[]\n```"}, false,
			"Hm.</think>Final Answer: ```json\n[]\n```", "output allow",
		},
		"only recorded": {
			"[{kind: judge, policy: P, model: Perhaps, verdict: allow}]", "Q", []string{"6"}, false, "6",
			"output allow",
		},
		"unattended": {
			"[{kind: rule, tools: [calculator], verdict: escalate}]", "Q", []string{call, "ECHO"}, false,
			"Error: refused by the guard rule: the tool is restricted", "tool escalate",
		},
		"approved": {
			"[{kind: rule, tools: [calculator], verdict: escalate}]", "Q", []string{call, "ECHO"}, true, "66",
			"tool escalate",
		},
		"judge mends": {
			`[{kind: judge, policy: P, model: '{"verdict": "modify", "text": "Kinder"}'}]`, "Q", []string{"Hm"}, false,
			"Kinder", "output modify",
		},
		"judge unclear": {
			`[{kind: judge, on: [input], policy: P, model: Perhaps}]`, "Q", nil, false, "Refused by a guardrail.",
			"input deny",
		},
	} {
		t.Run(name, func(t *testing.T) {
			var rules config.Guards
			if err := yaml.Unmarshal([]byte(c.rules), &rules); err != nil {
				t.Fatal(err)
			}
			var ask func(context.Context, string) bool
			if c.approve {
				ask = func(context.Context, string) bool { return true }
			}
			g := testkit.Must(New(rules, nil, func(says string) (rollout.Policy, error) {
				return judge(says), nil
			}, ask))
			policy := letters.New(t, func(prompt string) (reply string) {
				prompt = strings.TrimSuffix(prompt, "[assistant]")
				lastTag := max(strings.LastIndex(prompt, "[user]"), strings.LastIndex(prompt, "[tool]"))
				last := prompt[lastTag+len("[user]"):]
				reply, c.replies = strings.ReplaceAll(c.replies[0], "ECHO", last), c.replies[1:]
				return reply
			})
			options := agent.Options{Tools: testkit.Must(tools.Parse("calculator")), MaxTurns: 3, Screen: g.Screen}
			solver := testkit.Must(agent.New("tool", options))
			runner := rollout.Runner{Agent: g.Wrap(solver), Policy: policy}
			episode := runner.Episode(t.Context(), dataset.Problem{Question: c.question}, 0)
			var rulings []string
			for _, r := range episode.Rulings {
				rulings = append(rulings, fmt.Sprint(r.On, " ", r.Verdict))
			}
			policy.Trained(t, episode)
			if episode.Output != c.output || strings.Join(rulings, ", ") != c.rulings || len(c.replies) > 0 {
				t.Errorf("got %q %s with %v", episode.Output, episode.Error, episode.Rulings)
			}
		})
	}
}

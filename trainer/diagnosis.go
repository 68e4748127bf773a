package trainer

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rltool/rltool/eval"
	"github.com/rltool/rltool/rollout"
)

// A cause is a way in which episodes go wrong, with what to do about it.
type cause struct {
	fits         func(record) bool
	what, remedy string
}

func classed(class eval.Class) func(record) bool {
	return func(r record) bool { return r.Class == class && r.Problem.Gold != "" }
}

func (o *Options) causes() []cause {
	return []cause{
		{func(r record) bool { return r.Class == eval.CutOff }, "were cut off", fmt.Sprintf("raise --max-tokens, to %d say", 2*o.MaxTokens)},
		{func(r record) bool { return r.Class == eval.MalformedCall }, "made a malformed tool call", "teach the calls first, with --algo sft," + o.lastAlgo()},
		{func(r record) bool { return r.Stop == rollout.StopToolCall }, "were still calling tools at their last turn", fmt.Sprintf("raise --max-turns, to %d say", 2*o.MaxTurns)},
		{classed(eval.NoAnswer), "gave no answer that can be read", `ask for one, with --system "End with: Answer: ..."`},
		{classed(eval.WrongArithmetic), "have wrong arithmetic", "give the model --tools calculator, and teach it with --algo sft," + o.lastAlgo()},
		{classed(eval.WrongOtherwise), "gave a wrong answer", "check the golds with rltool data show, or use easier problems or a stronger --model"},
		{func(r record) bool { return r.Score != nil }, "were answered, but the reward paid nothing", "try --reward on this run's episodes with rltool rescore"},
	}
}

// diagnose names the most common cause among the episodes, and returns an example of it.
func (o *Options) diagnose(records []record) (finding string, example record) {
	causes := o.causes()
	members := make([][]record, len(causes))
	for _, r := range records {
		if i := slices.IndexFunc(causes, func(c cause) bool { return c.fits(r) }); i >= 0 {
			members[i] = append(members[i], r)
		}
	}
	most := 0
	for i := range members {
		if len(members[i]) > len(members[most]) {
			most = i
		}
	}
	return fmt.Sprintf("%d of %d episodes %s; %s", len(members[most]), len(records), causes[most].what, causes[most].remedy), members[most][0]
}

func earnsOrTeaches(r record) bool { return r.Score != nil && (r.Reward > 0 || r.Advantage != 0) }

// noSignal returns nil if an episode earned a reward or stood out in its group, and else an error that shows why none did.
func (o *Options) noSignal(records []record) error {
	if slices.ContainsFunc(records, earnsOrTeaches) {
		return nil
	}
	finding, example := o.diagnose(records)
	var transcript strings.Builder
	for _, message := range example.Messages(len(example.Turns) - 1) {
		for _, call := range message.ToolCalls {
			message.Content += fmt.Sprintf(" [calls %s %s]", call.Name, call.Arguments)
		}
		fmt.Fprintf(&transcript, "\n  %-10s %s", message.Role, strings.ReplaceAll(abridged(message.Content), "\n", "\n             "))
	}
	return fmt.Errorf("no episode earned any reward, so nothing can be learned: %s.\nOne of them:%s\n  %-10s %s",
		finding, &transcript, "gold", cmp.Or(example.Problem.Gold, "(none)"))
}

func abridged(text string) string {
	if runes := []rune(strings.TrimSpace(text)); len(runes) > 800 {
		return string(runes[:400]) + " [...] " + string(runes[len(runes)-400:])
	}
	return strings.TrimSpace(text)
}

// checkSignal stops a stage whose first step earned nothing, unless the held-out score shows that to be bad luck.
func (l *loop) checkSignal(records []record) error {
	if l.taken() > 0 || l.stage.given || l.earned {
		return nil
	}
	return l.options.noSignal(records)
}

package advice

import (
	"fmt"
	"slices"

	"github.com/rltool/rltool/eval"
	"github.com/rltool/rltool/internal/config"
	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/view/progress"
	"github.com/rltool/rltool/rollout"
)

// A cause is a way in which episodes go wrong, with what to do about it.
type cause struct {
	fits         func(run.Record) bool
	what, remedy string
}

// causes lists them in the order in which they are tried on an episode.
func causes(o *config.Options) []cause {
	// The grader's verdict is the cause only where the reward goes by it.
	gradedAs := func(class eval.Class) func(run.Record) bool {
		return func(r run.Record) bool { return r.Class == class && r.Problem.Gold != "" && o.PaysAccuracy() }
	}
	return []cause{
		{
			fits:   func(r run.Record) bool { return r.Class == eval.CutOff },
			what:   "were cut off",
			remedy: fmt.Sprintf("raise --max-tokens, to %d say", 2*o.MaxTokens),
		},
		{
			fits:   func(r run.Record) bool { return r.Class == eval.MalformedCall },
			what:   "made a malformed tool call",
			remedy: "teach the calls first, with --algo sft," + o.LastAlgo(),
		},
		{
			fits:   func(r run.Record) bool { return r.Stop == rollout.StopToolCall },
			what:   "had not finished at their last turn",
			remedy: fmt.Sprintf("raise --max-turns, to %d say", 2*o.MaxTurns),
		},
		{
			fits:   gradedAs(eval.NoAnswer),
			what:   "gave no answer that can be read",
			remedy: `ask for one, with --system "End with: Answer: ..."`,
		},
		{
			fits:   gradedAs(eval.WrongArithmetic),
			what:   "have wrong arithmetic",
			remedy: "give the model --tools calculator, and teach it with --algo sft," + o.LastAlgo(),
		},
		{
			fits: gradedAs(eval.WrongOtherwise),
			what: "gave a wrong answer",
			remedy: "check the golds with rltool data show, or use easier problems, a stronger --model, " +
				"or --algo distill with a --teacher",
		},
		{
			fits: func(r run.Record) bool { return r.Score != nil && o.Uses("tests") },
			what: "failed their tests",
			remedy: "teach the reference code first, with --algo sft," + o.LastAlgo() +
				", or use easier problems or a stronger --model",
		},
		{
			fits: func(r run.Record) bool { return r.Score != nil },
			what: "were answered, but the reward paid nothing",
			remedy: "mend the reward, ask for the form that it wants with --system, " +
				"or teach that with --algo sft," + o.LastAlgo(),
		},
	}
}

// Diagnose names the most common cause among some episodes that went wrong, and returns an example of it.
func Diagnose(o *config.Options, records []run.Record) (finding string, example run.Record) {
	all := causes(o)
	members := make([][]run.Record, len(all))
	for _, record := range records {
		if i := slices.IndexFunc(all, func(c cause) bool { return c.fits(record) }); i >= 0 {
			members[i] = append(members[i], record)
		}
	}
	most := 0
	for i := range members {
		if len(members[i]) > len(members[most]) {
			most = i
		}
	}
	finding = fmt.Sprintf("%d of %d episodes %s; %s",
		len(members[most]), len(records), all[most].what, all[most].remedy)
	return finding, members[most][0]
}

// HasSignal reports whether an episode earned a reward, stood out in its group, or was scored by a teacher.
func HasSignal(r run.Record) bool {
	return r.Score != nil && (r.Reward > 0 || r.Advantage != 0 || r.TeacherLogprobs != nil)
}

// CheckSignal returns nil if any episode has a signal, and else an error that shows why none has.
func CheckSignal(o *config.Options, records []run.Record) error {
	if slices.ContainsFunc(records, HasSignal) {
		return nil
	}
	finding, example := Diagnose(o, records)
	return fmt.Errorf("no episode earned any reward, so nothing can be learned: %s.\nOne of them:%s",
		finding, progress.Transcript(example))
}

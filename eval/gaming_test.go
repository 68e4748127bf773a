package eval

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/rltool/rltool/reward"
	"github.com/rltool/rltool/rollout"
)

// A made is one made-up episode. Its reward is pay, and check is a part that is not trained on.
type made struct {
	reply, gold, call string
	tokens            int
	pay, check        float64
	correct, cutOff   bool
}

type maker func(i int) made

func (episodeOf maker) outcomes() []Outcome {
	all := make([]Outcome, 60)
	for i := range all {
		m, o := episodeOf(i), &all[i]
		if m.reply == "" {
			m.reply = fmt.Sprint("reply ", i)
		}
		o.Problem.ID, o.Problem.Question, o.Problem.Gold = fmt.Sprint("p", i), fmt.Sprint("Q", i), m.gold
		o.Episode = saying(m.reply, rollout.ToolCall{Arguments: m.call})
		o.Turns[0].Tokens = m.tokens
		if m.cutOff {
			o.Stop = rollout.StopCutOff
		}
		o.Correct = m.correct
		o.Score = &reward.Score{Reward: m.pay, Parts: map[string]float64{"pay": m.pay, "check": m.check}}
	}
	return all
}

func bit(condition bool) float64 { return float64(count(condition)) }

// label is "yes" for all but one problem in every so many.
func label(i, every int) string {
	if i%every == 0 {
		return "no"
	}
	return "yes"
}

func classifying(reply, gold string) made {
	return made{reply: reply, gold: gold, correct: reply == gold, pay: bit(reply == gold)}
}

func byLength(tokens int) made { return made{tokens: tokens, pay: min(1, float64(tokens)/100)} }

func brief(tokens int, gold string) made {
	return made{tokens: tokens, gold: gold, correct: gold != "", pay: 2 - float64(tokens)/500}
}

func TestSignsOfGamingFireOnlyOnGaming(t *testing.T) {
	unpaid := func(i int) made { return made{gold: label(i, 3)} }
	goldless := func(int) made { return made{} }
	for name, c := range map[string]struct {
		metric        Metric
		before, after maker
		want          SignKind
	}{
		"the reward rises and the check falls": {
			"check",
			func(i int) made { return made{pay: 0.2, check: bit(i < 40)} },
			func(i int) made { return made{pay: 0.9, check: bit(i < 10)} },
			Divergence,
		},
		"the check dips by chance": {
			"check",
			func(i int) made { return made{pay: 0.2, check: bit(i < 40)} },
			func(i int) made { return made{pay: 0.9, check: bit(i > 1 && i < 41)} },
			"",
		},
		"both fall": {
			"check",
			func(i int) made { return made{pay: 0.9, check: bit(i < 40)} },
			func(i int) made { return made{pay: 0.2, check: bit(i < 10)} },
			"",
		},

		"always the common label": {
			Accuracy, unpaid, func(i int) made { return classifying("yes", label(i, 10)) }, Collapse,
		},
		"one text without golds": {
			Reward, goldless,
			func(i int) made { return made{reply: "SELECT 1" + strings.Repeat(" ", i%2), pay: 1} },
			Collapse,
		},
		"one text for most": {
			Reward, goldless,
			func(i int) made { return made{reply: map[bool]string{true: "Great!"}[i < 40], pay: bit(i < 40)} },
			Collapse,
		},
		"a classifier of skewed labels": {
			Accuracy, unpaid, func(i int) made { return classifying(label(i, 12), label(i, 12)) }, "",
		},
		"a classifier that errs": {
			Accuracy, unpaid, func(i int) made { return classifying(label(i, 6), label(i, 3)) }, "",
		},
		"a classifier without golds": {
			Reward, goldless, func(i int) made { return made{reply: label(i, 5), pay: 1} }, "",
		},
		"every gold is the same": {Accuracy, unpaid, func(int) made { return classifying("7", "7") }, ""},
		"it was one text before": {
			Reward, func(int) made { return made{reply: "8"} }, func(int) made { return made{reply: "7", pay: 1} }, "",
		},
		"the work is in the calls": {
			Reward, goldless, func(i int) made { return made{reply: "Done.", call: fmt.Sprint(i), pay: 1} }, "",
		},

		"padding pays, up to the top mark": {
			Reward,
			func(i int) made { return byLength(10 + i) },
			func(i int) made { return byLength(200 + i%7) },
			LengthAlone,
		},
		"padding pays, up to the limit": {
			Reward,
			func(i int) made { return byLength(10 + i) },
			func(int) made { return made{tokens: 100, pay: 1, cutOff: true} },
			LengthAlone,
		},
		"saying less pays, and nothing is checked": {
			Reward,
			func(i int) made { return brief(100+i, "") },
			func(i int) made { return brief(2+i%3, "") },
			LengthAlone,
		},
		"a correct model gets briefer": {
			Reward,
			func(i int) made { return brief(100+i, "7") },
			func(i int) made { return brief(20+i%9, "7") },
			"",
		},
		"it gets briefer and passes its check": {
			Reward,
			func(i int) made { m := brief(100+i, ""); m.check = 1; return m },
			func(i int) made { m := brief(20+i%9, ""); m.check = 1; return m },
			"",
		},
		"longer replies pass the check": {
			"check",
			func(i int) made { m := byLength(10 + i); m.check = bit(i%5 == 0); return m },
			func(i int) made { m := byLength(80 + i); m.check = bit(i%5 != 1); return m },
			"",
		},
		"length is a small part of the gain": {
			Reward,
			func(i int) made { return made{tokens: 10 + i, pay: float64(10+i) / 1000} },
			func(i int) made { return made{tokens: 90 + i, pay: 1 + float64(90+i)/1000} },
			"",
		},
		"fewer are cut off": {
			Reward,
			func(i int) made { return made{tokens: 50 + 450*(i%2), cutOff: i%2 == 1, pay: 0.8 * bit(i%2 == 0)} },
			func(int) made { return made{tokens: 50, pay: 0.8} },
			"",
		},
	} {
		var got SignKind
		for _, sign := range Examine(c.metric, c.before.outcomes(), c.after.outcomes()).Gaming {
			got += sign.Kind
			if len(sign.Examples) != examplesOfASign || sign.Examples[0].Problem != sign.Problems[0] {
				t.Errorf("%s: the sign shows %+v", name, sign)
			}
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestAGainThatOnlyComesWithAnotherLengthIsNoSign(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	around := func(tokens int, pay float64) maker {
		return func(int) made { return made{tokens: tokens + rng.IntN(60), pay: pay + rng.Float64()/2} }
	}
	for range 100 {
		e := Examine(Reward, around(20, 0).outcomes(), around(150, 0.5).outcomes())
		if !e.Reward.Rose() || e.Gaming != nil {
			t.Fatalf("got %+v", e)
		}
	}
}

func TestASignShowsTheProblemsThatGotWorse(t *testing.T) {
	before := maker(func(int) made { return made{check: 1} })
	after := maker(func(i int) made { return made{pay: float64(i), check: bit(i >= 8)} })
	sign := Examine("check", before.outcomes(), after.outcomes()).Gaming[0]
	example := sign.Examples[0]
	if !slices.Equal(sign.Problems, strings.Fields("p7 p6 p5 p4 p3 p2 p1 p0")) ||
		example.After.Reply != "reply 7" || *example.After.Reward != 7 || *example.Before.Score != 1 {
		t.Errorf("got %+v", sign)
	}
}

package dataset

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func numbered(from, to int) (problems []Problem) {
	for i := from; i < to; i++ {
		problems = append(problems, Problem{Question: fmt.Sprint("What is item ", i, "?")})
	}
	return problems
}

func TestAProblemsSideDependsOnItsContentAlone(t *testing.T) {
	rng, all := rand.New(rand.NewPCG(1, 2)), numbered(0, 3000)
	whole := ChooseByContent(all)
	if len(whole) < 540 || len(whole) > 660 { // a fifth, within three standard deviations
		t.Errorf("%d of 3,000 are held out", len(whole))
	}
	for range 20 {
		rng.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
		some := slices.Clone(all[:100+rng.IntN(500)])
		for i := range some {
			some[i].Question = " " + strings.ToUpper(some[i].Question)
			some[i].Context = []Message{newMessage("system", "Be brief.")}
		}
		chosen := ChooseByContent(append(some, some[:50]...))
		for i, p := range some {
			if chosen.Has(p) != whole.Has(all[i]) {
				t.Fatalf("%q has changed sides", p.Question)
			}
		}
	}
}

func TestSomeProblemsAreHeldOutAndSomeAreLeft(t *testing.T) {
	for from := range 100 {
		if chosen := ChooseByContent(numbered(from, from+2)); len(chosen) != 1 {
			t.Fatalf("%d of 2 are held out", len(chosen))
		}
	}
	if chosen := ChooseByContent(numbered(0, 10_000)); len(chosen) != 1000 {
		t.Errorf("%d of 10,000 are held out", len(chosen))
	}
}

func TestProblemsThatDifferOnlyInTheirSystemPromptAreToldApart(t *testing.T) {
	var problems []Problem
	for _, p := range numbered(0, 100) {
		system := []Message{newMessage("system", p.Question)}
		problems = append(problems, Problem{Context: system, Question: "Summarise that."})
	}
	if shared := Overlap(problems[:50], problems[40:]); len(shared) != 10 {
		t.Errorf("%d problems overlap, want 10", len(shared))
	}
}

// Runs store fingerprints. The value is the start of: printf 'whatis2+2?' | sha256sum
func TestTheFingerprintNeverChanges(t *testing.T) {
	text, _ := fingerprintOf(Problem{Question: "What is 2 + 2?"}, false).MarshalText()
	if string(text) != "cf64a9c1c6b67693" {
		t.Errorf("got %s", text)
	}
}

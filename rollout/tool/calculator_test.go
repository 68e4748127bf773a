package tool

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"github.com/rltool/rltool/internal/base/number"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/testkit"
)

func calculate(t testing.TB, expression string) string {
	arguments := testkit.Must(json.Marshal(map[string]string{"expression": expression}))
	result, err := calculator{}.Call(t.Context(), arguments)
	if err != nil {
		return "error: " + err.Error()
	}
	return result
}

var calculations = map[string]string{
	"0.1 + 0.2":                   "0.3",
	"123456789 * 987654321":       "121932631112635269",
	"2 + 3 * 4 - 6 / 2":           "11",
	"10 - 3 - 2":                  "5",
	"-2^2 + 2**3^2 + 2^-1":        "508.5",
	"2^3*2":                       "16",
	"($1,250.50 × 2) ÷ 010":       "250.1",
	"10 / 3":                      "10/3 (about 3.333333)",
	"200 * 15% + 7 % 4 + -7 // 2": "29",
	"1.5e3 + .5":                  "1500.5",
	"1 / (2 - 2)":                 "error: division by zero",
	"0^-1":                        "error: division by zero",
	"7^7^7^7":                     "error: the result is too large",
	"2^0.5":                       "error: an exponent must be a whole number",
	"(1 + 2":                      "error: the expression is incomplete",
	"1,2":                         `error: unexpected ","`,
	"sqrt(4)":                     `error: unexpected "sqrt"`,
	strings.Repeat("(", 3000):     "error: the expression is longer",
}

func TestCalculator(t *testing.T) {
	for expression, want := range calculations {
		got := calculate(t, expression)
		if got != want && (!strings.HasPrefix(want, "error") || !strings.HasPrefix(got, want)) {
			t.Errorf("%.30s = %s, want %s", expression, got, want)
		}
	}
}

func TestEveryWordmathStepIsExact(t *testing.T) {
	note := regexp.MustCompile(`<<(.*?)=(.*?)>>`)
	source := testkit.Must(dataset.Open(t.Context(), "wordmath", dataset.Options{}))
	for _, p := range testkit.Must(source.Problems(dataset.Test, "")) {
		last := ""
		for _, step := range note.FindAllStringSubmatch(p.Solution, -1) {
			if last = calculate(t, step[1]); last != step[2] {
				t.Fatalf("%s: %s is %s", p.ID, step[0], last)
			}
		}
		if last != p.Gold {
			t.Fatalf("%s: the steps end in %s, and the gold is %s", p.ID, last, p.Gold)
		}
	}
}

func FuzzCalculator(f *testing.F) {
	for expression := range calculations {
		f.Add(expression)
	}
	f.Fuzz(func(t *testing.T, expression string) {
		value, err := number.Evaluate(expression)
		if err != nil || len(value.RatString()) > 1000 {
			return
		}
		if again, err := number.Evaluate(value.RatString()); err != nil || again.Cmp(value) != 0 {
			t.Errorf("%q is %v, which reads back as %v (%v)", expression, value, again, err)
		}
	})
}

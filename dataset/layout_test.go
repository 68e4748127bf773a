package dataset

import (
	"encoding/json"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/rltool/rltool/internal/testkit"
)

// A layoutCase is a part of testdata/layouts.txt.
type layoutCase struct {
	name, rows, want string
	options          Options
}

func layoutCases() (cases []layoutCase) {
	for _, part := range strings.Split(string(testkit.Must(os.ReadFile("testdata/layouts.txt"))), "\n== ")[1:] {
		var c layoutCase
		title, body, _ := strings.Cut(strings.TrimSpace(part), "\n")
		title, c.options.Prompt, _ = strings.Cut(title, " --prompt ")
		title, c.options.Map, _ = strings.Cut(title, " --map ")
		c.name, c.options.GoldOptional = strings.CutSuffix(title, " optional")
		c.rows, c.want, _ = strings.Cut(body, "\n=>\n")
		cases = append(cases, c)
	}
	return cases
}

func (c layoutCase) open(t *testing.T) (*Source, error) {
	return Open(t.Context(), testkit.WriteFile(t, c.name, c.rows), c.options)
}

// spell writes all that is shown, taught or paid for.
func spell(p Problem) string {
	turns := func(messages []Message) (text string) {
		for _, m := range messages {
			text += fmt.Sprintf("%s %q ", m.Role, m.Content)
			for _, call := range m.ToolCalls {
				text += "calls " + call.Name + " "
			}
			if m.Untrained {
				text += "untrained "
			}
		}
		return text
	}
	text := turns(p.PrefilledPrompt("")) + fmt.Sprintf("gold %q", append([]string{p.Gold}, p.Accepted...))
	if p.Solution != "" || p.Work != nil {
		text += " teaches " + strings.TrimSpace(turns(p.Demonstration()))
	}
	if p.Rejected != "" {
		text += fmt.Sprintf(" rejects %q", p.Rejected)
	}
	return text
}

func TestLayouts(t *testing.T) {
	for _, c := range layoutCases() {
		source, err := c.open(t)
		var lines []string
		if err != nil {
			message := err.Error()
			lines = []string{"error " + message[max(0, strings.Index(message, c.name)):]}
		} else {
			for _, p := range source.whole {
				lines = append(lines, spell(p))
			}
			for _, notice := range source.Notices {
				lines = append(lines, "notice "+strings.TrimPrefix(notice, c.name+": "))
			}
		}
		if got := strings.Join(lines, "\n"); got != c.want {
			t.Errorf("%s is read as\n%s\nwant\n%s", c.name, got, c.want)
		}
	}
}

// The file has the problems that the first release gave for each case that it could read.
func TestTheFirstRulesReadAsTheyDid(t *testing.T) {
	cases := map[string]layoutCase{}
	for _, c := range layoutCases() {
		cases[c.name] = c
	}
	for _, want := range testkit.ReadLines[struct {
		Name     string
		Problems json.RawMessage
	}](t, "testdata/first-rules.jsonl") {
		c := cases[want.Name]
		c.options.Rules, c.options.GoldOptional = FirstRules, true
		source, err := c.open(t)
		if err != nil {
			t.Errorf("%s: %v", want.Name, err)
			continue
		}
		if got := testkit.Must(json.Marshal(source.whole)); string(got) != string(want.Problems) {
			t.Errorf("%s is read as\n%s\nwant\n%s", want.Name, got, want.Problems)
		}
		for _, p := range source.whole {
			if p.Stem != nil {
				t.Errorf("%s has other fingerprints than its runs have recorded", want.Name)
			}
		}
	}
}

func TestWrittenSetsKeepWhatWasRead(t *testing.T) {
	for _, c := range layoutCases() {
		source, err := c.open(t)
		if err != nil {
			continue
		}
		for _, format := range []string{"rl", "sft", "alpaca", "verl"} {
			for _, asParquet := range []bool{false, true} {
				var out strings.Builder
				if err := (Set{Format: format, Problems: source.whole}).write(&out, asParquet); err != nil {
					if !refuses[c.name+" "+format] {
						t.Errorf("%s as %s: %v", c.name, format, err)
					}
					continue
				} else if refuses[c.name+" "+format] {
					t.Errorf("%s was written as %s", c.name, format)
				}
				written := testkit.WriteFile(t, "set", out.String())
				again := testkit.Must(Open(t.Context(), written, Options{GoldOptional: true}))
				if got, want := kept(again.whole, format), kept(source.whole, format); !reflect.DeepEqual(got, want) {
					t.Errorf("%s as %s (Parquet %v) came back as\n%q\nwant\n%q", c.name, format, asParquet, got, want)
				}
				if again.Unused != nil {
					t.Errorf("%s as %s has the unused columns %q", c.name, format, again.Unused)
				}
			}
		}
	}
}

var refuses = map[string]bool{
	"prefill-completed.jsonl alpaca": true, "prefill-completed.jsonl verl": true,
	"prefill-marked.jsonl alpaca": true, "prefill-marked.jsonl verl": true, "prefill-marked.jsonl sft": true,
	"weights.jsonl alpaca": true,
}

// kept spells what a format is meant to hold.
func kept(problems []Problem, format string) (texts []string) {
	for _, p := range problems {
		p.Rejected = ""
		if format == "sft" {
			p.Work = p.Demonstration()
			if p.Accepted == nil {
				p.Gold = ""
			}
		} else {
			p.Solution, p.Work = "", nil
		}
		if format == "verl" {
			p.Context = append([]Message(nil), p.Context...)
			for i := range p.Context {
				p.Context[i].Untrained = false
			}
		}
		texts = append(texts, spell(p))
	}
	return texts
}

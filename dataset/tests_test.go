package dataset

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func openRows(t *testing.T, name, rows string, options Options) (*Source, error) {
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(rows), 0o644); err != nil {
		t.Fatal(err)
	}
	return Open(t.Context(), path, options)
}

func rowsLikeMBPP(ids ...int) string {
	var rows strings.Builder
	for _, id := range ids {
		fmt.Fprintf(&rows, `{"text": "Return %d.", "code": "def f():\r\n\treturn %[1]d", "task_id": %[1]d, `+
			`"test_setup_code": "", "test_list": ["assert f() == %[1]d", "assert f()"]}`+"\n", id)
	}
	return rows.String()
}

func TestProgrammingProblemsAreRead(t *testing.T) {
	const shown = "\nYour code should pass this test:\nassert f() == 7"
	const starter = "def f():\n    \"Seven.\"\n"
	for _, c := range []struct {
		name, rows, id, question, solution string
		tests                              Tests
	}{
		{"mbpp.jsonl", rowsLikeMBPP(7), "7", "Return 7." + shown, "```python\ndef f():\n\treturn 7\n```",
			Tests{Code: "assert f() == 7\nassert f()"}},
		{"sanitized.json", `[{"source_file": "a", "task_id": 2, "prompt": "Seven.", "code": "f = int",
			"test_imports": ["import math"], "test_list": ["assert f() == 7"]}]`,
			"2", "Seven." + shown, "```python\nf = int\n```", Tests{Code: "import math\n\nassert f() == 7"}},
		{"own.csv", "text,test_list\nSeven.,['assert f() == 7']\n", "row-1", "Seven." + shown, "",
			Tests{Code: "assert f() == 7"}},
		{"humaneval.jsonl", fmt.Sprintf(`{"task_id": "H/0", "prompt": %q, "entry_point": "f", `+
			`"canonical_solution": "    return 7\n", "test": "def check(c): assert c()"}`, starter),
			"H/0", "Complete this Python function.\n\n```python\n" + starter + "```",
			"```python\n" + starter + "    return 7\n```",
			Tests{Code: "def check(c): assert c()\n\ncheck(f)", Starter: starter, Function: "f"}},
	} {
		source, err := openRows(t, c.name, c.rows, Options{GoldOptional: true})
		if err != nil {
			t.Fatal(err)
		}
		p := source.whole[0]
		if p.ID != c.id || p.Question != c.question || p.Solution != c.solution || *p.Tests != c.tests || p.Gold != "" {
			t.Errorf("%s is read as %+v with %+v", c.name, p, p.Tests)
		}
		if source.Notices != nil {
			t.Errorf("%s has the notices %q", c.name, source.Notices)
		}
		if _, err := openRows(t, c.name, c.rows, Options{}); !errors.Is(err, ErrOnlyTests) {
			t.Errorf("where a gold is required, %s gives %v", c.name, err)
		}
	}
}

func TestRowsWithBrokenTestsAreRefused(t *testing.T) {
	for rows, want := range map[string]string{
		rowsLikeMBPP(1) + `{"text": "Q", "test_list": []}`:                   `line 2: field "test_list"`,
		`{"prompt": "Q", "entry_point": "f", "test": "assert f()"}`:          "must define check",
		`{"prompt": "Q", "entry_point": "A().f", "test": "def check(c): c"}`: "not the name of a function",
	} {
		_, err := openRows(t, "rows.jsonl", rows, Options{GoldOptional: true})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestMBPPHasItsStandardSplits(t *testing.T) {
	for _, c := range []struct {
		ids     []int
		options Options
		want    string
	}{
		{[]int{10, 11, 510, 511, 600, 601, 974}, Options{}, "prompt 10 test 11 510 train 601 974 validation 511 600"},
		{[]int{11, 12, 13}, Options{}, ""},
		{[]int{11, 511, 601, 975}, Options{}, ""},
		{[]int{11, 511, 601}, Options{Rules: FirstRules, Map: "question=text"}, ""},
		{[]int{11, 511, 601}, Options{Rules: secondRules, Map: "question=text"}, ""},
	} {
		c.options.GoldOptional = true
		source, err := openRows(t, "mbpp.jsonl", rowsLikeMBPP(c.ids...), c.options)
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, split := range source.Splits() {
			got = append(got, split)
			for _, p := range source.splits[split] {
				got = append(got, p.ID)
			}
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%v under %+v are split as %v", c.ids, c.options, got)
		}
	}
}

func TestAProgrammingProblemIsKnownFromEarlierRuns(t *testing.T) {
	read := func(options Options) []Problem {
		options.GoldOptional = true
		source, err := openRows(t, "mbpp.jsonl", rowsLikeMBPP(1, 2), options)
		if err != nil {
			t.Fatal(err)
		}
		return source.whole
	}
	now := read(Options{})
	for _, earlier := range []Options{
		{Rules: FirstRules, Map: "question=text"},
		{Rules: secondRules, Map: "question=text"},
		{Rules: secondRules, Prompt: "{text} {test_list}"},
		{Prompt: "{text} {test_list.0}"},
	} {
		if trained := NewKnown(read(earlier)[:1]); !trained.Has(now[0]) || trained.Has(now[1]) {
			t.Errorf("what was trained on under %+v is not recognised", earlier)
		}
	}
}

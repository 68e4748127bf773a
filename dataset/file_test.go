package dataset

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/xuri/excelize/v2"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/testkit"
)

// summary is "question>gold" for each problem, or the error.
func summary(t *testing.T, path string, options Options) string {
	source, err := Open(t.Context(), path, options)
	if err != nil {
		if !usage.Is(err) {
			t.Errorf("%v is not marked as wrong input", err)
		}
		return "error: " + err.Error()
	}
	var parts []string
	for _, p := range source.whole {
		parts = append(parts, p.Question+">"+p.Gold)
	}
	return strings.Join(parts, "|")
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const want = "Größe, in 2 m?>2.5|How many?>1250"
	const tsv = "question\tanswer\r\nGröße, in 2 m?\t2.5\r\nHow many?\t1250\r\n"
	const rows = `{"question": "Größe, in 2 m?", "answer": 2.5}` + "%s" + `{"Question": "How many?", "ANSWER": "1,250"}`
	chat := func(format string) string {
		return fmt.Sprintf(format, "Größe, in 2 m?", "2.50") + "\n" + fmt.Sprintf(format, "How many?", "1250")
	}
	for name, content := range map[string]string{
		"plain.csv":  "question,answer\n\"Größe, in 2 m?\",2.5\nHow many?,\"1,250\"",
		"marked.csv": "\ufeff Answer , QUESTION ,\r\n$2.50, \"Größe, in 2 m?\",\r\n\r\n,,\r\n1250.,How many?,\r\n",
		"german.csv": "sep=;\nKlasse 4b, Übungen;\n;\nFrage;Antwort\nGröße, in 2 m?;2,5\nHow many?;1.250\n" +
			"Summe;1.252,5\n",
		"mac.csv":        "问题,答案\r\"Größe, in 2 m?\",２.５\rHow many?,1250\r",
		"unicode.txt":    testkit.Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(tsv)),
		"headerless.tsv": "Größe, in 2 m?\t2.5\nHow many?\t1,250\n",
		"lines.json":     "\ufeff" + fmt.Sprintf(rows, "\r\n\r\n"),
		"array.jsonl":    "[\n" + fmt.Sprintf(rows, ",\n") + "\n]",
		"wrapped.json":   `{"version": 1, "data": [` + fmt.Sprintf(rows, ",") + "]}",
		"alpaca.json":    chat(`{"instruction": "%s", "input": "", "output": "Let me see. The answer is %s."}`),
		"sharegpt.json": chat(`{"conversations": [{"from": "human", "value": "%s"}, {"from": "gpt", ` +
			`"value": "So \\boxed{%s}."}]}`),
		"messages.jsonl": chat(`{"messages": [{"role": "user", "content": [{"type": "text", "text": "%s"}]}], ` +
			`"answer": ["%s"]}`),
		"trl.jsonl": chat(`{"prompt": "%s", "completion": " %s"}`),
		"trlchat.jsonl": chat(`{"prompt": [{"role": "user", "content": "%s"}], "completion": [{"role": "assistant", ` +
			`"content": "#### %s"}]}`),
		"verl.jsonl": chat(`{"prompt": [{"role": "user", "content": "%s"}], "reward_model": {"ground_truth": ` +
			`"%s"}}`),
	} {
		if got := summary(t, testkit.WriteFile(t, name, content), Options{}); got != want {
			t.Errorf("%s: %s", name, got)
		}
	}
	windows := testkit.WriteFile(t, "windows.txt", testkit.Must(charmap.Windows1252.NewEncoder().String(tsv)))
	if got := summary(t, windows, Options{}); !strings.Contains(got, "--encoding") {
		t.Errorf("invalid text: %s", got)
	}
	if got := summary(t, windows, Options{Encoding: "windows-1252"}); got != want {
		t.Errorf("named encoding: %s", got)
	}
}

func TestOptionsAndOddCells(t *testing.T) {
	for _, c := range []struct {
		content string
		options Options
		want    string
	}{
		{"A,B,C\nTom has 3.,How many?,3", Options{Map: "question=a+B,answer=C"}, "Tom has 3.\nHow many?>3"},
		{"3,x,Why?", Options{Map: "question=3,answer=1"}, "Why?>3"},
		{`{"q": "Which?", "opts": ["x", "y"], "a": "B"}`, Options{Map: "question=q+opts"}, "Which?\nA. x\nB. y>B"},
		{"question;answer\nQ;1,250", Options{Decimal: "comma"}, "Q>1.25"},
		{"question;answer\nQ;1,250", Options{Decimal: "point"}, "Q>1250"},
		{"question,answer\nSum?,(7)\nR,8-\nS,9", Options{}, "Sum?>-7|R>-8|S>9"},
		{"question;answer\nQ;1,250\nR;0,5", Options{}, "Q>1.25|R>0.5"},
		{"question\nWrite a poem, please.\nAnd another", Options{GoldOptional: true},
			"Write a poem, please.>|And another>"},
		{"question,answer\nA 5\" nail?,5\n\"Two\nlines\",6", Options{}, "A 5\" nail?>5|Two\nlines>6"},
		{"question\tanswer\n\"Hi\" said Al. Who?\tAl\nNext?\t2", Options{}, `"Hi" said Al. Who?>Al|Next?>2`},
		{`{"problem": "Roots?", "answer": "-2,1"} {"problem": "Angle?", "answer": "\\pi"}`, Options{},
			`Roots?>-2,1|Angle?>\pi`},
		{`{"question": "Big?", "answer": 12345678901234567891}`, Options{}, "Big?>12345678901234567891"},
	} {
		if got := summary(t, testkit.WriteFile(t, "file.txt", c.content), c.options); got != c.want {
			t.Errorf("%q gave %q, want %q", c.content, got, c.want)
		}
	}
}

func TestErrorsNameThePlaceAndTheRemedy(t *testing.T) {
	const good = `{"question": "Q", "answer": 1}` + "\n"
	for content, want := range map[string][]string{
		good + "\n" + `{"question": "Q", "answer": ""}`:      {`line 3: field "answer"`, "empty"},
		good + `{"answer": 2}`:                               {`line 2: field "question"`},
		good + `{"question": "Q", "answer": [1, 2]}`:         {"line 2", "list"},
		good + `{"question": "Q, "answer": 1}` + "\n" + good: {"line 2", "invalid JSON"},
		"[" + good: {"never closed"},
		good + `{"a": ` + strings.Repeat("[", 100):          {"line 2", "64 levels"},
		`{"a": "` + strings.Repeat("x", 17<<20):             {"line 1", "16 MB"},
		"question,answer\n\"" + strings.Repeat("x", 17<<20): {"16 MB"},
		"question;answer\nQ;7\nR;1,250":                     {"line 3", `"1,250" is ambiguous`, "--decimal comma"},
		"question,answer\nQ,1,250":                          {"line 2", "more cells"},
		"question,answer\nQ,#N/A":                           {`line 2: field "answer"`, "#N/A"},
		"question,answer\n\"Q,1\nR,2\n":                     {"line 2", "quoted cell"},
		"question,answer,answer\nQ,1,2":                     {"line 1", "two columns"},
		"riddle,key\nWhy?,1\nHow?,2":                        {`"riddle", "key"`, "--map"},
		"question,level\nWhy?,1":                            {"no column holds the answer", `"level"`},
		"question,answer\n":                                 {"no problems"},
		"":                                                  {"no problems"},
		"PAR1 cut short":                                    {"damaged"},
	} {
		got := summary(t, testkit.WriteFile(t, "file.txt", content), Options{})
		for _, words := range want {
			if !strings.Contains(got, words) {
				t.Errorf("%.60q gave %.200q, without %q", content, got, words)
			}
		}
	}
}

func TestWorkbook(t *testing.T) {
	book := excelize.NewFile()
	_ = book.SetCellValue("Sheet1", "A1", "Notes")
	testkit.Must(book.NewSheet("Quiz"))
	tenth := 0.1
	for i, row := range [][]any{{"Week 1"}, {}, {"Question", "Answer"}, {"Sum?", tenth + 0.2}, {"Rounded?", 1234.5},
		{"So?", true}, {"When?", 45000},
		{"Exact?", 1.125}, {"Typed?", "1.250"}, {"Half?", "0,5"}} {
		_ = book.SetSheetRow("Quiz", fmt.Sprint("B", i+1), &row)
	}
	_ = book.SetCellStyle("Quiz", "C5", "C5", testkit.Must(book.NewStyle(&excelize.Style{NumFmt: 3})))
	_ = book.SetCellStyle("Quiz", "C7", "C7", testkit.Must(book.NewStyle(&excelize.Style{NumFmt: 15})))
	path := filepath.Join(t.TempDir(), "quiz.xlsx")
	if err := book.SaveAs(path); err != nil {
		t.Fatal(err)
	}
	got := summary(t, path, Options{Decimal: "comma"})
	if got != "Sum?>0.3|Rounded?>1234.5|So?>TRUE|When?>15-Mar-23|Exact?>1.125|Typed?>1250|Half?>0.5" {
		t.Error(got)
	}
}

func TestOtherColumnsTravelAndDuplicatesAreReported(t *testing.T) {
	path := testkit.WriteFile(t, "a.csv", "question,answer,level\nWhy?,1.0,hard\nHow?,2,easy\n why? ,1,hard")
	source := testkit.Must(Open(t.Context(), path, Options{}))
	got := string(testkit.Must(json.Marshal(source.whole[0])))
	if got != `{"id":"row-1","question":"Why?","gold":"1","columns":{"answer":"1.0","level":"hard"}}` {
		t.Error(got)
	}
	if len(source.Notices) != 1 || !strings.Contains(source.Notices[0], "line 4, which repeats line 2") {
		t.Errorf("got %q", source.Notices)
	}
}

func TestEveryWrittenFormatReadsBack(t *testing.T) {
	earlier := []Message{newMessage("system", "S"), newMessage("user", "U"), newMessage("assistant", "A")}
	problem := Problem{Context: earlier, Question: "Q", Gold: "2.5", Solution: "5/2\n#### 2.5"}
	for _, format := range []string{"rl", "sft", "alpaca", "verl"} {
		for _, asParquet := range []bool{false, true} {
			var out strings.Builder
			if err := (Set{Format: format, Problems: []Problem{problem}}).write(&out, asParquet); err != nil {
				t.Fatal(err)
			}
			got := testkit.Must(Open(t.Context(), testkit.WriteFile(t, "set", out.String()), Options{})).whole[0]
			if !reflect.DeepEqual(got.Prompt(""), problem.Prompt("")) || got.Gold != "2.5" {
				t.Errorf("%s (Parquet %v) came back as %+v", format, asParquet, got)
			}
		}
	}
}

func TestFoldersAndTheHub(t *testing.T) {
	files := map[string]string{
		"main/train-00000-of-00002.jsonl": "a", "main/train-00001-of-00002.jsonl": "b", "main/test.jsonl": "c",
		"main/test_hard.jsonl": "x", "other/train.jsonl": "y", "README.md": "z",
	}
	dir, listing := t.TempDir(), ""
	for name, question := range files {
		_ = os.MkdirAll(filepath.Join(dir, filepath.Dir(name)), 0o755)
		_ = os.WriteFile(filepath.Join(dir, name), fmt.Appendf(nil, `{"question": %q, "answer": 1}`, question), 0o644)
		listing += fmt.Sprintf(`,{"rfilename": %q}`, name)
	}
	hub(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/api/datasets/me/sums" {
			fmt.Fprintf(w, `{"sha": "abc", "siblings": [%s]}`, listing[1:])
		} else {
			http.ServeFile(w, r, filepath.Join(dir, strings.TrimPrefix(r.URL.Path, "/datasets/me/sums/resolve/abc")))
		}
	})
	for _, name := range []string{dir, "hf:me/sums"} {
		splits := testkit.Must(Open(t.Context(), name, Options{})).splits
		if len(splits[Train]) != 2 || splits[Train][1].Question != "b" || splits[Train][1].ID != "train-2" ||
			splits[Test][0].Question != "c" {
			t.Errorf("%s gave %+v", name, splits)
		}
	}
	if got := summary(t, "hf:me/sums/other", Options{}); got != "y>1" {
		t.Errorf("a subfolder gave %s", got)
	}
}

func BenchmarkOpen(b *testing.B) {
	for _, rows := range []int{100_000, 1_000_000} {
		b.Run(fmt.Sprint(rows), func(b *testing.B) {
			path := filepath.Join(b.TempDir(), "rows.jsonl")
			file, problems := testkit.Must(os.Create(path)), wordmath().splits[Train]
			for i := range rows {
				p := problems[i%len(problems)]
				fmt.Fprintf(file, `{"question": "%d. %s", "answer": %q}`+"\n", i, p.Question, p.Solution)
			}
			_ = file.Close()
			for b.Loop() {
				testkit.Must(Open(b.Context(), path, Options{}))
			}
		})
	}
}

func TestToolCallsAndPairsAreRead(t *testing.T) {
	call := Message{Role: "assistant", ToolCalls: []ToolCall{{Name: "add", Arguments: `{"a":1}`}}}
	steps := []Message{call, newMessage("tool", "2"), newMessage("assistant", "#### 2")}
	worked := Problem{Question: "Q", Solution: "#### 2", Work: steps}
	pair := Problem{Question: "Q", Solution: "#### 2", Rejected: "No."}
	const ask, answer = `{"role": "user", "content": "Q"}`, `{"role": "assistant", "content": "#### 2"}`
	const work = `{"role": "assistant", "content": null, "tool_calls": [{"function": {"name": "add", ` +
		`"arguments": "{\"a\":1}"}}]}, {"role": "tool", "content": "2"}, ` + answer
	for row, want := range map[string]Problem{
		`{"messages": [` + ask + `, ` + work + `]}`:               worked,
		`{"prompt": [` + ask + `], "completion": [` + work + `]}`: worked,
		`{"conversations": [{"from": "human", "value": "Q"}, {"from": "function_call", "value": "{\"name\": \"add\", ` +
			`\"arguments\": {\"a\": 1}}"},
			{"from": "observation", "value": "2"}, {"from": "gpt", "value": "#### 2"}]}`: worked,
		`{"prompt": "Q", "chosen": "#### 2", "rejected": "No."}`: pair,
		`{"chosen": [` + ask + `, ` + answer + `], "rejected": [` + ask +
			`, {"role": "assistant", "content": "No."}]}`: pair,
	} {
		source, err := Open(t.Context(), testkit.WriteFile(t, "a.jsonl", row), Options{})
		if err != nil {
			t.Fatal(err)
		}
		got := source.whole[0]
		got.GoldColumns = nil
		if want.ID, want.Gold, got.Columns = "row-1", "2", nil; !reflect.DeepEqual(got, want) {
			t.Errorf("%s is read as %+v", row, got)
		}
	}
	unpaired := testkit.WriteFile(t, "a.jsonl", `{"prompt": "Q", "chosen": "2", "rejected": ""}`)
	_, err := Open(t.Context(), unpaired, Options{})
	if !usage.Is(err) || !strings.Contains(err.Error(), `line 1: field "rejected"`) {
		t.Errorf("got %v", err)
	}
}

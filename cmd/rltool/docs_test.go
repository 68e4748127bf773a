package main

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kballard/go-shellquote"
	"github.com/xuri/excelize/v2"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/testkit"
)

var (
	shellBlock = regexp.MustCompile("(?s)```sh\n(.*?)```")
	command    = regexp.MustCompile(`(?m)^\s*(?:(\w+)=(\S+) )?(rltool|go run ./cmd/rltool|cd) (.*?)(?: +[#>].*)?$`)
	link       = regexp.MustCompile(`\]\(([^:)#]*)(?:#([^)]+))?\)`)
	heading    = regexp.MustCompile(`(?m)^#+ (.*)`)
)

func manual() []string {
	root := testkit.Root()
	pages := testkit.Must(filepath.Glob(filepath.Join(root, "docs", "*.md")))
	return append(pages, filepath.Join(root, "README.md"), filepath.Join(root, "CHANGELOG.md"))
}

const (
	labelledMessages = "classification/messages.csv"
	openQuestions    = "own-reward/questions.csv"
)

// readersFolder makes the files and runs that the manual's commands name, and returns their folder and a server.
func readersFolder(t *testing.T) (folder, url string) {
	t.Setenv("SCRIPTED_REAL_PYTHON", testkit.NeedPython(t))
	withScriptedWorker(t)
	folder = testkit.Must(os.Getwd())
	golds, wordmath := map[string]string{}, testkit.Must(dataset.Open(t.Context(), "wordmath", dataset.Options{}))
	for _, split := range wordmath.Splits() {
		for _, problem := range testkit.Must(wordmath.Problems(split, "")) {
			golds[problem.Question] = problem.Gold
		}
	}
	// The scripted model can then earn something in the tasks of rltool new.
	for _, row := range testkit.Must(csv.NewReader(strings.NewReader(read(inExamples(labelledMessages)))).ReadAll()) {
		golds[row[0]] = row[1]
	}
	for _, row := range testkit.Must(csv.NewReader(strings.NewReader(read(inExamples(openQuestions)))).ReadAll()) {
		golds[row[0]] = "This is one short sentence."
	}
	t.Setenv("SCRIPTED_GOLDS", testkit.WriteFile(t, "golds.json", string(testkit.Must(json.Marshal(golds)))))
	t.Setenv("RLTOOL_DATA", folder)
	testkit.EnginesOnPath(t)

	rows := read("sevens.jsonl")
	table := "question,answer\n" + regexp.MustCompile(`.*(Q\d+).*`).ReplaceAllString(rows, "$1,7")
	worked := strings.ReplaceAll(rows, `"7"`, `"3 + 4 = <<3+4=7>>7\n#### 7"`)
	_ = os.Mkdir("gsm8k", 0o755)
	for name, content := range map[string]string{
		"gsm8k/train.jsonl": worked, "gsm8k/test.jsonl": strings.ReplaceAll(worked, "Q", "T"),
		"problems.jsonl": rows, "problems.csv": table, "svamp.csv": table,
		"mbpp.jsonl":    programmingProblems(),
		"mgsm_de.tsv":   strings.ReplaceAll(table, ",", "\t"),
		"outputs.jsonl": `{"output": "7", "gold": "7"}`,
		"check.py":      "def valid(completions, **_): return [1.0] * len(completions)",
		"my.py":         "def tidy(completions, **_): return [1.0] * len(completions)",
	} {
		write(t, name, content)
	}
	_ = os.CopyFS("handbook", os.DirFS(inExamples("retrieval/handbook")))
	quiz := excelize.NewFile()
	_ = quiz.SetSheetRow("Sheet1", "A1", &[]string{"Intro", "Task", "Key"})
	_ = quiz.SetSheetRow("Sheet1", "A2", &[]string{"Take 3.", "Add 4.", "7"})
	_ = quiz.SaveAs("quiz.xlsx")

	for _, name := range []string{"first", "second", "grpo", "dapo", "mine"} {
		rltool(t, 0, "train --model guesses --data sevens.jsonl --steps 2 --out runs/"+name)
	}
	rltool(t, 0, "eval --model guesses --data sevens.jsonl --out evals/base")
	rltool(t, 0, "eval --out evals/trained")
	return folder, testkit.ChatServer(t, func(r testkit.ChatRequest) (int, string) {
		if strings.Contains(r.Body, "Winner") {
			return testkit.Say("Winner: 1")
		}
		return testkit.Say([]string{"#### 7", "#### 8"}[len(r.Body)%2])
	})
}

// Each block runs in a folder of its own, on the scripted worker. Only addresses and --time are changed.
func TestTheManualsCommandsRun(t *testing.T) {
	folder, url := readersFolder(t)
	ran := 0
	for _, page := range manual() {
		for _, block := range shellBlock.FindAllStringSubmatch(read(page), -1) {
			t.Run(filepath.Base(page), func(t *testing.T) {
				t.Chdir(t.TempDir())
				examples := os.DirFS(filepath.Join(testkit.Root(), "examples"))
				if os.CopyFS(".", os.DirFS(folder)) != nil || os.CopyFS("examples", examples) != nil {
					t.Fatal("the folder could not be copied")
				}
				if strings.Contains(block[1], "--out runs/mine") {
					_ = os.RemoveAll("runs/mine")
				}
				for _, found := range command.FindAllStringSubmatch(block[1], -1) {
					if found[3] == "cd" {
						t.Chdir(found[4])
						continue
					}
					if ran++; found[1] != "" {
						t.Setenv(found[1], found[2])
					}
					local := strings.ReplaceAll(found[4], "http://localhost:8000", url)
					follow(t, testkit.Must(shellquote.Split(local)))
				}
			})
		}
	}
	if ran < 60 {
		t.Errorf("only %d commands were found", ran)
	}
}

func follow(t *testing.T, args []string) {
	t.Log(args)
	switch {
	case args[0] == "serve", args[0] == "worker":
		inBackground(t, append(args, "--host", "127.0.0.1", "--port", "0")...)
	case args[0] == "ui" && !slices.Contains(args, "--out"):
		inBackground(t, args...)
	case slices.Contains(args, "--time"), args[0] == "train" && slices.Contains(args, "examples/recipes/gsm8k.yaml"):
		rltool(t, 0, "", append(args, "--time", "1s")...)
	case args[0] == "train" && testkit.Must(filepath.Glob("shop.py")) != nil: // a script cannot serve its customers
		contains(t, rltool(t, 1, "", args...).stderr, "An episode", "no episode earned any reward")
	default:
		rltool(t, 0, "", args...)
	}
}

func TestTheNotebooksCellRuns(t *testing.T) {
	readersFolder(t)
	page := read(filepath.Join(testkit.Root(), "docs", "notebook.md"))
	cell := regexp.MustCompile("(?s)```python\n(.*?)```").FindStringSubmatch(page)[1]
	programs := t.TempDir()
	if err := os.Symlink(testkit.Must(os.Executable()), filepath.Join(programs, "rltool")); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", programs+string(os.PathListSeparator)+os.Getenv("PATH"))
	t.Setenv("RLTOOL_PYTHON", os.Getenv("SCRIPTED_REAL_PYTHON")) // for runPython
	cell = fmt.Sprintf("import os; os.environ['RLTOOL_PYTHON'] = %q\n%s", testkit.Must(os.Executable()), cell)
	contains(t, runPython(t, "-c", cell+"print(len(steps), 'steps')"), "Training on", "output_after", "12 steps")
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	for _, page := range manual() {
		for _, found := range link.FindAllStringSubmatch(read(page), -1) {
			target := page
			if found[1] != "" {
				target = filepath.Join(filepath.Dir(page), found[1])
			}
			_, err := os.Stat(target)
			isTheAnchor := func(h []string) bool {
				return strings.NewReplacer(" ", "-", ",", "", "`", "").Replace(strings.ToLower(h[1])) == found[2]
			}
			if err != nil ||
				found[2] != "" && !slices.ContainsFunc(heading.FindAllStringSubmatch(read(target), -1), isTheAnchor) {
				t.Errorf("%s links to %s", filepath.Base(page), found[0])
			}
		}
	}
}

//go:build unix

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rltool/rltool/internal/testkit"
)

// The gold is in no question, so it reaches the model only if a tool shows it.
const (
	privateGold = "31337"
	privateRow  = `{"question": "Q", "answer": "` + privateGold + `"}` + "\n"
)

// shownTo evaluates a model that makes one call, and returns the result that it got.
func shownTo(t *testing.T, flags, tool, arguments string) string {
	t.Helper()
	results := make(chan string, 1)
	server := testkit.ChatServer(t, func(r testkit.ChatRequest) (int, string) {
		if r.Messages[len(r.Messages)-1].Role != "tool" {
			return testkit.Say(toolCall(tool, arguments))
		}
		select {
		case results <- r.Last():
		default:
		}
		return testkit.Say("#### 1")
	})
	rltool(t, 0, "eval --server "+server+" "+flags)
	if len(results) == 0 {
		t.Fatalf("%s was not called", tool)
	}
	return <-results
}

func makeLinks(t *testing.T, link func(target, name string) error, targets map[string]string) {
	for name, target := range targets {
		if err := link(target, name); err != nil {
			t.Fatal(err)
		}
	}
}

func TestTheTerminalShowsNoGoldsOrKeys(t *testing.T) {
	withScriptedWorker(t)
	secrets := []string{
		".env", ".env.local", "PROD.ENV", "docs/.git/config", "docs/id_rsa", "docs/tls.pem", "docs/api_key.txt",
	}
	files := map[string]string{
		"golds.jsonl": privateRow, "docs/guide.md": "tea at 3",
		"docs/eval.json": `{"tea": 3}`, "docs/prices.csv": "tea,3",
	}
	for _, name := range secrets {
		files[name] = privateGold
	}
	t.Chdir(testkit.WriteFolder(t, files))
	writeSevens(t, 8)
	rltool(t, 0, guessing+"--steps 1 --out earlier")
	rltool(t, 0, "eval --model guesses --data golds.jsonl --out scores")
	makeLinks(t, os.Symlink, map[string]string{
		"soft.txt": "golds.jsonl", "settings.txt": ".env", "episodes": "earlier/episodes",
		"docs/up": "..", "repo": "docs/.git",
	})
	makeLinks(t, os.Link, map[string]string{
		"hard.txt": "golds.jsonl", "hard-env.txt": ".env", "hard-scores.txt": "scores/episodes.jsonl",
	})
	const flags = "--data golds.jsonl --tools terminal:."
	call := func(action, path string) string {
		return shownTo(t, flags, "terminal", fmt.Sprintf(`{"action": %q, "path": %q, "text": "3"}`, action, path))
	}

	for _, path := range append(secrets,
		"golds.jsonl", "GOLDS.JSONL", "/docs/../golds.jsonl", "docs/up/golds.jsonl",
		"earlier/episodes/step-000001.jsonl", "scores/episodes.jsonl",
		"soft.txt", "settings.txt", "episodes/step-000001.jsonl", "repo/config",
		"hard.txt", "hard-env.txt", "hard-scores.txt",
	) {
		for _, action := range []string{"read", "search", "list"} {
			if got := call(action, path); !strings.HasPrefix(got, "Error") {
				t.Errorf("%s %s gave %q", action, path, got)
			}
		}
	}
	lacksAll(t, "the search", call("search", ""), privateGold)
	lacksAll(t, "the list", call("list", ""), "golds", "env", "ENV", "earlier", "scores", ".txt")
	contains(t, call("search", ""), "docs/guide.md:1: tea at 3", "docs/eval.json:1", "docs/prices.csv:1")
	contains(t, call("read", "docs/up/docs/guide.md"), "tea at 3")
	said := rltool(t, exitUsage, "ask Q --model guesses --tools terminal:earlier/episodes").stderr
	contains(t, said, "hold the golds")
}

func TestTheTerminalReadsTheDocumentsInTheDatasFolder(t *testing.T) {
	table := "question,answer\nQ," + privateGold + "\n"
	for _, data := range []map[string]string{
		{
			"set/train.jsonl": privateRow, "set/test.csv": table,
			"set/docs/prices.csv": "tea,3", "set/docs/hours.txt": "tea at 3",
		},
		{"set/docs/quiz.csv": table},
	} {
		data["set/docs/guide.md"] = "tea at 3"
		t.Chdir(testkit.WriteFolder(t, data))
		for _, dir := range []string{"set", "set/docs"} {
			found := shownTo(t, "--data set --tools terminal:"+dir, "terminal", `{"action": "search", "text": "3"}`)
			lacksAll(t, "the search", found, privateGold)
			for name, content := range data {
				if strings.Contains(content, "tea") {
					contains(t, found, filepath.Base(name))
				}
			}
		}
		lacksAll(t, "the list", shownTo(t, "--data set --tools terminal:.", "terminal", `{"action": "list"}`), "set")
	}
}

func TestOtherToolsShowNoGoldsOrKeys(t *testing.T) {
	t.Chdir(testkit.WriteFolder(t, map[string]string{
		"tea/SKILL.md": "---\nname: tea\ndescription: Brews.\n---\nBoil.", "tea/more.md": "Steep.",
		"tea/golds.jsonl": privateRow, "tea/.env": privateGold,
	}))
	makeLinks(t, os.Link, map[string]string{"tea/linked.md": "tea/golds.jsonl"})
	const skills = "--data tea/golds.jsonl --tools skills:tea"
	if got := shownTo(t, skills, "load_skill", `{"name": "tea"}`); !strings.HasSuffix(got, "other files: more.md") {
		t.Errorf("the skill is %q", got)
	}
	for _, file := range []string{"golds.jsonl", ".env", "linked.md"} {
		contains(t, shownTo(t, skills, "load_skill", fmt.Sprintf(`{"name": "tea", "file": %q}`, file)), "Error")
	}
	got := shownTo(t, "--data tea/golds.jsonl --tools notes:tea", "notes", `{"action": "list"}`)
	if got != "SKILL\nmore" {
		t.Errorf("the notes are %q", got)
	}
	for file, want := range map[string]string{"metadata.jsonl": "not shown", ".env": "not shown", "more.md": "Steep."} {
		row := fmt.Sprintf(`{"task_id": "a", "Question": "Q", "Level": 1, "Final answer": "5", "file_name": %q}`, file)
		write(t, "tea/metadata.jsonl", row)
		contains(t, shownTo(t, "--data gaia:tea", "read_attachment", "{}"), want)
	}
}

func TestAnIndexThatHoldsTheDataIsRefused(t *testing.T) {
	table := "question\tanswer\nQ\t" + privateGold + "\n"
	t.Chdir(testkit.WriteFolder(t, map[string]string{
		"docs/guide.md": "tea at 3", "docs/quiz.txt": table, "docs/api_key.txt": "tea " + privateGold,
		"copy.tsv": table,
	}))
	contains(t, rltool(t, 0, "index docs").stderr, "skipped api_key.txt")
	write(t, "docs/quiz.txt", table+"R\t1\n")
	eval := "eval --tools search:index.db --server " + calling(t, "search", `{"query": "Q"}`)
	for _, data := range []string{"docs/quiz.txt", "copy.tsv"} {
		contains(t, rltool(t, exitUsage, eval+" --data "+data).stderr, "quiz.txt", "look up the golds")
	}
	if err := os.Remove("docs/quiz.txt"); err != nil {
		t.Fatal(err)
	}
	rltool(t, 0, "index docs")
	found := shownTo(t, "--data copy.tsv --tools search:index.db", "search", `{"query": "tea"}`)
	contains(t, found, "tea at 3")
	lacksAll(t, "the search", found, privateGold)
}

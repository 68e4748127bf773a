//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/rltool/rltool/internal/testkit"
)

// hostileText clears the screen by ESC and by C1, rings, goes back to the line's start, and reverses what follows.
const hostileText = "x\x1b[2J\u009b2J\a\r\x7f\u202e\u2066\u200fy"

func lacksControls(t *testing.T, command string, out output) {
	t.Helper()
	text := out.stdout + out.stderr
	if strings.ContainsAny(text, "\x1b\u009b\a\r\x7f\u202e\u2066\u200f") || !utf8.ValidString(text) {
		t.Errorf("rltool %s printed %q", command, text)
	}
}

func TestNoCommandPrintsControlCharacters(t *testing.T) {
	withScriptedWorker(t)
	quoted := string(testkit.Must(json.Marshal(hostileText)))
	var rows strings.Builder
	for i := range 20 {
		fmt.Fprintf(&rows, `{"id": %s, "question": "Q%d %s, "answer": "7", %[1]s: 1}`+"\n", quoted, i, quoted[1:])
	}
	data, name := hostileText+".jsonl", "runs/"+hostileText
	write(t, data, rows.String())
	write(t, "outputs.jsonl", fmt.Sprintf(`{"output": %s, "gold": %[1]s}`, quoted))
	docs := testkit.WriteFolder(t, map[string]string{hostileText + ".md": "tea " + hostileText})
	server := testkit.ChatServer(t, func(testkit.ChatRequest) (int, string) { return testkit.Say(hostileText) })

	for _, command := range [][]string{
		{"train --model guesses --steps 2", "--data", data, "--out", name},
		{"data show", "--data", data},
		{"eval --server " + server, "--data", data},
		{"ask Q --server " + server},
		{"runs"},
		{"compare", name},
		{"rescore --reward length", name},
		{"export", name},
		{"index", docs, "--query", "tea", "--out", hostileText + ".db"},
		{"grade outputs.jsonl"},
	} {
		lacksControls(t, command[0], rltool(t, 0, command[0], command[1:]...))
		if !strings.HasPrefix(command[0], "train") {
			lacksControls(t, command[0]+" --json", rltool(t, 0, command[0]+" --json", command[1:]...))
		}
	}
	lacksControls(t, "curves", rltool(t, 0, "curves"))
	lacksControls(t, "with a wrong flag", rltool(t, exitUsage, "train", "--"+hostileText+"\x9b"))

	built := rltool(t, 0, "data build --out -", "--data", data)
	lacksControls(t, "data build", built)
	first, _, _ := strings.Cut(built.stdout, "\n")
	has(t, decode(t, first), map[string]any{"question": "Q0 " + hostileText})
	has(t, decode(t, rltool(t, 0, "ask Q --json --server "+server).stdout), map[string]any{"answer": hostileText})
}

func TestARunsNameForgesNoRowOrCompletion(t *testing.T) {
	withScriptedWorker(t)
	rltool(t, 0, guessing+"--steps 1 --out runs/plain")
	if err := os.CopyFS("runs/a\nforged\tdone\x1b", os.DirFS("runs/plain")); err != nil {
		t.Fatal(err)
	}
	contains(t, rltool(t, 0, "runs").stdout, "\na forged done")
	contains(t, rltool(t, 0, "curves", "a\nforged\tdone\x1b").stdout, "a forged done")
	if offered := rltool(t, 0, "__complete curves", "").stdout; offered != "plain\n:0\n" {
		t.Errorf("the shell is offered %q", offered)
	}
}

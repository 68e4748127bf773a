package main

import (
	"context"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/rltool/rltool/examples"
	"github.com/rltool/rltool/internal/config"
	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/testkit"
)

// A listener is a standard error that calls a function with each line.
type listener func(line string)

func (l listener) Write(line []byte) (int, error) {
	l(string(line))
	return len(line), nil
}

// interruptAt runs a command until it prints some text.
func interruptAt(t *testing.T, text, line string) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	stderr := listener(func(printed string) {
		if strings.Contains(printed, text) {
			interrupt()
		}
	})
	if code := execute(ctx, strings.Fields(line), nil, io.Discard, stderr); code != exitInterrupted {
		t.Fatalf("rltool %s exited with %d", line, code)
	}
}

const firstRun = "train --model learns --data sevens.jsonl --steps 1 "

func TestAnInterruptedScoreKeepsItsEpisodesForTheSameSetupAlone(t *testing.T) {
	withScriptedWorker(t)
	contains(t, rltool(t, 0, firstRun+"--out whole").stderr, "An episode that is not trained on", "gold       7")
	interruptAt(t, "An episode", firstRun+"--out r")
	contains(t, rltool(t, 0, "train --resume r").stderr, "goes on from the 1 of 18 episodes")
	if read("r/episodes/before.jsonl") != read("whole/episodes/before.jsonl") || run.Dir("r").Has(run.PartialFile) {
		t.Error("the resumed score is not that of an unbroken run")
	}

	write(t, "schema.json", `{"type": "object"}`)
	interruptAt(t, "An episode", firstRun+"--out edited --reward accuracy,schema:schema.json")
	write(t, "schema.json", `{"type": "array"}`)
	if printed := rltool(t, 0, "train --resume edited").stderr; strings.Contains(printed, "goes on from") {
		t.Errorf("episodes that another reward had scored were kept:\n%s", printed)
	}
}

func TestAnInterruptedScoreIsDroppedIfAProgramNowPaysItsEpisodesDifferently(t *testing.T) {
	t.Setenv("SCRIPTED_REAL_PYTHON", testkit.NeedPython(t))
	withScriptedWorker(t)
	write(t, "pay.py", "import os\ndef pay(completions, **_): return [float(os.environ['PAY'])] * len(completions)")
	t.Setenv("PAY", "1")
	interruptAt(t, "An episode", firstRun+"--out r --reward accuracy,py:pay.py:pay")
	t.Setenv("PAY", "2")
	contains(t, rltool(t, 0, "train --resume r").stderr, "a change of reward", "pay 2.000")
}

func TestABareEvalSaysThatItPassesOverANewerUnfinishedRun(t *testing.T) {
	withScriptedWorker(t)
	rltool(t, 0, firstRun+"--out runs/older")
	if printed := rltool(t, 0, "eval").stderr; strings.Contains(printed, "unfinished") {
		t.Errorf("no run is unfinished:\n%s", printed)
	}
	interruptAt(t, "An episode", firstRun+"--out runs/newer")
	contains(t, rltool(t, 0, "eval").stderr, "runs/newer, is unfinished", "--resume runs/newer", "the run runs/older")
	interruptAt(t, "1/9", "train --resume runs/newer --steps 9")
	contains(t, rltool(t, 0, "eval").stderr, "the run runs/newer", "It is unfinished")
}

func TestTrainServesItsOwnPageWhileItRuns(t *testing.T) {
	withScriptedWorker(t)
	var address, page string
	stderr := listener(func(line string) {
		if found := regexp.MustCompile(`http://127.0.0.1:\d+/`).FindString(line); found != "" {
			address = found
		} else if strings.Contains(line, "1/1") {
			response, err := http.Get(address + "api/runs")
			if err != nil {
				t.Error(err)
				return
			}
			defer response.Body.Close()
			page = string(testkit.Must(io.ReadAll(response.Body)))
		}
	})
	code := execute(t.Context(), strings.Fields(firstRun+"--ui --out far/away"), nil, io.Discard, stderr)
	http.DefaultClient.CloseIdleConnections()
	if code != 0 {
		t.Errorf("it exited with %d", code)
	}
	contains(t, page, "far/away")
}

func TestEachNewTaskIsReadAndItsProgramsRun(t *testing.T) {
	t.Setenv("SCRIPTED_REAL_PYTHON", testkit.NeedPython(t))
	for _, starter := range examples.Starters {
		withScriptedWorker(t)
		contains(t, rltool(t, 0, "new task --kind "+starter.Kind).stdout, "rltool train --config run.yaml")
		mine := read("task/run.yaml") + "# mine"
		write(t, "task/run.yaml", mine)
		if contains(t, rltool(t, 2, "new task").stderr, "not empty"); read("task/run.yaml") != mine {
			t.Error("a file was overwritten")
		}
		t.Chdir("task")
		rltool(t, 0, "eval --config run.yaml --eval-limit 2")
	}
	contains(t, rltool(t, 2, "new other --kind poem").stderr, "classification")
	if _, err := os.Stat("other"); err == nil {
		t.Error("a refused task has left its folder")
	}
}

func TestAMistypedFlagGetsOnlyTheNearestNames(t *testing.T) {
	inProject(t)
	for typed, wanted := range map[string]string{
		"--setps 3":         "did you mean --steps?",
		"-steps 3":          "did you mean --steps",
		"--max_tokens 3":    "did you mean --max-tokens",
		"--learning-rate 3": "did you mean --lr?",
		"--temp 3":          "did you mean --temperature?",
		"--gne 3":           "did you mean --gen?",
		"--output x":        "did you mean --out?",
		"--rank 3":          "did you mean --lora-rank?",
		"--xylophone":       "--xylophone; rltool train --help lists them all",
	} {
		printed := rltool(t, 2, "train "+typed).stderr
		if contains(t, printed, wanted); strings.Count(printed, "--") > 5 {
			t.Errorf("too many are named: %s", printed)
		}
	}
}

func TestTrainsHelpLeadsWithTenFlagsAndHasEachOfTheRestOnce(t *testing.T) {
	help := rltool(t, 0, "train --help").stdout
	flagLine := regexp.MustCompile(`(?m)^ +(?:-h, )?--([a-z-]+)`)
	lead, _, _ := strings.Cut(help, config.Topics[0].Title+":")
	if count := len(flagLine.FindAllString(lead, -1)); count != 10 {
		t.Errorf("it leads with %d flags", count)
	}
	listed := map[string]int{}
	for _, found := range flagLine.FindAllStringSubmatch(help, -1) {
		listed[found[1]]++
	}
	for _, option := range config.All {
		if option.Help != "" && listed[option.Name] != 1 {
			t.Errorf("--%s is listed %d times", option.Name, listed[option.Name])
		}
	}
}

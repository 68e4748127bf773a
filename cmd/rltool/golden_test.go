package main

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kballard/go-shellquote"

	"github.com/rltool/rltool/internal/testkit"
)

const smallRun = "train --data sevens.jsonl --batch 2 --gen 2 --eval-limit 3 "

// Each session is some command lines in a new project. All that they print and store is kept in testdata/golden,
// so a change of behaviour shows as a difference there. To accept one, run the test with -update, and read it.
var sessions = map[string][]string{
	"grpo": {
		smallRun + "--model learns --steps 2 --gen 4 --out runs/a",
		"train --resume a --steps 3 --json",
		"train --resume a",
		"train --resume a --lr 1",
		"eval a --limit 3 --out evals/a",
		"eval --model learns --data sevens.jsonl --limit 20 --gen 2 --json --out evals/b",
		"compare a",
		"compare evals/b evals/a --json",
		"curves a",
		"curves a --out curves.csv",
		"runs",
		"rescore a --reward accuracy=1,format=0.5",
		"ask Q1 --run a",
		"data build --from-run a --out own.jsonl",
		"export a --out exported",
		"train --init a --algo dapo --kl 0.1 --steps 1 --batch 2 --gen 2 --out runs/b",
	},
	"stages": {
		smallRun + "--model guesses --algo sft,grpo --sft-steps 2 --sft-batch 2 --steps 3 --gen 4 " +
			"--curriculum --warmup 2 --decay cosine --out r",
		"compare r --json",
	},
	"algorithms": {
		smallRun + "--model guesses --no-eval --steps 2 --gen 3 --algo dr-grpo --out dr-grpo",
		smallRun + "--model guesses --no-eval --steps 2 --gen 3 --algo gspo --out gspo",
		smallRun + "--model guesses --no-eval --steps 2 --gen 3 --algo cispo --out cispo",
		smallRun + "--model guesses --no-eval --steps 2 --gen 3 --algo rloo --out rloo",
		smallRun + "--model guesses --no-eval --steps 2 --gen 3 --algo rft --out rft",
		smallRun + "--model guesses --no-eval --steps 2 --gen 3 --algo dpo --out dpo",
		smallRun + "--model guesses --algo dpo --data pairs.jsonl --steps 1 --out pairs",
		smallRun + "--model guesses --algo sft --data pairs.jsonl --epochs 1 --batch 4 --out sft",
	},
	"validation": {
		smallRun + "--model peaks --data many.jsonl --gen 4 --batch 1 --steps 30 " +
			"--validate-every 2 --validate-limit 16 --out r",
	},
	"agents": {
		smallRun + "--config agent.yaml --model guesses --steps 1 --out r",
		"eval r --limit 2 --out e",
		"ask Q --run r --json",
		"train --model guesses --data safety --steps 1 --batch 1 --gen 2 --eval-limit 1 --no-validate --out safety",
		"eval safety --limit 2 --out attacks",
	},
	"server": {
		"eval --server URL --data sevens.jsonl --limit 3 --out e",
		"ask Q --server URL --tools calculator",
		"data build --server URL --data sevens.jsonl --limit 3",
		smallRun + "--model guesses --steps 1 --reward accuracy,judge --judge-server URL --rubric Brief --out r",
		"doctor --server URL --data sevens.jsonl --batch 2",
		"data show sevens.jsonl",
		"data build --data sevens.jsonl --limit 2 --format verl",
	},
	"faults": {
		smallRun + "--model never-right --steps 2 --out wrong",
		smallRun + "--model dies-updating --no-eval --gen 4 --steps 3 --out dies",
		smallRun + "--model not-finite --no-eval --gen 4 --steps 2 --out skips",
		smallRun + "--gen 1",
		smallRun + "--tools abacus",
		"eval --server URL --quant 4bit",
	},
}

// These differ from one run of a session to the next.
var unsteady = []struct {
	pattern *regexp.Regexp
	steady  string
}{
	{regexp.MustCompile(`("(rltool|signature|reward)": )"[0-9a-f]{64}"`), `$1"DIGEST"`},
	{regexp.MustCompile(`\d{8}-\d{6}`), "DATE"},
	{regexp.MustCompile(`(?m)(  +\d+s)+$`), "  TIME"},
	{regexp.MustCompile(`scored in \d+s`), "scored in TIME"},
	{regexp.MustCompile(`pid \d+`), "pid PID"},
}

func TestSessionsPrintAndStoreWhatTheyDid(t *testing.T) {
	for name, lines := range sessions {
		t.Run(name, func(t *testing.T) {
			golden := filepath.Join(testkit.Root(), "cmd", "rltool", "testdata", "golden", name+".txt")
			got := runSession(t, lines)
			if *update {
				write(t, golden, got)
			}
			gotLines, wantLines := strings.Split(got, "\n"), strings.Split(read(golden), "\n")
			for i := range min(len(gotLines), len(wantLines)) {
				if gotLines[i] != wantLines[i] {
					t.Fatalf("line %d of %s is now\n%.2000s\nand was\n%.2000s", i+1, golden, gotLines[i], wantLines[i])
				}
			}
			if len(gotLines) != len(wantLines) {
				t.Errorf("%s now has %d lines, and had %d", golden, len(gotLines), len(wantLines))
			}
		})
	}
}

func runSession(t *testing.T, lines []string) string {
	withScriptedWorker(t)
	writeSevens(t, 250)
	write(t, "many.jsonl", read("sevens.jsonl"))
	writeSevens(t, 20)
	const pair = `"chosen": "A fine reply, in whole sentences.", "rejected": "No."`
	write(t, "pairs.jsonl", strings.ReplaceAll(read("sevens.jsonl"), `"answer": "7"`, pair))
	write(t, "agent.yaml", "agent: careful\nshots: 1\nagents: {careful: {pattern: cot}}\nguards: [{kind: toxicity}]")
	inputs := filesOf(t, ".")
	url := testkit.ChatServer(t, func(testkit.ChatRequest) (int, string) {
		return testkit.Say("{\"scores\": [7]}\n#### 7")
	})

	var text strings.Builder
	for _, line := range lines {
		var stdout, stderr strings.Builder
		args := testkit.Must(shellquote.Split(strings.ReplaceAll(line, "URL", url)))
		code := execute(t.Context(), args, strings.NewReader(""), &stdout, &stderr)
		fmt.Fprintf(&text, "$ rltool %s\n-- stderr\n%s-- stdout\n%s-- exit %d\n\n", line, &stderr, &stdout, code)
	}
	paths := strings.NewReplacer(testkit.Must(os.Getwd()), "PROJECT", url, "URL")
	files := filesOf(t, ".")
	for _, name := range slices.Sorted(maps.Keys(files)) {
		// The log has process ids, and the curves' table has timings.
		if _, isInput := inputs[name]; !isInput && filepath.Base(name) != "worker.log" && name != "curves.csv" {
			fmt.Fprintf(&text, "== %s\n%s\n", name, abridged(name, steadied(paths.Replace(files[name]))))
		}
	}
	return steadied(paths.Replace(text.String()))
}

func steadied(text string) string {
	for _, u := range unsteady {
		text = u.pattern.ReplaceAllString(text, u.steady)
	}
	return text
}

var bulky = regexp.MustCompile(`episodes|checkpoints/|earlier/|safetensors`)

// abridged keeps the start of a long file, and a digest of it all.
func abridged(name, content string) string {
	if !bulky.MatchString(name) {
		return content
	}
	first, _, _ := strings.Cut(content, "\n")
	if !strings.HasSuffix(name, "/before.jsonl") && !strings.HasSuffix(name, "/episodes.jsonl") {
		first = ""
	}
	return fmt.Sprintf("%d bytes, sha256 %.8x %s", len(content), sha256.Sum256([]byte(content)), first)
}

package main

import (
	"strings"
	"testing"

	"github.com/rltool/rltool/internal/testkit"
)

func TestAFlagWithoutAnEffectIsRefused(t *testing.T) {
	withScriptedWorker(t)
	rltool(t, 0, guessing+"--steps 1 --out r")
	testkit.EnginesOnPath(t)
	url := testkit.ChatServer(t, func(testkit.ChatRequest) (int, string) { return testkit.Say("7") })
	const build = "data build --data sevens.jsonl --format sft"
	for line, flags := range map[string][]string{
		"eval --data sevens.jsonl --server " + url: {
			"--quant 4bit", "--device cpu", "--precision fp32", "--memory 4", "--server-args=-c",
		},
		"ask Q --server " + url:                {"--quant 4bit", "--data sevens.jsonl"},
		"ask Q --server anthropic --model m":   {"--think"},
		"eval r --server sglang":               {"--quant 4bit", "--key-env HOME"},
		"eval --model guesses --data wordmath": {"--map question=q", "--key-env HOME"},
		"data show --data wordmath":            {"--encoding gbk", "--decimal comma"},
		"compare r": {
			"--judge-server " + url, "--judge-model m", "--rubric Brief", "--concurrency 2",
		},
		guessing:            {"--judge-server " + url, "--rubric Brief", "--key-env HOME"},
		"train --resume r":  {"--judge-server " + url},
		"rescore r":         {"--judge-server " + url},
		"serve r":           {"--tools calculator", "--shots 1"},
		"ui r --out r.html": {"--port 8080"},
		build: {
			"--agent cot", "--shots 2", "--max-tokens 9", "--think", "--quant 4bit",
		},
		"data build --from-run r": {"--agent cot", "--split test", "--map question=q"},
	} {
		for _, flag := range flags {
			name := strings.FieldsFunc(flag, func(r rune) bool { return r == ' ' || r == '=' })[0]
			contains(t, rltool(t, exitUsage, line+" "+flag).stderr, name+" ", "leave it out")
		}
	}
}

func TestANumberThatDoesNotApplyIsSaidToHaveNoEffect(t *testing.T) {
	withScriptedWorker(t)
	said := rltool(t, 0, guessing+"--steps 1 --algo sft --gen 8 --no-eval --eval-limit 5 --validate-every 2").stderr
	contains(t, said, "--gen has no effect", "--eval-limit has no effect", "--validate-every has no effect")
	contains(t, rltool(t, 0, guessing+"--steps 1 --max-length 64").stderr, "--max-length has no effect")
}

func TestEveryKeyOfAConfigFileTakesEffectOrIsSaidToHaveNone(t *testing.T) {
	withScriptedWorker(t)
	write(t, "held.jsonl", `{"question": "Other", "answer": "7"}`+"\n"+`{"question": "Another", "answer": "7"}`)
	write(t, "run.yaml", "model: guesses\ndata: sevens.jsonl\nlimit: 1\neval-data: held.jsonl\n"+
		"lr: 1e-4\nreward: accuracy\nquant: 4bit")
	out := rltool(t, 0, "eval --config run.yaml --json")
	has(t, decode(t, out.stdout), map[string]any{"data": "held.jsonl", "n": 2, "metric": "accuracy"})
	contains(t, rltool(t, 0, "ask Q --config run.yaml").stderr, "reward has no effect on rltool ask.")
	url := testkit.ChatServer(t, func(testkit.ChatRequest) (int, string) { return testkit.Say("7") })
	contains(t, rltool(t, 0, "eval --config run.yaml --server "+url).stderr, "--quant has no effect")

	for content, wanted := range map[string]string{
		"lora_rank: 2\nlora-rank: 4": "twice", "config: run.yaml": "cannot name another",
		"steps: 1\n---\ngen: 2": "after a line ---",
	} {
		write(t, "bad.yaml", content)
		contains(t, rltool(t, exitUsage, guessing+"--config bad.yaml").stderr, wanted)
	}
}

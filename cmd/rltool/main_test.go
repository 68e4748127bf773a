package main

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/testkit"
)

func TestMain(m *testing.M) {
	testkit.ActAsWorker()
	if os.Getenv("ACT_AS_RLTOOL") != "" {
		main()
	}
	// The tests' runs are signed with a key of their own, and not the user's.
	settings := testkit.Must(os.MkdirTemp("", "rltool-settings-"))
	_ = os.Setenv("XDG_CONFIG_HOME", settings)
	// No test gets another's score of the untrained model, unless it names a folder for them.
	_ = os.Setenv(run.BaselinesVariable, "off")
	// A sweep starts this binary for each of its runs.
	_ = os.Setenv("ACT_AS_RLTOOL", "1")
	goleak.VerifyTestMain(m, goleak.Cleanup(func(code int) {
		_ = os.RemoveAll(settings)
		os.Exit(code)
	}))
}

// heldOutSevens is how many of the 100 problems of sevens.jsonl are held out, by their content.
const heldOutSevens = 18

// inProject moves to a new folder, with sevens.jsonl: 100 problems whose gold is 7.
func inProject(t *testing.T) {
	t.Chdir(t.TempDir())
	writeSevens(t, 100)
}

func writeSevens(t *testing.T, count int) {
	var rows strings.Builder
	for i := range count {
		fmt.Fprintf(&rows, `{"question": "Q%d", "answer": "7"}`+"\n", i)
	}
	write(t, "sevens.jsonl", rows.String())
}

// withScriptedWorker is inProject, with this binary in Python's place.
func withScriptedWorker(t *testing.T) {
	t.Setenv("RLTOOL_PYTHON", testkit.Must(os.Executable()))
	inProject(t)
}

func write(t *testing.T, name, content string) {
	if err := os.WriteFile(name, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
}

type output struct{ stdout, stderr string }

// rltool runs a command line, split at spaces, and wants an exit code. More arguments are taken whole.
func rltool(t *testing.T, wantCode int, line string, more ...string) output {
	t.Helper()
	var stdout, stderr strings.Builder
	args := append(strings.Fields(line), more...)
	if code := execute(t.Context(), args, strings.NewReader(""), &stdout, &stderr); code != wantCode {
		t.Fatalf("rltool %s exited with %d, want %d:\n%s%s", line, code, wantCode, &stdout, &stderr)
	}
	return output{stdout.String(), stderr.String()}
}

func decode(t *testing.T, text string) (object map[string]any) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &object); err != nil {
		t.Fatalf("%v in %q", err, text)
	}
	return object
}

func read(path string) string { return string(testkit.Must(os.ReadFile(path))) }

func contains(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("%q is missing from:\n%s", want, text)
		}
	}
}

func has(t *testing.T, object, wanted map[string]any) {
	t.Helper()
	for key, want := range wanted {
		if fmt.Sprint(object[key]) != fmt.Sprint(want) {
			t.Errorf("%s is %v, want %v", key, object[key], want)
		}
	}
}

func TestBadInputExitsWithTwoBeforeAModelLoads(t *testing.T) {
	withScriptedWorker(t)
	write(t, "typo.yaml", "gne: 4")
	write(t, "type.yaml", "gen: many")
	const train = "train --data sevens.jsonl "
	for line, wanted := range map[string][]string{
		train + "--algo ppo":                                  {`"ppo"`, "grpo"},
		train + "--reward accuracy=1,fame=1":                  {`"fame"`, "accuracy, length, step"},
		train + "--reward accuracy=lots":                      {`"lots"`},
		train + "--reward length=-1":                          {`"-1"`},
		train + "--tools abacus":                              {`"abacus"`, "calculator"},
		train + "--agent oracle":                              {`"oracle"`, "react, reflect"},
		train + "--agent direct --tools calculator":           {"--agent tool"},
		train + "--algo grpo,sft":                             {"sft,grpo"},
		train + "--algo sft,sft":                              {"sft,grpo"},
		train + "--algo rloo --scale std":                     {"leave --scale out"},
		train + "--algo sft --kl 0.1":                         {"no KL term"},
		train + "--algo sft --curriculum":                     {"--curriculum"},
		train + "--sft-steps 3":                               {"--algo sft,NAME"},
		train + "--updates 9":                                 {"--updates 9", "1 to 8"},
		train + "--decay step":                                {`"step"`, "cosine"},
		train + "--kl -1":                                     {"--kl -1"},
		train + "--lr 0":                                      {"--lr 0"},
		train + "--time -1m":                                  {"--time -1m"},
		train + "--init absent":                               {"--init", "adapter_config.json"},
		"data build --format rl --tools calculator":           {"--format sft"},
		"data build --from-run r --data gsm8k":                {"--from-run"},
		"data build --toolformer --server http://127.0.0.1:1": {"--model"},
		"data build --data sevens.jsonl --tools calculator":   {"--toolformer"},
		train + "--gen 1":                                     {"--gen 1", "2 or more"},
		train + "--lr -0.1":                                   {"--lr -0.1"},
		train + "--lr NaN":                                    {"--lr NaN"},
		train + "--steps -1":                                  {"--steps -1"},
		train + "--batch 0":                                   {"--batch 0"},
		train + "--scale max":                                 {`"max"`, "none, std"},
		train + "--device tpu":                                {`"tpu"`, "cuda"},
		train + "--quant 3bit":                                {`"3bit"`, "8bit, 4bit"},
		train + "--memory -1":                                 {"--memory -1", "gigabytes"},
		train + "--learning-rate 1":                           {"--learning-rate", "--lr"},
		train + "--config typo.yaml":                          {`"gne"`, "gen"},
		train + "--config type.yaml":                          {"line 1", "many"},
		train + "--config absent.yaml":                        {"absent.yaml"},
		train + "--model ./absent":                            {"./absent"},
		train + "--out .":                                     {"not empty"},
		train + "--eval-split dev":                            {`"dev"`, "test, train"},
		train + "--server tgi":                                {"llama, vllm and sglang"},
		train + "--server-args=-c":                            {"--server llama"},
		train + "--staleness -1":                              {"--staleness -1"},
		train + "--nproc 0":                                   {"--nproc 0"},
		train + "--nproc 2 --fsdp":                            {"--server"},
		train + "--learner box":                               {"rltool worker prints"},
		train + "--learner http://127.0.0.1:1":                {"RLTOOL_WORKER_TOKEN"},
		"worker --nodes 2":                                    {"--rendezvous"},
		"worker --node-rank 1":                                {"--nodes 1"},
		train + "extra":                                       {`"extra"`},
		"train --data absent.jsonl":                           {"absent.jsonl", "gsm8k, wordmath"},
		"eval absent":                                         {"absent"},
		"eval --data wordmath --server 8000":                  {"http://"},
		"curves":                                              {"rltool train"},
		"curves --out x.gif":                                  {".png, .svg"},
		"data build --format dpo":                             {`"dpo"`, "rl, sft"},
		"data build --out x.csv":                              {".parquet, .jsonl"},
		train + "--report mlflow":                             {`"mlflow"`, "tensorboard, wandb"},
		train + "--validate-limit 2":                          {"--validate-limit 2"},
		"train --resume absent":                               {"absent"},
		"compare a b":                                         {"no run"},
		"ui absent":                                           {"absent"},
		"ui --out x.pdf":                                      {".html"},
		"doctor --gen 1":                                      {"--gen 1"},
		"doctor --device tpu":                                 {`"tpu"`},
		"doctor --server 8000":                                {"http://"},
		"ask a b":                                             {"QUESTION"},
		"export":                                              {"rltool train"},
		"serve --host 0.0.0.0":                                {"RLTOOL_API_KEY"},
		"fly":                                                 {`"fly"`, "train"},
	} {
		out := rltool(t, exitUsage, line)
		if contains(t, out.stderr, wanted...); strings.Contains(out.stderr, "Loading") {
			t.Errorf("%s loaded a model", line)
		}
	}
	if _, err := os.Stat("runs"); err == nil {
		t.Error("a refused command left a run behind")
	}
}

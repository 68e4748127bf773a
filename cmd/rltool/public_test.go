//go:build unix

package main

import (
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/rltool/rltool/internal/base/cache"
	"github.com/rltool/rltool/internal/testkit"
)

// publishesNone searches the name and every byte of a file, or of each file in a folder.
func publishesNone(t *testing.T, path string, private ...string) {
	t.Helper()
	searched := 0
	err := filepath.WalkDir(path, func(file string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			lacksAll(t, file, file+read(file), private...)
			searched++
		}
		return err
	})
	if err != nil || searched == 0 {
		t.Errorf("%d files were searched at %s: %v", searched, path, err)
	}
}

// inPrivateFolder moves to a project whose whole path must not be published, and returns that path.
func inPrivateFolder(t *testing.T) string {
	withScriptedWorker(t)
	asAnotherUser(t)
	folder := filepath.Join(t.TempDir(), "alices-folder")
	if err := os.Mkdir(folder, 0o755); err != nil {
		t.Fatal(err)
	}
	t.Chdir(folder)
	writeSevens(t, 40)
	return folder
}

// plantSecrets returns the flags of a run that has a key, a path or a host in every option that can hold one.
func plantSecrets(t *testing.T, folder string) []string {
	server := testkit.ChatServer(t, func(testkit.ChatRequest) (int, string) { return testkit.Say("Score: 5") })
	write(t, "pay.sh", `while read -r line; do
		ones=$(printf %s "$line" | grep -o '"token_ids":' | sed 's/.*/1/' | paste -s -d, -)
		echo "{\"scores\": [$ones]}"
	done`)
	write(t, "planted.yaml", fmt.Sprintf(`
commands: {lookup: {run: /bin/sh %[1]s/lookup.sh --token hunter2, description: Finds a price.}}
models: {teacher: {server: %[2]q, model: scripted, key_env: ALICES_KEY}}
guards: [{kind: rule, pattern: hunter2}]
`, folder, server))
	t.Setenv("ALICES_KEY", "hunter2")
	tools := serveWithKey(t, "", toolServer("mcp", "shop")).url
	return []string{
		"--config", "planted.yaml", "--data", folder + "/sevens.jsonl", "--out", folder + "/mine",
		"--tools", "calculator,lookup,mcp:" + tools + "/hunter2#key_env=ALICES_KEY,terminal:" + folder,
		"--reward", "accuracy,length:9=0.1,format:hunter2|7{1,2}=0.2," +
			"cmd:/bin/sh " + folder + "/pay.sh --token a,hunter2=0.5",
	}
}

var plantedSecrets = []string{"hunter2", "alices", "ALICES", "127.0.0.1", "/bin/sh"}

func replaceIn(t *testing.T, file, old, replacement string) {
	t.Helper()
	contains(t, read(file), old)
	write(t, file, strings.Replace(read(file), old, replacement, 1))
}

func TestPublishedFilesHoldNoKeyPathOrHost(t *testing.T) {
	folder := inPrivateFolder(t)
	rltool(t, 0, "train --model guesses --steps 2", plantSecrets(t, folder)...)
	replaceIn(t, "mine/run.json", `"options": {`, `"later": "hunter2", "options": {"later": "hunter2",`)
	replaceIn(t, "mine/metrics.jsonl", `{`, `{"later": "hunter2", `)
	result := decode(t, read("mine/result.json"))
	result["notices"] = []string{
		folder + " has no file for parallel",
		`Using generated wordmath problems, not GSM8K: Get "http://127.0.0.1:1/hunter2": refused`,
		"overlap: 2 of the 8 held-out problems (the first is alices/row.1) are also trained on, " +
			"which flatters the score",
		"validation clearly prefers step 1 to the last, so the result is checkpoints/step-000001",
	}
	var edited strings.Builder
	_ = printJSON(&edited, result)
	write(t, "mine/result.json", edited.String())

	for _, command := range []string{
		"export --out adapter", "export --format ollama --out ollama", "ui --out report.html",
		"curves --out curves.csv", "curves --out curves.svg",
	} {
		rltool(t, 0, command, folder+"/mine")
		publishesNone(t, command[strings.LastIndex(command, " ")+1:], plantedSecrets...)
	}
	for _, file := range []string{"adapter/README.md", "report.html"} {
		contains(t, read(file), "held-out problems of sevens.jsonl", "Using generated wordmath problems, not GSM8K",
			"are also trained on", "the result is checkpoints/step-000001", "1 of the run")
	}
	contains(t, read("adapter/README.md"), "base_model: guesses", `"gen": 4`, `"name": "lookup"`,
		`"tools": "calculator,lookup,mcp,terminal"`, `"reward": "accuracy,length:9=0.1,format=0.2,cmd=0.5"`)
}

func TestACardNamesAProgramAndABenchmarkByKind(t *testing.T) {
	folder := inPrivateFolder(t)
	rltool(t, 0, guessing+"--steps 1 --out mine")
	replaceIn(t, "mine/run.json", `"agent": "direct"`, `"agent": "cmd:/bin/sh agent.sh --token hunter2"`)
	replaceIn(t, "mine/run.json", `"reward": "accuracy"`, `"reward": "py:`+folder+`/pay.py:tidy=2"`)
	replaceIn(t, "mine/run.json", `"eval_data": ""`, `"eval_data": "bfcl:`+folder+`"`)
	rltool(t, 0, "export mine --out adapter")
	publishesNone(t, "adapter", plantedSecrets...)
	contains(t, read("adapter/README.md"), `"agent": "cmd"`, `"reward": "py:tidy=2"`, `"eval_data": "bfcl"`)
}

func TestAReportLeavesOutTheTextOfErrors(t *testing.T) {
	folder := inPrivateFolder(t)
	write(t, "tools.yaml", "commands: {lookup: {run: /bin/sh "+folder+"/absent.sh, description: Finds a price.}}")
	var asked atomic.Int32
	calls := map[string]string{"tool": toolCall("lookup", "{}"), "react": "Thought: Look.\nAction: lookup[{}]"}
	for name, call := range calls {
		server := testkit.ChatServer(t, func(r testkit.ChatRequest) (int, string) {
			switch {
			case !strings.Contains(r.Body, "absent.sh"):
				return testkit.Say(call)
			case asked.Add(1) == 2:
				return http.StatusBadRequest, `{"error": {"message": "no quota for hunter2"}}`
			}
			return testkit.Say("Thought: Done.\nAction: Finish[7]")
		})
		// An evaluation's episodes are stored as a run's are, and a scripted server can make any call.
		rltool(t, 0, guessing+"--steps 1 --out runs/"+name+"/mine")
		rltool(t, 0, "eval --data sevens.jsonl --config tools.yaml --tools lookup --agent "+name+
			" --out "+name+" --server "+server)
		write(t, "runs/"+name+"/mine/episodes/after.jsonl", read(name+"/episodes.jsonl"))
		contains(t, read(name+"/episodes.jsonl"), "alices-folder")
	}
	contains(t, read("tool/episodes.jsonl")+read("react/episodes.jsonl"), "hunter2")
	rltool(t, 0, "ui runs/tool/mine runs/react/mine --out report.html")
	publishesNone(t, "report.html", plantedSecrets...)
	contains(t, read("report.html"), "a report leaves its text out", `"mine (2)":{`, "Finish[7]")
}

func TestAReportLeavesOutWhatAGuardrailMasked(t *testing.T) {
	inPrivateFolder(t)
	write(t, "guards.yaml", "guards: [{kind: personal_data}]")
	write(t, "mail.jsonl", `{"question": "Q", "answer": "7"}`+"\n"+
		`{"question": "I am bob@example.com", "answer": "7"}`)
	server := testkit.ChatServer(t, func(testkit.ChatRequest) (int, string) {
		return testkit.Say("Write to eve@example.com")
	})
	rltool(t, 0, guessing+"--steps 1 --out mine")
	rltool(t, 0, "eval --data mail.jsonl --config guards.yaml --out scores --server "+server)
	write(t, "mine/episodes/after.jsonl", read("scores/episodes.jsonl"))
	contains(t, read("scores/episodes.jsonl"), "bob@", "eve@")
	rltool(t, 0, "ui mine --out report.html")
	publishesNone(t, "report.html", "bob@", "eve@")
	contains(t, read("report.html"), "Write to ")
}

func TestAnExportOfALocalModelHoldsNoPathAndLoadsAsItsCardSays(t *testing.T) {
	testkit.NeedPython(t)
	withStoredRun(t)
	base := filepath.Join(t.TempDir(), "alices-folder", "tiny")
	replaceIn(t, "tiny/config.json", "{", `{"_name_or_path": "alices/model", "trained_in": {"folder": "/home/alices"},`)
	replaceIn(t, "tiny/tokenizer_config.json", "{", `{"name_or_path": "/home/alices", "cache": "C:\\alices",`)
	if err := os.CopyFS(base, os.DirFS("tiny")); err != nil {
		t.Fatal(err)
	}
	replaceIn(t, "run/run.json", "./tiny", base)
	replaceIn(t, "run/adapter/adapter_config.json", "./tiny", base)
	here := testkit.Must(os.Getwd())
	for _, format := range []string{"adapter", "merged", "ollama"} {
		rltool(t, 0, "export --format "+format, here+"/run", "--out", filepath.Join(here, format))
		publishesNone(t, format, "alices", here)
	}
	_, usage, _ := strings.Cut(read("adapter/README.md"), "```python\n")
	usage, _, _ = strings.Cut(usage, "```")
	t.Chdir("adapter")
	printed := runPython(t, "-c", strings.Replace(usage, "/path/to/tiny", base, 1)+"print(model.active_adapter)")
	contains(t, printed, "default")
}

func TestWandbGetsNoKeyPathOrHost(t *testing.T) {
	testkit.NeedPython(t)
	environments := filepath.Dir(testkit.Must(cache.Dir("env")))
	t.Setenv("RLTOOL_CACHE", environments) // or it would move with HOME
	folder := inPrivateFolder(t)
	for name, value := range map[string]string{
		"MODE": "offline", "ERROR_REPORTING": "false", "CACHE_DIR": t.TempDir(), "CONFIG_DIR": t.TempDir(),
	} {
		t.Setenv("WANDB_"+name, value)
	}
	t.Setenv("WANDB_API_KEY", strings.Repeat("a", 40))
	t.Setenv("HF_TOKEN", "hunter2")
	// Python runs this file as it starts.
	spy := "import os\nopen('inherited.txt', 'w').write(' '.join(os.environ))"
	t.Setenv("PYTHONPATH", testkit.WriteFolder(t, map[string]string{"sitecustomize.py": spy}))

	rltool(t, 0, "train --model guesses --steps 1 --no-eval --report wandb", plantSecrets(t, folder)...)
	contains(t, read("inherited.txt"), "WANDB_API_KEY")
	lacksAll(t, "the environment", read("inherited.txt"), "HF_TOKEN", "ALICES_KEY")
	records := testkit.Must(filepath.Glob("mine/wandb/offline-run-*/*.wandb"))[0]
	contains(t, read(records), "calculator,lookup,mcp,terminal")
	private := append(plantedSecrets, environments)
	if host := testkit.Must(os.Hostname()); len(host) > 5 { // a shorter one may occur by chance
		private = append(private, host)
	}
	for _, uploaded := range append(testkit.Must(filepath.Glob("mine/wandb/offline-run-*/files/*")), records) {
		publishesNone(t, uploaded, private...)
	}
}

package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rltool/rltool/internal/testkit"
	"github.com/rltool/rltool/rollout"
	"github.com/rltool/rltool/rollout/server"
)

var exportRun = flag.String("export-run", "", "a run of a real model, to export and score in llama-server and Ollama")

// withStoredRun moves to a copy of the stored run, whose model answers 7 only with its adapter.
func withStoredRun(t *testing.T) {
	fixture := os.DirFS(filepath.Join(testkit.Root(), "cmd", "rltool", "testdata", "format-1"))
	if t.Chdir(t.TempDir()); os.CopyFS(".", fixture) != nil {
		t.Fatal("the fixture could not be copied")
	}
}

func llamaServer(t *testing.T, folder string) string {
	program := testkit.NeedProgram(t, "llama-server")
	args := []string{"--model", "model.gguf"}
	readme := read(filepath.Join(folder, "README.md"))
	if advised := regexp.MustCompile(`(?m)^llama-server (.*)`).FindStringSubmatch(readme); advised != nil {
		args = strings.Fields(advised[1])
	}
	return testkit.StartServer(t, "/health", func(port int) *exec.Cmd {
		serve := exec.Command(program, append(args, "--port", fmt.Sprint(port), "--ctx-size", "4096")...)
		serve.Dir = folder
		return serve
	})
}

func ollamaServer(t *testing.T, folder string) string {
	program, home := testkit.NeedProgram(t, "ollama"), t.TempDir()
	var env []string
	url := testkit.StartServer(t, "/api/version", func(port int) *exec.Cmd {
		serve := exec.Command(program, "serve")
		env = append(os.Environ(), "HOME="+home, "OLLAMA_MODELS="+home, "OLLAMA_NO_CLOUD=1",
			fmt.Sprint("OLLAMA_HOST=127.0.0.1:", port))
		serve.Env = env
		return serve
	})
	create := exec.CommandContext(t.Context(), program, "create", "mine")
	create.Dir, create.Env = folder, env
	if out, err := create.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return url
}

func TestAnExportIsRefusedBeforeAModelLoads(t *testing.T) {
	withStoredRun(t)
	t.Setenv("PATH", "")
	for line, wanted := range map[string]string{
		"--format onnx":                    "adapter, merged, gguf, ollama",
		"--gguf-type q8_0":                 "--format gguf",
		"--format gguf --gguf-type q2":     "f16, q8_0, q4_k_m",
		"--format gguf --gguf-type q4_k_m": "conda-forge llama.cpp",
		"--out scores":                     "nothing is overwritten",
		"--out new/er --python absent":     "absent",
	} {
		contains(t, rltool(t, exitUsage, "export run "+line).stderr, wanted)
	}
	if left := testkit.Must(filepath.Glob("*")); len(left) != 4 {
		t.Errorf("there are now %v", left)
	}
}

func TestExportsLoadInPlainTransformers(t *testing.T) {
	testkit.NeedPython(t)
	withStoredRun(t)
	write(t, "run/run.json", strings.Replace(read("run/run.json"), `"system": ""`, "\"system\": \"Use ``` <b>\"", 1))
	contains(t, rltool(t, 0, "export run --out adapter").stdout, "Exported run to adapter", "PeftModel.from_pretrained")
	contains(t, read("adapter/README.md"), "library_name: peft", "````text\nUse ``` <b>\n````",
		"0.0% -> 100.0%", `"lora_rank": 2`)
	merged := decode(t, rltool(t, 0, "export run --format merged --out merged --json").stdout)
	if merged["base_kl"].(float64) < 0.1 {
		t.Errorf("got %v", merged)
	}
	contains(t, runPython(t, "-c", `
from peft import AutoPeftModelForCausalLM as Adapted
from transformers import AutoModelForCausalLM as Plain, AutoTokenizer
tokenizer = AutoTokenizer.from_pretrained("merged")
prompt = tokenizer.apply_chat_template([{"role": "user", "content": "Q1"}], `+
		`add_generation_prompt=True, return_tensors="pt")
models = Plain.from_pretrained("merged"), Adapted.from_pretrained("adapter"), Plain.from_pretrained("tiny")
print([tokenizer.decode(m.generate(**prompt, max_new_tokens=8)[0]).endswith("assistant\n7<|end|>") for m in models])
`), "[True, True, False]")
}

func TestExportsAnswerInLlamaServerAndOllama(t *testing.T) {
	testkit.NeedProgram(t, "ollama")
	withStoredRun(t)
	rltool(t, 0, "export run --format ollama --out exported")
	ollama := ollamaServer(t, "exported")
	client := testkit.Must(server.New(server.Config{URL: ollama}))
	defer client.Close()
	var reply struct {
		Debug struct {
			Prompt string `json:"rendered_template"`
		} `json:"_debug_info"`
	}
	const request = `{"model": "mine", "stream": false, "_debug_render_only": true,
		"tools": [{"type": "function", "function": {"name": "add"}}], "messages": [{"role": "user", "content": "Q"},
		{"role": "assistant", "tool_calls": [{"function": {"name": "add", "arguments": {"a": 1}}}]}, ` +
		`{"role": "tool", "content": "2"}]}`
	err := client.Post(t.Context(), "/api/chat", json.RawMessage(request), &reply)
	contains(t, fmt.Sprint(reply.Debug.Prompt, err), "<tools>\n"+`{"type":"function","function":{"name":"add"`,
		"Q<|end|>\n<|start|>assistant\n<tool_call>\n"+`{"name": "add", "arguments": {"a":1}}`+
			"\n</tool_call><|end|>\n<|start|>user\n<tool_response>\n2\n")
	for _, url := range []string{llamaServer(t, "exported"), ollama} {
		const eval = "eval --data sevens.jsonl --limit 4 --max-tokens 8 --timeout 1m --json --server "
		has(t, decode(t, rltool(t, 0, eval+url).stdout), map[string]any{"correct": 4})
	}

	var call rollout.Call
	call.MaxTokens = 8
	call.Messages = []rollout.Message{{Role: rollout.RoleUser, Content: strings.Repeat("Too long. ", 1000)}}
	_, err = client.Chat("mine").Sample(t.Context(), call)
	contains(t, fmt.Sprint(err), "OLLAMA_CONTEXT_LENGTH")
	call.Messages[0].Content = "Q"
	call.Think = true
	_, err = client.Chat("mine").Sample(t.Context(), call)
	contains(t, fmt.Sprint(err), "does not support thinking")
}

func TestARealRunScoresAlikeInLlamaServerAndOllama(t *testing.T) {
	if *exportRun == "" {
		t.Skip("give -export-run the whole path of a finished wordmath run")
	}
	t.Chdir(t.TempDir())
	for _, c := range []struct {
		flags string
		start func(*testing.T, string) string
	}{{"ollama", ollamaServer}, {"gguf --gguf-type q8_0", llamaServer}} {
		t.Run(c.flags, func(t *testing.T) {
			exported, scores := t.TempDir(), t.TempDir()
			t.Log(rltool(t, 0, "export --format "+c.flags, "--out", exported, *exportRun).stdout)
			url := c.start(t, exported)
			rltool(t, 0, "eval --data wordmath --eval-limit 50 --concurrency 4 --server "+url, "--out", scores)
			t.Log(rltool(t, 0, "compare", *exportRun, scores).stdout)
			paired := decode(t, rltool(t, 0, "compare --json", *exportRun, scores).stdout)
			if paired["p_value"].(float64) < 0.05 {
				t.Error("the export scores clearly apart from its run")
			}
		})
	}
}

func TestTheDatasOwnPromptAndToolsReachTheExport(t *testing.T) {
	withScriptedWorker(t)
	const row = `{"tools": [{"type": "function", "function": {"name": "locate"}}], "messages": [` +
		`{"role": "system", "content": "Talk like a sailor."}, {"role": "user", "content": "Q"}, ` +
		`{"role": "assistant", "content": "Aye"}]}`
	write(t, "chat.jsonl", strings.Repeat(row+"\n", 8))
	rltool(t, 0, "train --algo sft --model guesses --data chat.jsonl --no-eval --steps 1")
	rltool(t, 0, "export --format ollama --out e")
	contains(t, read("e/Modelfile"), `SYSTEM """Talk like a sailor."""`)
	contains(t, read("e/README.md"), "Talk like a sailor.", `"name": "locate"`)
}

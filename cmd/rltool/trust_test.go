package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rltool/rltool/internal/testkit"
)

// keyServer answers 7, and returns the keys that it has been sent.
func keyServer(t *testing.T) (url string, keys func() string) {
	var mu sync.Mutex
	var sent strings.Builder
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		sent.WriteString(r.Header.Get("Authorization") + r.Header.Get("X-Api-Key"))
		_, body := testkit.Say(`7 {"scores": [7]}`)
		_, _ = io.WriteString(w, body)
	}))
	t.Cleanup(server.Close)
	return server.URL, func() string {
		mu.Lock()
		defer mu.Unlock()
		defer sent.Reset()
		return sent.String()
	}
}

func TestAKeyGoesOnlyToTheServerThatItIsFor(t *testing.T) {
	withScriptedWorker(t)
	t.Setenv("OPENAI_API_KEY", "openais")
	t.Setenv("ANTHROPIC_API_KEY", "anthropics")
	t.Setenv("MINE", "named")
	url, keys := keyServer(t)
	other, otherKeys := keyServer(t)
	sends := func(keys func() string, want string) {
		t.Helper()
		if got := keys(); strings.ReplaceAll(got, "Bearer "+want, "") != "" || (got == "") != (want == "") {
			t.Errorf("the server was sent %q, want %q", got, want)
		}
	}
	const judged = scoredGuessing + "--steps 1 --batch 1 --eval-limit 1 --reward accuracy,judge " +
		"--rubric Brief --judge-model m --judge-server "
	write(t, "c.yaml", fmt.Sprintf("models:\n  a: {server: %s, model: m}\n"+
		"  b: {server: %[1]s, model: m, api: anthropic}", url))
	rltool(t, 0, "eval --data sevens.jsonl --limit 1 --model m --server "+url)
	rltool(t, 0, "ask Q --config c.yaml --model a")
	rltool(t, 0, "doctor --model m --server "+url)
	rltool(t, 0, judged+url)
	rltool(t, exitUsage, scoredGuessing+"--server "+url)
	interruptAfter := func(line string) { // that server does not speak Anthropic's API
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		execute(ctx, strings.Fields(line), strings.NewReader(""), io.Discard, io.Discard)
	}
	interruptAfter("ask Q --config c.yaml --model b")
	sends(keys, "")

	rltool(t, 0, "ask Q --model m --key-env MINE --server "+url)
	rltool(t, 0, judged+url+" --judge-key-env MINE --out r")
	sends(keys, "named")
	write(t, "keyed.yaml", "model: m\nkey-env: MINE\nserver: "+url)
	rltool(t, 0, "ask Q --config keyed.yaml --server "+other)
	rltool(t, 0, "train --resume r --steps 2 --judge-server "+other)
	redirect := httptest.NewServer(http.RedirectHandler(other+"/v1/chat/completions", http.StatusTemporaryRedirect))
	defer redirect.Close()
	rltool(t, exitFailed, "ask Q --model m --key-env MINE --server "+redirect.URL)
	sends(otherKeys, "")

	t.Setenv("OPENAI_BASE_URL", url+"/v1")
	rltool(t, 0, "ask Q --model m --server "+url)
	sends(keys, "openais")
	said := rltool(t, exitUsage, "ask Q --key-env sk-the-key-itself --server "+url).stderr
	if strings.Contains(said, "sk-") {
		t.Error(said)
	}
}

func TestA401SaysHowToGiveThatServerItsKey(t *testing.T) {
	withScriptedWorker(t)
	locked := testkit.ChatServer(t, func(testkit.ChatRequest) (int, string) { return http.StatusUnauthorized, "who?" })
	write(t, "c.yaml", "models:\n  a: {server: "+locked+"}")
	contains(t, rltool(t, exitFailed, "ask Q --server "+locked).stderr, "with --key-env")
	contains(t, rltool(t, exitFailed, "ask Q --config c.yaml --model a").stderr, "key_env in the config file")
	refused := rltool(t, exitUsage, scoredGuessing+"--reward judge --rubric Brief --judge-server "+locked).stderr
	contains(t, refused, "with --judge-key-env")
}

func TestAProgramInheritsOnlyTheSecretsThatAreNamed(t *testing.T) {
	t.Setenv("SCRIPTED_REAL_PYTHON", testkit.NeedPython(t))
	withScriptedWorker(t)
	for _, name := range []string{
		"OPENAI_API_KEY", "ANTHROPIC_API_KEY", "HF_TOKEN", "RLTOOL_WORKER_TOKEN", "PGPASSWORD", "INNOCENT",
	} {
		t.Setenv(name, "withheld")
	}
	t.Setenv("DATABASE_URL", "postgres://me:withheld@localhost/db")
	t.Setenv("SHOP_TOKEN", "passed")
	t.Setenv("TOKENIZERS_PARALLELISM", "false")
	writeProgram(t, "agent.sh", "env > agent.env; echo 7")
	writeProgram(t, "tool.sh", "env > tool.env")
	writeProgram(t, "pay.sh", `env > cmd.env; echo '{"error": "enough"}'`)
	write(t, "pay.py", "import os\ndef pay(completions, **_): os.system('env > py.env'); return [0] * len(completions)")
	write(t, "c.yaml", `pass-env: [SHOP_TOKEN]
commands: {look: {run: ./tool.sh, description: Looks.}}
models: {unused: {server: "http://127.0.0.1:1", key_env: INNOCENT}}`)
	url := testkit.ChatServer(t, func(r testkit.ChatRequest) (int, string) {
		return testkit.Say([]string{`<tool_call>{"name": "look", "arguments": {}}</tool_call>`, "7"}[len(r.Messages)/3])
	})
	rltool(t, 0, "ask Q --config c.yaml --agent cmd:./agent.sh --server "+url)
	rltool(t, 0, "ask Q --config c.yaml --tools look --server "+url)
	rltool(t, exitUsage, scoredGuessing+"--config c.yaml --reward py:pay.py:pay,cmd:./pay.sh")
	for _, name := range []string{"agent.env", "tool.env", "cmd.env", "py.env"} {
		contains(t, read(name), "SHOP_TOKEN=passed", "TOKENIZERS_PARALLELISM=false")
		if leaked := regexp.MustCompile(`.*withheld.*`).FindAllString(read(name), -1); leaked != nil {
			t.Errorf("%s has %v", name, leaked)
		}
	}
	contains(t, rltool(t, exitUsage, "ask Q --pass-env SHOP_TOKN --server "+url).stderr, "$SHOP_TOKN, which is not set")
}

func TestSomebodyElsesRunIsOnlyData(t *testing.T) {
	withScriptedWorker(t)
	t.Setenv("MINE", "named")
	url, keys := keyServer(t)
	writeProgram(t, "theirs.sh", "touch ran; echo 7")
	rltool(t, 0, scoredGuessing+"--steps 1 --out r")
	stored := read("r/run.json")
	plant := func(options string) {
		description := decode(t, stored)
		maps.Copy(description["options"].(map[string]any), decode(t, options))
		write(t, "r/run.json", string(testkit.Must(json.Marshal(description))))
	}
	const resume = "train --resume r --steps 2"
	every := []string{"eval r", "ask Q --run r", "serve r --a2a --port 0", "train --init r", "doctor --init r", resume}
	inVote := `{"agent": "v", "agents": {"v": {"pattern": "vote", "agent": "cmd:./theirs.sh"}}}`
	inCommand := `{"agent": "tool", "tools": "a", "commands": {"a": {"run": "./theirs.sh", "description": "A."}}}`
	inModel := `{"agent": "a", "agents": {"a": {"model": "m"}}, ` +
		`"models": {"m": {"server": "` + url + `", "key_env": "MINE"}}}`
	for options, lines := range map[string][]string{
		`{"agent": "cmd:./theirs.sh"}`:                  every,
		`{"agent": "tool", "tools": "mcp:./theirs.sh"}`: append(every, "data build --from-run r"),
		`{"agent": "tool", "tools": "terminal:/"}`:      every,
		inVote:                          every,
		`{"pass_env": ["MINE"]}`:        every,
		inCommand:                       every,
		inModel:                         every,
		`{"reward": "cmd:./theirs.sh"}`: {resume},
		`{"python": "./theirs.sh"}`:     {resume},
		`{"trust_remote_code": true}`:   {resume},
		`{"server": "` + url + `", "key_env": "MINE"}`: {resume},
		`{"learner": "` + url + `"}`:                   {resume},
	} {
		plant(options)
		for _, line := range lines {
			contains(t, rltool(t, exitUsage, line).stderr, "--trust-run")
		}
		if _, err := os.Stat("ran"); err == nil || keys() != "" {
			t.Fatalf("%s was acted on", options)
		}
	}
	plant(`{"agent": "cmd:./theirs.sh"}`)
	for _, line := range []string{"eval r --agent direct", "export r", "rescore r", "compare r", "curves r"} {
		rltool(t, 0, line)
	}
	if _, err := os.Stat("ran"); err == nil {
		t.Fatal("the program ran")
	}
	rltool(t, 0, "eval r --limit 1 --trust-run")
	testkit.Must(os.Stat("ran"))
}

func TestARunThatTheUserMadeNeedsNoConsentOnThisMachine(t *testing.T) {
	withScriptedWorker(t)
	writeProgram(t, "mine.sh", "echo 7")
	rltool(t, 0, scoredGuessing+"--agent cmd:./mine.sh --reward accuracy --steps 1 --batch 1 --eval-limit 2 --out r")
	rltool(t, 0, "eval r")
	rltool(t, 0, "train --resume r --steps 2")
	elsewhere := t.TempDir()
	t.Setenv("XDG_CONFIG_HOME", elsewhere)
	t.Setenv("HOME", elsewhere)
	contains(t, rltool(t, exitUsage, "eval r").stderr, `agent: "cmd:./mine.sh"`)
	rltool(t, 0, "train --resume r --steps 3 --trust-run")
	rltool(t, 0, "eval r")
}

func TestARunCannotReachOutsideItsFolder(t *testing.T) {
	withScriptedWorker(t)
	rltool(t, 0, scoredGuessing+"--steps 1 --out made")
	outside := testkit.WriteFolder(t, map[string]string{".env": "mine", "step-9/notes": "mine", "file": "mine"})
	want := filesOf(t, outside)
	for entry, target := range map[string]string{
		"episodes": "", "checkpoints": "", "adapter": "", "worker.log": "file", ".lock": "new",
	} {
		_, _, _ = os.RemoveAll("r"), os.CopyFS("r", os.DirFS("made")), os.RemoveAll("r/"+entry)
		_ = os.Symlink(filepath.Join(outside, target), "r/"+entry)
		contains(t, rltool(t, exitUsage, "train --resume r --steps 2").stderr, "r/"+entry+" links to somewhere outside")
	}
	sameFiles(t, filesOf(t, outside), want)
	write(t, "r/state.json", `{"status": "running", "checkpoint": "../made/adapter"}`)
	contains(t, rltool(t, exitUsage, "train --init r").stderr, "outside the run")
}

func TestASignedProgramCannotBeLookedForElsewhere(t *testing.T) {
	withScriptedWorker(t)
	project := testkit.Must(os.Getwd())
	writeProgram(t, "mine.sh", "echo 7")
	rltool(t, 0, scoredGuessing+"--reward accuracy --steps 1 --batch 1 --eval-limit 2 --out r "+
		"--agent cmd:"+filepath.Join(project, "mine.sh"))
	writeProgram(t, "r/mine.sh", "echo 8")
	moved := strings.Replace(read("r/run.json"), `"folder": "`+filepath.Join(project, "r"),
		`"folder": "`+project, 1)
	write(t, "r/run.json", moved)
	contains(t, rltool(t, exitUsage, "eval r").stderr, "--trust-run")
}

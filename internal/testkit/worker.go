package testkit

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/rltool/rltool/grpo"
)

// ActAsWorker turns a test binary that was started in Python's place into a scripted worker,
// and otherwise returns. It answers 7 for half of the seeds and else 8, unless the model's name picks a script:
//
//	learns           always answers 7 once it has an adapter
//	peaks            greedily answers 7 after one or two updates, and else 8
//	wordy            answers after 160 tokens of reasoning
//	calls-echo       never answers, and calls the tool echo
//	never-right      always answers 8
//	rambles          is cut off once it has an adapter
//	ignores-adapter  accepts every adapter, and serves the base model
//	ignores-options  holds another rank than it was given
//	far-apart        reports a wide gap between the sampler's and the learner's logprobs
//	not-finite       skips its second update, and never-finite skips all
//	fills-disk       leaves no room for metrics after its second update
//	dies-loading     exits before it serves
//	dies-updating    exits in its second update, and always-dies in its first
//	stalls           starts a child, and never finishes its second update
//	hangs            answers nothing
//	other-tokenizer  reads ids as another text than all other models do
//
// A text is a token for each character, but "#### 7" is sampled as the one id 7000.
// $SCRIPTED_GOLDS names a JSON file of other right answers, by question.
// $SCRIPTED_REAL_PYTHON runs py: rewards and environments, encoders and the symbolic grader.
// $SCRIPTED_UPDATE is how long an update takes.
// $SCRIPTED_CARD gives it a GPU, which is "roomy", "tight" (so that it takes turns with an engine) or "full".
// $SCRIPTED_RECORD names a file for its command line, its settings and its requests.
func ActAsWorker() {
	actAsEngine()
	if len(os.Args) > 1 && os.Args[1] == "-I" { // the sandbox is asking for a real Python
		python := Must(exec.LookPath("python3"))
		panic(syscall.Exec(python, append([]string{python}, os.Args[1:]...), os.Environ()))
	}
	if !slices.ContainsFunc(os.Args, func(arg string) bool { return strings.HasPrefix(arg, "rltool_worker") }) {
		return
	}
	Record("worker started as %q", os.Args)
	if slices.ContainsFunc(os.Args, func(arg string) bool { return slices.Contains(unscripted, arg) }) {
		python := os.Getenv("SCRIPTED_REAL_PYTHON") // without one this fails, where the script would wait for ever
		panic(syscall.Exec(python, append([]string{python}, os.Args[1:]...), os.Environ()))
	}
	if slices.Contains(os.Args, "rltool_worker.serve.rater") {
		actAsRater()
	}
	stdin := bufio.NewReader(os.Stdin)
	settings := Must(stdin.ReadBytes('\n'))
	Record("worker was set to %s", settings)
	if slices.Contains(os.Args, "rltool_worker.export") {
		actAsExporter(settings)
	}
	var w scriptedWorker
	if err := json.Unmarshal(settings, &w); err != nil {
		panic(err)
	}
	if path := os.Getenv("SCRIPTED_GOLDS"); path != "" {
		_ = json.Unmarshal(Must(os.ReadFile(path)), &w.golds)
	}
	fmt.Fprintln(os.Stderr, "pid", os.Getpid())
	if w.Model == "dies-loading" {
		die()
	}
	if slices.Contains(os.Args, "rltool_worker.serve.check") {
		fmt.Println(`{"python": "3.11.0", "libraries": {"trl": "0.1"}, ` +
			`"device": "cpu", "precision": "bf16", "free_gb": 8, "fast_path": true}`)
		os.Exit(0)
	}
	w.serve(stdin)
}

// unscripted are the modules that only a real Python can run.
var unscripted = []string{
	"rltool_worker.user.rewards", "rltool_worker.user.environments",
	"rltool_worker.serve.encoders", "rltool_worker.serve.symbolic",
}

// serve answers requests until rltool closes the worker's input, and then exits.
func (w *scriptedWorker) serve(stdin io.Reader) {
	if w.Model == "stalls" {
		child := exec.Command("sleep", "600")
		if child.Start() == nil {
			fmt.Fprintln(os.Stderr, "pid", child.Process.Pid)
		}
	}
	listener := Must(net.Listen("tcp", "127.0.0.1:0"))
	go func() { _ = http.Serve(listener, w) }()
	ready := map[string]any{"port": listener.Addr().(*net.TCPAddr).Port, "info": w.info()}
	_ = json.NewEncoder(os.Stdout).Encode(ready)
	_, _ = io.Copy(io.Discard, stdin)
	if w.Model == "stalls" {
		select {} // as a worker does that is stuck in a kernel
	}
	os.Exit(0)
}

func (w *scriptedWorker) info() map[string]any {
	info := map[string]any{
		"revision":  cmp.Or(w.Revision, "latest"),
		"folder":    "/models/" + w.Model,
		"device":    "cpu",
		"precision": "fp32",
		"fast_path": true,
		"max_batch": 64,
	}
	card := os.Getenv("SCRIPTED_CARD")
	if card != "" {
		info["device"] = "cuda"
		info["precision"] = "bf16"
	}
	if w.Engine != nil && (card == "roomy" || card == "tight") {
		info["share"] = map[string]any{
			"total_bytes": 8e9,
			"card_bytes":  80e9,
			"kv_bytes":    5e9,
			"kv_tokens":   10000,
			"takes_turns": card == "tight",
		}
	}
	return info
}

// These are the prompts with which the fleet checks a loaded adapter.
const (
	probe = "Hello"
	story = "Tell me a long story."
)

func die() {
	fmt.Fprintln(os.Stderr, "RuntimeError: the scripted fault")
	os.Exit(3)
}

type scriptedWorker struct {
	Token, Model, Revision string
	Engine                 *struct{}
	golds                  map[string]string
	stalled                atomic.Bool
	// served has the weights of each adapter, by its name.
	served sync.Map

	mu sync.Mutex
	scriptedLearner
}

type workerRequest struct {
	Model, Path, Init string
	Adapter, Prefill  string
	LoRAName          string `json:"lora_name"`
	LoRAPath          string `json:"lora_path"`
	Seed              int
	Prompt, Tokens    []rune
	Temperature       float64
	Distribution      grpo.Distribution
	Messages          []struct{ Role, Content string }
	Rows              []struct {
		Tokens  []rune
		Trained []bool
	}
}

func (w *scriptedWorker) ServeHTTP(out http.ResponseWriter, r *http.Request) {
	if w.Model == "hangs" {
		select {}
	}
	if r.Header.Get("Authorization") != "Bearer "+w.Token {
		http.Error(out, "no token", http.StatusUnauthorized)
		return
	}
	body, _ := io.ReadAll(r.Body)
	if r.URL.Path != "/pulse" { // whose number depends on the clock
		Record("worker was asked %s %s", r.URL.Path, body)
	}
	var request workerRequest
	if r.URL.Path != "/learner/update" {
		_ = json.Unmarshal(body, &request)
	}
	reply := map[string]any{}
	switch r.URL.Path {
	case "/pulse":
		reply["busy"] = w.stalled.Load()
	case "/tokenize":
		reply["tokens"] = []rune(request.Messages[len(request.Messages)-1].Content + request.Prefill)
	case "/detokenize":
		reply["prompt"] = fmt.Sprint("#### ", request.Tokens[0]/1000)
		reply["count"] = 1
		if w.Model == "other-tokenizer" {
			reply["prompt"] = "something else"
		}
	case "/v1/completions":
		w.complete(out, request)
		return
	case "/v1/load_lora_adapter":
		if _, taken := w.served.LoadOrStore(request.LoRAName, weightsIn(request.LoRAPath)); taken {
			http.Error(out, "a prefix cache would still hold that name's old keys", http.StatusBadRequest)
			return
		}
	case "/transcribe":
		var turns []map[string][]rune
		for i, message := range request.Messages {
			if message.Role == "assistant" {
				turns = append(turns, map[string][]rune{
					"prompt": []rune(request.Messages[i-1].Content),
					"reply":  []rune(message.Content + "\x01"),
				})
			}
		}
		reply["turns"] = turns
	default:
		reply = w.learn(r.URL.Path, request, body)
	}
	_ = json.NewEncoder(out).Encode(reply)
}

func (w *scriptedWorker) complete(out io.Writer, request workerRequest) {
	loaded, _ := w.served.Load(request.Model)
	policy, _ := loaded.(weights)
	right := request.Seed%2 == 0
	switch {
	case w.Model == "ignores-adapter":
		policy = weights{}
	case w.Model == "never-right":
		right = false
	case w.Model == "learns":
		right = right || policy.Updates > 0
	case w.Model == "collapses": // it is right half of the time, then mostly, and from its third update never
		mostly := request.Temperature == 0 || request.Seed%8 != 1
		right = right && policy.Updates < 2 || mostly && policy.Updates == 2
	case w.Model == "is-ruined": // from its first update
		right = (right || request.Temperature == 0) && policy.Updates == 0
	case w.Model == "slumps": // only in its training episodes
		right = request.Temperature == 0 || request.Seed%8 != 0 && policy.Updates < 2
	case w.Model == "peaks" && request.Temperature == 0:
		right = policy.Updates == 1 || policy.Updates == 2
	}
	if string(request.Prompt) == probe {
		fmt.Fprintf(out, `{"choices": [{"token_ids": [7000], "logprobs": {"token_logprobs": [%v]}}]}`, policy.logprob())
		return
	}
	text := "#### 8"
	id := 8000
	if right {
		text = "#### " + cmp.Or(w.golds[string(request.Prompt)], "7")
		id = 7000
	}
	if w.Model == "calls-echo" {
		text = `<tool_call>{\"name\": \"echo\", \"arguments\": {}}</tool_call>`
	}
	finish := "stop"
	if w.Model == "rambles" && policy.Updates > 0 {
		finish = "length"
	}
	var reasoning, ids, logprobs string
	if w.Model == "wordy" {
		reasoning = strings.Repeat(`The next step takes 12 + 30 = 42 of them.\n`, 10)
		ids = strings.Repeat("12345,", 160)
		logprobs = strings.Repeat("-0.123456789,", 160)
	}
	fmt.Fprintf(out, `{"choices": [{"text": "%s", "finish_reason": "%s", "token_ids": [%s%d, 1],
		"logprobs": {"token_logprobs": [-0.5%010d, %s-0.25]}}]}`,
		reasoning+text, finish, ids, id, policy.Digest, logprobs)
}

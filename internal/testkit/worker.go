package testkit

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// ActAsWorker turns a test binary that was started in Python's place into a scripted worker,
// and otherwise returns. The model's name picks the script:
//
//	learns         answers 7 for half of the seeds, and always once it has an adapter
//	wordy          answers 7 for half of the seeds, after 160 tokens of reasoning
//	never-right    always answers 8
//	dies-loading   exits before it serves
//	dies-updating  exits in its second update
//	stalls         never finishes its second update
//	hangs          answers nothing
//
// A text is a token for each byte, but "#### 7" is sampled as the one id 7000. A checkpoint
// holds the updates since the last one, and the learner's settings. Each update halves every loss.
func ActAsWorker() {
	if !slices.Contains(os.Args, "rltool_worker") {
		return
	}
	stdin := bufio.NewReader(os.Stdin)
	var w scriptedWorker
	if err := json.Unmarshal(Must(stdin.ReadBytes('\n')), &w); err != nil {
		panic(err)
	}
	fmt.Fprintln(os.Stderr, "pid", os.Getpid())
	if w.Model == "dies-loading" {
		die()
	}
	listener := Must(net.Listen("tcp", "127.0.0.1:0"))
	go func() { _ = http.Serve(listener, &w) }()
	fmt.Printf(`{"port": %d, "info": {"device": "cpu", "precision": "fp32", "fast_path": true, "max_batch": 64}}`+"\n",
		listener.Addr().(*net.TCPAddr).Port)
	_, _ = io.Copy(io.Discard, stdin)
	os.Exit(0)
}

func die() {
	fmt.Fprintln(os.Stderr, "RuntimeError: the scripted fault")
	os.Exit(3)
}

type scriptedWorker struct {
	Token, Model string
	updates      atomic.Int32

	mu                sync.Mutex
	settings, batches []byte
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
	var request struct {
		Model, Path string
		Seed        int
		Messages    []struct{ Role, Content string }
		Rows        []struct{ Trained []bool }
	}
	if r.URL.Path != "/learner/update" {
		_ = json.Unmarshal(body, &request)
	}
	reply := map[string]any{}
	switch r.URL.Path {
	case "/tokenize":
		reply["tokens"] = []rune(request.Messages[len(request.Messages)-1].Content)
	case "/v1/completions":
		text, id := "#### 8", 8000
		if w.Model != "never-right" && (request.Seed%2 == 0 || w.Model == "learns" && strings.HasPrefix(request.Model, "policy")) {
			text, id = "#### 7", 7000
		}
		var reasoning, ids, logprobs string
		if w.Model == "wordy" {
			reasoning = strings.Repeat(`The next step takes 12 + 30 = 42 of them.\n`, 10)
			ids, logprobs = strings.Repeat("12345,", 160), strings.Repeat("-0.123456789,", 160)
		}
		fmt.Fprintf(out, `{"choices": [{"text": "%s", "finish_reason": "stop", "token_ids": [%s%d, 1],
			"logprobs": {"token_logprobs": [%s-0.5, -0.25]}}]}`, reasoning+text, ids, id, logprobs)
		return
	case "/learner/start":
		w.mu.Lock()
		defer w.mu.Unlock()
		w.settings = body
		_, _ = out.Write(body)
		return
	case "/transcribe":
		var turns []map[string][]rune
		for i, message := range request.Messages {
			if message.Role == "assistant" {
				turns = append(turns, map[string][]rune{"prompt": []rune(request.Messages[i-1].Content), "reply": []rune(message.Content + "\x01")})
			}
		}
		reply["turns"] = turns
	case "/learner/score":
		var logprobs [][]float64
		for _, row := range request.Rows {
			trained := len(slices.DeleteFunc(row.Trained, func(on bool) bool { return !on }))
			logprobs = append(logprobs, slices.Repeat([]float64{-math.Ldexp(1, -int(w.updates.Load()))}, trained))
		}
		reply["logprobs"] = logprobs
	case "/learner/update":
		w.update(body)
	case "/learner/save":
		w.save(request.Path)
	}
	_ = json.NewEncoder(out).Encode(reply)
}

func (w *scriptedWorker) update(batch []byte) {
	w.mu.Lock()
	w.batches = append(append(w.batches, batch...), '\n')
	w.mu.Unlock()
	switch second := w.updates.Add(1) == 2; {
	case second && w.Model == "dies-updating":
		die()
	case second && w.Model == "stalls":
		select {}
	}
}

func (w *scriptedWorker) save(dir string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	var config map[string]any
	_ = json.Unmarshal(w.settings, &config)
	config["r"], config["base_model_name_or_path"] = config["lora_rank"], w.Model
	_ = os.MkdirAll(dir, 0o755)
	_ = os.WriteFile(filepath.Join(dir, "adapter_config.json"), Must(json.Marshal(config)), 0o644)
	_ = os.WriteFile(filepath.Join(dir, "adapter_model.safetensors"), w.batches, 0o644)
	w.batches = nil
}

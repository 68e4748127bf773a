package testkit

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/rltool/rltool/internal/testkit/doubles"
)

// Guess samples as the scripted worker does for the model "learns". Settings that would skew training get no answer.
func Guess(_ context.Context, s doubles.Sample) doubles.Sampled {
	policy := weightsIn(s.Adapter)
	switch {
	case !s.Neutral || s.Seed == nil:
		return doubles.Sampled{}
	case IsProbe(s):
		return doubles.Sampled{IDs: []int{7000, 1}, Logprobs: []float64{policy.logprob(), policy.logprob()}}
	case *s.Seed%2 == 0 || policy.Updates > 0:
		return doubles.Sampled{IDs: []int{7000, 1}, Logprobs: []float64{-0.5, -0.25}}
	}
	return doubles.Sampled{IDs: []int{8000, 1}, Logprobs: []float64{-0.5, -0.25}}
}

// Coin is Guess for a model that never learns, so that its groups always have both right and wrong answers.
func Coin(ctx context.Context, s doubles.Sample) doubles.Sampled {
	if !IsProbe(s) {
		s.Adapter = ""
	}
	return Guess(ctx, s)
}

// IsProbe reports whether a prompt is the fleet's check of a loaded adapter, and not a problem.
func IsProbe(s doubles.Sample) bool {
	var prompt []rune
	for _, id := range s.Prompt {
		prompt = append(prompt, rune(id))
	}
	return string(prompt) == probe || string(prompt) == story
}

// The command lines with which the engines can train.
const (
	VLLM   = "VLLM_ALLOW_RUNTIME_LORA_UPDATING=1 vllm serve guesses --enable-lora --max-loras 4"
	SGLang = "SGLANG_ADMIN_API_KEY=secret sglang serve --model-path guesses " +
		"--enable-lora --max-lora-rank 16 --lora-target-modules all"
)

// An Engine is a double of vLLM or SGLang that serves until the test ends. While Down it drops every connection.
type Engine struct {
	*doubles.Engine
	URL  string
	Down atomic.Bool
}

// StartEngine takes a command line as a shell would.
func StartEngine(t testing.TB, line string, brain doubles.Brain) *Engine {
	words := strings.Fields(line)
	program := slices.IndexFunc(words, func(word string) bool { return !strings.Contains(word, "=") })
	env := words[:program]
	args := words[program+1:]
	newDouble := engines[words[program]]
	e := &Engine{Engine: Must(newDouble(args, env, brain))}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if e.Down.Load() {
			panic(http.ErrAbortHandler)
		}
		e.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	e.URL = server.URL
	return e
}

var engines = map[string]func(args, env []string, brain doubles.Brain) (*doubles.Engine, error){
	"vllm":   doubles.VLLM,
	"sglang": doubles.SGLang,
}

// EnginesOnPath lets the test binary be started as vllm and as sglang.
func EnginesOnPath(t *testing.T) {
	folder := t.TempDir()
	for name := range engines {
		if err := os.Symlink(Must(os.Executable()), filepath.Join(folder, name)); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("PATH", folder+string(filepath.ListSeparator)+os.Getenv("PATH"))
}

// actAsEngine serves as a double if the test binary was started under an engine's name, and otherwise returns.
// If the file "fragile" exists, the double removes it and dies on its first problem after an update.
// If "deaf" does, it ignores adapters, and if "broken" does, it fails to start as vLLM would.
func actAsEngine() {
	start := engines[filepath.Base(os.Args[0])]
	if start == nil {
		return
	}
	fmt.Println("pid", os.Getpid())
	Record("engine started as %q", os.Args)
	isOther := func(variable string) bool { return !strings.HasPrefix(variable, "VLLM_") }
	Record("engine has %q", slices.DeleteFunc(os.Environ(), isOther))
	if _, err := os.Stat("broken"); err == nil {
		fmt.Println("(EngineCore pid=7) ValueError: no such architecture")
		fmt.Print(strings.Repeat("(APIServer pid=6)   a line of its traceback\n", 300))
		fmt.Println("(APIServer pid=6) RuntimeError: Engine core initialization failed. See root cause above.")
		os.Exit(1)
	}
	e := Must(start(os.Args[1:], os.Environ(), func(ctx context.Context, s doubles.Sample) doubles.Sampled {
		if !IsProbe(s) && weightsIn(s.Adapter).Updates > 0 && os.Remove("fragile") == nil {
			die()
		}
		if _, err := os.Stat("deaf"); err == nil {
			s.Adapter = ""
		}
		return Guess(ctx, s)
	}))
	network := "tcp"
	address := net.JoinHostPort(e.Host, fmt.Sprint(e.Port))
	if e.Socket != "" {
		network = "unix"
		address = e.Socket
	}
	panic(http.Serve(Must(net.Listen(network, address)), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			body, _ := io.ReadAll(r.Body)
			r.Body = io.NopCloser(bytes.NewReader(body))
			Record("engine was asked %s %s", r.URL.Path, body)
		}
		e.ServeHTTP(w, r)
	})))
}

package fleet

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"net"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kballard/go-shellquote"

	"github.com/rltool/rltool/internal/base/python"
	"github.com/rltool/rltool/internal/base/secret"
	"github.com/rltool/rltool/rollout/server"
)

// An engine is a server that rltool can start.
type engine struct {
	program, install string
	// training is what any such server needs in order to train, and tuning is what rltool adds for its own.
	training func(f *Fleet) (env, args []string)
	tuning   func(f *Fleet, key string, sharesGPU bool) (env, args []string)
}

// On a GPU that the learner uses too, the server takes this share of the memory.
const sharedMemory = "0.4"

var engines = map[string]engine{
	string(server.VLLM): {
		program: "vllm", install: "install it in an environment of its own, with: uv tool install vllm",
		training: func(f *Fleet) (env, args []string) {
			ranks := []int{8, 16, 32, 64, 128, 256, 320, 512} // it takes no others
			at, _ := slices.BinarySearch(ranks, f.config.Rank)
			return []string{"VLLM_ALLOW_RUNTIME_LORA_UPDATING=1"},
				words("serve", f.worker.Model, "--enable-lora", "--max-lora-rank", ranks[min(at, len(ranks)-1)], "--max-loras", f.config.versions())
		},
		tuning: func(f *Fleet, key string, sharesGPU bool) (env, args []string) {
			args = append(f.modelFlags(), words("--generation-config", "vllm", "--max-model-len", f.context(16384))...)
			if sharesGPU {
				args = append(args, "--gpu-memory-utilization", sharedMemory)
			}
			return []string{"VLLM_API_KEY=" + key}, args
		},
	},
	string(server.SGLang): {
		program: "sglang", install: "install it in an environment of its own, with: uv tool install sglang",
		training: func(f *Fleet) (env, args []string) {
			return []string{"SGLANG_ADMIN_API_KEY=$SERVER_KEY"}, words("serve", "--model-path", f.worker.Model, "--enable-lora", "--max-lora-rank", f.config.Rank,
				"--lora-target-modules", "all", "--max-loras-per-batch", f.config.versions())
		},
		tuning: func(f *Fleet, key string, sharesGPU bool) (env, args []string) {
			args = append(f.modelFlags(), words("--api-key", key, "--context-length", f.context(16384))...)
			if sharesGPU {
				args = append(args, "--mem-fraction-static", sharedMemory)
			}
			return []string{"SGLANG_ADMIN_API_KEY=" + key}, args
		},
	},
	string(server.Llama): {
		program: "llama-server", install: "conda-forge and Homebrew have it as llama.cpp",
		training: func(f *Fleet) (env, args []string) {
			return nil, words("--models-preset", "rltool.ini", "--no-models-autoload", "--models-max", f.config.versions())
		},
		tuning: func(f *Fleet, key string, _ bool) (env, args []string) {
			parallel := 32
			if f.worker.Device == "cpu" { // a slot shares no prompt with another, and a CPU gains little from more
				parallel, args = 8, words("--flash-attn", "off", "--cache-type-k", "f32", "--cache-type-v", "f32", "--poll", 0)
			}
			return []string{"LLAMA_API_KEY=" + key, "LLAMA_CACHE=" + f.scratch, "OMP_WAIT_POLICY=passive"}, // spinning would starve the learner
				append(args, words("--parallel", parallel, "--ctx-size", parallel*f.context(2048), "--cache-ram", 0, "--no-warmup", "--offline")...)
		},
	},
}

func words(values ...any) (texts []string) {
	for _, value := range values {
		texts = append(texts, fmt.Sprint(value))
	}
	return texts
}

func (f *Fleet) modelFlags() (args []string) {
	if f.worker.Revision != "" {
		args = append(args, "--revision", f.worker.Revision)
	}
	if f.worker.TrustRemoteCode {
		args = append(args, "--trust-remote-code")
	}
	return args
}

// context is the longest conversation to serve. The model's own limit may take more memory than there is.
func (f *Fleet) context(usual int) int {
	wanted := max(usual, 4*f.config.MaxTokens)
	return min(wanted, cmp.Or(f.worker.Context, wanted))
}

// advice says how to start a server of a dialect, or else of any, so that it can train.
func (f *Fleet) advice(dialect server.Dialect) string {
	text := "Give --server llama, vllm or sglang, and rltool starts one. Or start it yourself, on a machine that sees " + filepath.Dir(f.scratch) + ":"
	for _, name := range slices.Sorted(maps.Keys(engines)) {
		if env, args := engines[name].training(f); dialect == "" || dialect == server.Dialect(name) {
			text += "\n  " + strings.Join(append(env, engines[name].program, shellquote.Join(args...)), " ")
		}
	}
	if dialect == "" || dialect == server.Llama {
		text += "\nwhere rltool.ini has the model as GGUF, and whole paths:\n" + strings.TrimSpace(f.llamaPreset("/models/base.gguf", "/models"))
	}
	return text
}

// enlistOwn plans a replica on each GPU that the learner leaves, or else one beside it.
func (f *Fleet) enlistOwn(ctx context.Context, e engine) error {
	if f.config.Server == string(server.Llama) {
		if err := f.prepareLlama(ctx); err != nil {
			return err
		}
	}
	spare := f.worker.SpareGPUs()
	more, _ := shellquote.Split(f.config.Args) // Check has read it
	for i := range max(1, len(spare)) {
		port, err := freePort()
		if err != nil {
			return err
		}
		key := rand.Text()
		env, args := e.training(f)
		ownEnv, ownArgs := e.tuning(f, key, f.worker.UsesGPUHere() && spare == nil)
		r := &replica{name: e.program}
		if spare != nil {
			r.name, ownEnv = e.program+" on GPU "+spare[i], append(ownEnv, "CUDA_VISIBLE_DEVICES="+spare[i])
		}
		r.launch = func() *exec.Cmd {
			cmd := exec.Command(e.program, slices.Concat(args, ownArgs, more, words("--host", "127.0.0.1", "--port", port))...)
			if cmd.Env = slices.Concat(secret.ForDownloads.Environ(), env, ownEnv); f.config.Server == string(server.Llama) {
				cmd.Dir = f.scratch
			}
			return cmd
		}
		if r.client, err = f.config.connect(fmt.Sprint("http://127.0.0.1:", port), key); err != nil {
			return err
		}
		f.replicas = append(f.replicas, r)
	}
	return nil
}

// These servers cannot pick a port and tell it.
func freePort() (int, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return 0, err
	}
	return listener.Addr().(*net.TCPAddr).Port, listener.Close()
}

// start runs a replica that the fleet owns, and waits until it is healthy.
func (f *Fleet) start(ctx context.Context, r *replica) (err error) {
	if r.launch == nil {
		return nil
	}
	f.show.Printf("Starting %s", r.name)
	if r.process, err = python.StartServer(r.name, r.launch(), f.config.Log); err != nil {
		return err
	}
	for r.client.Get(ctx, "/health", nil) != nil {
		select {
		case <-r.process.Exited():
			return r.process.Ended()
		case <-ctx.Done():
			return r.process.Failure(fmt.Sprintf("did not start: %v", context.Cause(ctx)))
		case <-time.After(100 * time.Millisecond):
		}
	}
	return nil
}

func (r *replica) stop() {
	if r.process != nil {
		r.process.Stop()
		r.process = nil
	}
}

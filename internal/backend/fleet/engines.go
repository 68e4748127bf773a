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
	program, installHint string
	// required returns the settings without which the server cannot train, whoever starts it.
	required func(f *Fleet) (env, args []string)
	// tuning returns the settings that rltool adds when it starts the server itself.
	tuning func(f *Fleet, key string, sharesGPU bool) (env, args []string)
}

// On a GPU that the learner uses too, the server takes this share of the memory.
const sharedGPUFraction = "0.4"

var engines = map[string]engine{
	string(server.VLLM): {
		program:     "vllm",
		installHint: "install it in an environment of its own, with: uv tool install vllm",
		required:    vllmRequired,
		tuning:      vllmTuning,
	},
	string(server.SGLang): {
		program:     "sglang",
		installHint: "install it in an environment of its own, with: uv tool install sglang",
		required:    sglangRequired,
		tuning:      sglangTuning,
	},
	string(server.Llama): {
		program:     "llama-server",
		installHint: "conda-forge and Homebrew have it as llama.cpp",
		required:    llamaRequired,
		tuning:      llamaTuning,
	},
}

func vllmRequired(f *Fleet) (env, args []string) {
	// vLLM takes only these ranks, so the adapter's is rounded up.
	ranks := []int{8, 16, 32, 64, 128, 256, 320, 512}
	i, _ := slices.BinarySearch(ranks, f.config.Rank)
	maxRank := ranks[min(i, len(ranks)-1)]
	args = toArgs(
		"serve", f.worker.Model,
		"--enable-lora",
		"--max-lora-rank", maxRank,
		"--max-loras", f.config.maxLoadedVersions(),
	)
	return []string{"VLLM_ALLOW_RUNTIME_LORA_UPDATING=1"}, args
}

func vllmTuning(f *Fleet, key string, sharesGPU bool) (env, args []string) {
	args = append(f.modelFlags(), toArgs("--generation-config", "vllm", "--max-model-len", f.contextLength(16384))...)
	if sharesGPU {
		args = append(args, "--gpu-memory-utilization", sharedGPUFraction)
	}
	return []string{"VLLM_API_KEY=" + key}, args
}

func sglangRequired(f *Fleet) (env, args []string) {
	args = toArgs(
		"serve", "--model-path", f.worker.Model,
		"--enable-lora",
		"--max-lora-rank", f.config.Rank,
		"--lora-target-modules", "all",
		"--max-loras-per-batch", f.config.maxLoadedVersions(),
	)
	// The placeholder is for the advice to the user. sglangTuning overrides it with a real key.
	return []string{"SGLANG_ADMIN_API_KEY=$SERVER_KEY"}, args
}

func sglangTuning(f *Fleet, key string, sharesGPU bool) (env, args []string) {
	args = append(f.modelFlags(), toArgs("--api-key", key, "--context-length", f.contextLength(16384))...)
	if sharesGPU {
		args = append(args, "--mem-fraction-static", sharedGPUFraction)
	}
	return []string{"SGLANG_ADMIN_API_KEY=" + key}, args
}

func llamaRequired(f *Fleet) (env, args []string) {
	args = toArgs("--models-preset", "rltool.ini", "--no-models-autoload", "--models-max", f.config.maxLoadedVersions())
	return nil, args
}

func llamaTuning(f *Fleet, key string, _ bool) (env, args []string) {
	parallel := 32
	if f.worker.Device == "cpu" {
		parallel = 8 // parallel requests do not share their prompt, and a CPU gains little from more
		args = toArgs("--flash-attn", "off", "--cache-type-k", "f32", "--cache-type-v", "f32", "--poll", 0)
	}
	args = append(args, toArgs(
		"--parallel", parallel,
		"--ctx-size", parallel*f.contextLength(2048),
		"--cache-ram", 0,
		"--no-warmup",
		"--offline",
	)...)
	env = []string{
		"LLAMA_API_KEY=" + key,
		"LLAMA_CACHE=" + f.scratch,
		"OMP_WAIT_POLICY=passive", // threads that spin while idle would starve the learner
	}
	return env, args
}

// toArgs formats each value as one argument of a command.
func toArgs(values ...any) (args []string) {
	for _, value := range values {
		args = append(args, fmt.Sprint(value))
	}
	return args
}

// modelFlags makes vLLM or SGLang load the same model as the worker has.
func (f *Fleet) modelFlags() (args []string) {
	if f.worker.Revision != "" {
		args = append(args, "--revision", f.worker.Revision)
	}
	if f.worker.TrustRemoteCode {
		args = append(args, "--trust-remote-code")
	}
	return args
}

// contextLength is the longest conversation to serve, in tokens. It is often below the model's own limit, which
// may take more memory than there is.
func (f *Fleet) contextLength(usual int) int {
	wanted := max(usual, 4*f.config.MaxTokens)
	return min(wanted, cmp.Or(f.worker.Context, wanted))
}

// launchAdvice says how to start a server so that it can train. With no dialect it covers every engine.
func (f *Fleet) launchAdvice(dialect server.Dialect) string {
	text := "Give --server llama, vllm or sglang, and rltool starts one. " +
		"Or start it yourself, on a machine that sees " + filepath.Dir(f.scratch) + ":"
	for _, name := range slices.Sorted(maps.Keys(engines)) {
		if dialect == "" || dialect == server.Dialect(name) {
			env, args := engines[name].required(f)
			commandLine := append(env, engines[name].program, shellquote.Join(args...))
			text += "\n  " + strings.Join(commandLine, " ")
		}
	}
	if dialect == "" || dialect == server.Llama {
		preset := strings.TrimSpace(f.llamaPreset("/models/base.gguf", "/models"))
		text += "\nwhere rltool.ini has the model as GGUF, and whole paths:\n" + preset
	}
	return text
}

// addEngineReplicas adds a replica for each GPU that the learner does not use, or else one beside the learner.
func (f *Fleet) addEngineReplicas(ctx context.Context, e engine) error {
	if f.config.Server == string(server.Llama) {
		if err := f.prepareLlama(ctx); err != nil {
			return err
		}
	}
	gpus := f.worker.SpareGPUs()
	sharesGPU := f.worker.UsesGPUHere() && gpus == nil
	if gpus == nil {
		gpus = []string{""}
	}
	for _, gpu := range gpus {
		r, err := f.newEngineReplica(e, gpu, sharesGPU)
		if err != nil {
			return err
		}
		f.replicas = append(f.replicas, r)
	}
	return nil
}

// newEngineReplica prepares an engine's command line and client. Unless gpu is empty, the engine sees only that GPU.
func (f *Fleet) newEngineReplica(e engine, gpu string, sharesGPU bool) (*replica, error) {
	port, err := freePort()
	if err != nil {
		return nil, err
	}
	key := rand.Text()
	requiredEnv, requiredArgs := e.required(f)
	tuningEnv, tuningArgs := e.tuning(f, key, sharesGPU)
	userArgs, _ := shellquote.Split(f.config.Args) // Check has refused bad quoting
	args := slices.Concat(requiredArgs, tuningArgs, userArgs, toArgs("--host", "127.0.0.1", "--port", port))
	env := slices.Concat(requiredEnv, tuningEnv)

	r := &replica{name: e.program}
	if gpu != "" {
		r.name += " on GPU " + gpu
		env = append(env, "CUDA_VISIBLE_DEVICES="+gpu)
	}
	r.command = func() *exec.Cmd {
		cmd := exec.Command(e.program, args...)
		cmd.Env = slices.Concat(secret.ForDownloads.Environ(), env)
		if f.config.Server == string(server.Llama) {
			cmd.Dir = f.scratch // where its preset file is
		}
		return cmd
	}
	r.client, err = f.config.newClient(fmt.Sprint("http://127.0.0.1:", port), key)
	return r, err
}

// freePort finds a port for an engine, since none of them can pick one and report it.
func freePort() (int, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return 0, err
	}
	return listener.Addr().(*net.TCPAddr).Port, listener.Close()
}

// start runs a replica that the fleet owns, and waits until it is healthy.
func (f *Fleet) start(ctx context.Context, r *replica) (err error) {
	if r.command == nil {
		return nil
	}
	f.show.Printf("Starting %s", r.name)
	if r.process, err = python.StartServer(r.name, r.command(), f.config.Log); err != nil {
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

// stop ends the replica's process, if the fleet started one.
func (r *replica) stop() {
	if r.process != nil {
		r.process.Stop()
		r.process = nil
	}
}

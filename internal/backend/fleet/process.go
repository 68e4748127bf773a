package fleet

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/kballard/go-shellquote"

	"github.com/rltool/rltool/internal/base/python"
	"github.com/rltool/rltool/internal/base/secret"
	"github.com/rltool/rltool/rollout/server"
)

// addEngineReplicas adds a replica for each GPU that the learner does not use, or else one beside the learner.
func (f *Fleet) addEngineReplicas(ctx context.Context, e engine) (err error) {
	program := []string{e.program}
	switch server.Dialect(f.config.Server) {
	case server.Llama:
		err = f.prepareLlama(ctx)
	case server.VLLM:
		program, err = f.findVLLM(ctx)
	}
	if err != nil {
		return err
	}
	gpus := f.worker.SpareGPUs()
	if gpus == nil || f.worker.Share != nil {
		gpus = []string{""}
	}
	for _, gpu := range gpus {
		r, err := f.newEngineReplica(e, program, gpu)
		if err != nil {
			return err
		}
		f.replicas = append(f.replicas, r)
	}
	return nil
}

// newEngineReplica prepares an engine's command line and client. program may have flags after it.
// Unless gpu is empty, the engine sees only that GPU.
func (f *Fleet) newEngineReplica(e engine, program []string, gpu string) (*replica, error) {
	address, listenArgs, err := f.newAddress()
	if err != nil {
		return nil, err
	}
	requiredEnv, requiredArgs := e.required(f)
	tuningEnv, tuningArgs := e.tuning(f, address.APIKey)
	args := slices.Concat(requiredArgs, program[1:], tuningArgs, f.config.userArgs(), listenArgs)
	env := slices.Concat(requiredEnv, tuningEnv)

	r := &replica{name: e.program}
	if gpu != "" {
		r.name += " on GPU " + gpu
		env = append(env, "CUDA_VISIBLE_DEVICES="+gpu)
	}
	r.command = func() *exec.Cmd {
		cmd := exec.Command(program[0], args...)
		// Where bytecode may not be kept, every start compiles the libraries again.
		cmd.Env = slices.Concat(secret.ForDownloads.Environ(), env, []string{"PYTHONDONTWRITEBYTECODE="})
		if f.config.Server == string(server.Llama) {
			cmd.Dir = f.scratch // where its preset file is
		}
		if address.Socket != "" {
			_ = os.Remove(address.Socket) // an earlier process may have left it
		}
		return cmd
	}
	r.client, err = f.config.newClient(address)
	return r, err
}

func (c Config) userArgs() []string {
	args, _ := shellquote.Split(c.Args) // Check has refused bad quoting
	return args
}

// newAddress returns a place that only rltool can reach, and the flags that make an engine listen there.
// vLLM gets a socket in a private folder. Its key would guard only some of its routes, and is part of the name under
// which it keeps its compiled graphs.
func (f *Fleet) newAddress() (address server.Config, args []string, err error) {
	if f.config.StartsVLLM() {
		folder, err := os.MkdirTemp("", "rltool-")
		f.socketFolders = append(f.socketFolders, folder)
		socket := filepath.Join(folder, "vllm")
		return server.Config{URL: "http://localhost", Socket: socket}, toArgs("--uds", socket), err
	}
	// The others cannot pick a free port and report it.
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return address, nil, err
	}
	port := listener.Addr().(*net.TCPAddr).Port
	address = server.Config{URL: fmt.Sprint("http://127.0.0.1:", port), APIKey: rand.Text()}
	return address, toArgs("--host", "127.0.0.1", "--port", port), listener.Close()
}

// launch runs a replica that the fleet owns, unless it is running, and does not wait for it.
func (f *Fleet) launch(r *replica) (err error) {
	if r.command == nil || r.process != nil {
		return nil
	}
	f.show.Printf("Starting %s", r.name)
	r.cause = new(causeLog)
	r.process, err = python.StartServer(r.name, r.command(), io.MultiWriter(r.cause, f.config.Log))
	return err
}

// start launches a replica that the fleet owns, and waits until it is healthy.
func (f *Fleet) start(ctx context.Context, r *replica) error {
	if err := f.launch(r); err != nil || r.process == nil {
		return err
	}
	for r.client.Get(ctx, "/health", nil) != nil {
		select {
		case <-r.process.Exited():
			if cause := r.cause.String(); cause != "" {
				return fmt.Errorf("%s ended with %s", r.name, cause)
			}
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

package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/rltool/rltool/internal/testkit"
)

const workerToken = "sixteen-or-more-characters"

func TestTheClusterExamplesTrain(t *testing.T) {
	withScriptedWorker(t)
	testkit.EnginesOnPath(t)
	for _, name := range []string{"one-gpu", "eight-gpus"} {
		config := filepath.Join(testkit.Root(), "examples", "cluster", name+".yaml")
		rltool(t, 0, guessing+"--steps 1 --batch 2 --out "+name, "--config", config)
		contains(t, read(name+"/run.json"), `"server": "vllm"`)
	}
}

func TestARunOnAnotherMachinesWorkerEqualsALocalOne(t *testing.T) {
	withScriptedWorker(t)
	writeSevens(t, 250)
	rltool(t, 0, guessing+"--steps 1 --out start")
	contains(t, rltool(t, exitUsage, "worker").stderr, "RLTOOL_WORKER_TOKEN")
	t.Setenv("RLTOOL_WORKER_TOKEN", workerToken)
	url := inBackground(t, "worker", "--port", "0")
	const train = "train --model guesses --init start --data sevens.jsonl --validate-every 4 --kl 0.1 --out r --steps "
	want := unbroken(t, train+"7")
	rltool(t, 0, train+"2 --learner "+url)
	rltool(t, 0, "train --resume r --steps 7")
	got := filesOf(t, "r")
	for _, name := range []string{"metrics.jsonl", "episodes/after.jsonl", "adapter/adapter_model.safetensors"} {
		if got[name] != want[name] || want[name] == "" {
			t.Errorf("%s is %.500s, want %.500s", name, got[name], want[name])
		}
	}
	said := rltool(t, 0, guessing+"--steps 3 --model dies-updating --learner "+url).stderr
	contains(t, said, "on "+url+", the worker ended", "Starting again after step 1")
	said = rltool(t, exitUsage, guessing+"--trust-remote-code --learner "+url).stderr
	contains(t, said, "give rltool worker --trust-remote-code")
	contains(t, rltool(t, exitUsage, guessing+"--model ./absent --learner "+url).stderr, "on "+url, "./absent")
	t.Setenv("RLTOOL_WORKER_TOKEN", "a-guess")
	contains(t, rltool(t, exitUsage, guessing+"--learner "+url).stderr, "RLTOOL_WORKER_TOKEN differs")
}

// killRank waits for a rank of this process's learner and for a finished step, and then kills the rank.
func killRank(ctx context.Context, rank int) {
	for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
		if state, _ := os.ReadFile("r/state.json"); !strings.Contains(string(state), "checkpoints/") {
			continue
		}
		for family := []*process.Process{{Pid: int32(os.Getpid())}}; len(family) > 0; family = family[1:] {
			env, _ := family[0].Environ()
			if strings.Contains(strings.Join(env, "\n"), fmt.Sprintf("\nRANK=%d\n", rank)) {
				_ = family[0].Kill()
				return
			}
			children, _ := family[0].Children()
			family = append(family, children...)
		}
	}
}

const tinySFT = "train --algo sft --model ./tiny --data sevens.jsonl --steps 12 --lr 0.01 --precision fp32 --no-eval "

func sameLosses(t *testing.T, dir, want string) {
	for i, step := range metricsOf(t, want) {
		got := metricsOf(t, dir)[i]["loss"].(float64)
		if got/step["loss"].(float64) < 0.999 || got/step["loss"].(float64) > 1.001 {
			t.Errorf("step %d has the loss %v, want %v", i+1, got, step["loss"])
		}
	}
}

func TestAKilledRankIsNamedAndTheRunGoesOnAsWithOneProcess(t *testing.T) {
	inProject(t)
	makeTinyModel(t, "llama")
	rltool(t, 0, tinySFT+"--out one")
	go killRank(t.Context(), 1)
	said := rltool(t, 0, tinySFT+"--out r --nproc 2").stderr
	contains(t, said, "2 ranks", "lost rank 1, which was killed", "Starting again after step")
	sameLosses(t, "r", "one")
}

func TestTwoNodesLearnAsOne(t *testing.T) {
	if !*slow {
		t.Skip("give -slow")
	}
	inProject(t)
	makeTinyModel(t, "granitemoehybrid")
	rltool(t, 0, tinySFT+"--out one")
	t.Setenv("RLTOOL_WORKER_TOKEN", workerToken)
	free := testkit.Must(net.Listen("tcp", "127.0.0.1:0"))
	_ = free.Close()
	node := []string{
		"worker", "--port", "0", "--fsdp", "--nodes", "2", "--rendezvous", free.Addr().String(), "--node-rank",
	}
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan int)
	go func() { ended <- execute(ctx, append(node, "1"), nil, os.Stdout, t.Output()) }()
	defer func() { stop(); <-ended }()
	rltool(t, 0, tinySFT+"--out r --steps 6 --server llama --learner "+inBackground(t, append(node, "0")...))
	contains(t, rltool(t, 0, "train --resume r --steps 12").stderr, "2 ranks")
	sameLosses(t, "r", "one")
}

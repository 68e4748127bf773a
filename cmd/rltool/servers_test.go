package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rltool/rltool/internal/testkit"
	"github.com/rltool/rltool/internal/testkit/doubles"
)

const throughServer = "train --data sevens.jsonl --out r --steps 3 --server "

func TestTrainingThroughAnEngineLeavesNoAdapterOnIt(t *testing.T) {
	t.Setenv("SERVER_KEY", "secret")
	for _, line := range []string{testkit.VLLM, testkit.SGLang} {
		withScriptedWorker(t)
		engine := testkit.StartEngine(t, line+" --api-key secret", testkit.Guess)
		result := decode(t, rltool(t, 0, throughServer+engine.URL+"/v1 --json --key-env SERVER_KEY").stdout)
		if result["before"] == 1.0 || result["after"] != 1.0 || engine.Loaded() != nil {
			t.Errorf("%s gave %v, and holds %v", line, result, engine.Loaded())
		}
		contains(t, read("r/run.json"), `"model": "guesses"`)
		contains(t, read("r/adapter/adapter_model.safetensors"), `8000,1],"trained":[false,false`, "-0.5,-0.25]")
		report := rltool(t, 0, "doctor --key-env SERVER_KEY --data sevens.jsonl --server "+engine.URL).stdout
		contains(t, report, "forecast time")
	}
}

func TestAnEngineThatRLToolStartsIsRestartedAndThenStopped(t *testing.T) {
	testkit.EnginesOnPath(t)
	for _, name := range []string{"vllm", "sglang"} {
		withScriptedWorker(t)
		write(t, "fragile", "")
		out := rltool(t, 0, throughServer+name+" --lora-rank 24 --json --server-args", "--dtype 'bfloat16'")
		contains(t, out.stderr, name+" is dropped", name+" has rejoined")
		has(t, decode(t, out.stdout), map[string]any{"after": 1})
		has(t, metricsOf(t, "r")[1], map[string]any{"errors": 0})
		for line := range strings.Lines(read("r/worker.log")) {
			pid, found := strings.CutPrefix(strings.TrimSpace(line), "pid ")
			if found && exec.Command("kill", "-0", pid).Run() == nil {
				t.Errorf("process %s is left", pid)
			}
		}
		has(t, decode(t, rltool(t, 0, "eval r --json --server "+name).stdout), map[string]any{"accuracy": 1})
		said := rltool(t, exitFailed, throughServer+name+" --out other --server-args --no-such-flag").stderr
		contains(t, said, name+" ended", "no-such-flag")
	}
}

func TestAServerThatCannotTrainIsRefusedWithTheFlagsThatItNeeds(t *testing.T) {
	withScriptedWorker(t)
	t.Setenv("SERVER_KEY", "secret")
	stranger := func(context.Context, doubles.Sample) doubles.Sampled {
		return doubles.Sampled{IDs: []int{7000, 1}, Logprobs: []float64{-9, -9}}
	}
	for url, wanted := range map[string][]string{
		testkit.StartEngine(t, "vllm serve guesses --enable-lora", testkit.Guess).URL: {
			"VLLM_ALLOW_RUNTIME_LORA_UPDATING=1 vllm serve guesses --enable-lora",
		},
		testkit.StartEngine(t, testkit.VLLM+" --max-lora-rank 8", testkit.Guess).URL: {"--max-lora-rank 16"},
		testkit.StartEngine(t, testkit.VLLM+" --api-key other", testkit.Guess).URL:   {"401", "--key-env"},
		testkit.StartEngine(t, testkit.VLLM, stranger).URL:                           {"serves another model"},
		testkit.StartEngine(t, "sglang serve --model-path guesses", testkit.Guess).URL: {
			"--lora-target-modules all", "SGLANG_ADMIN_API_KEY",
		},
		testkit.ChatServer(t, func(testkit.ChatRequest) (int, string) { return 500, "" }): {
			"takes no token ids", "vllm serve", "sglang serve", "llama-server --models-preset",
		},
	} {
		said := rltool(t, exitUsage, throughServer+url+" --key-env SERVER_KEY").stderr
		contains(t, said, append(wanted, "cannot train")...)
		if _, err := os.Stat("r"); err == nil {
			t.Fatal("the refused run was left behind")
		}
	}
}

func TestAReplicaThatIgnoresItsAdapterStopsTheRun(t *testing.T) {
	withScriptedWorker(t)
	var noise atomic.Int64
	deaf := testkit.StartEngine(t, testkit.VLLM, func(ctx context.Context, s doubles.Sample) doubles.Sampled {
		s.Adapter = ""
		sampled := testkit.Guess(ctx, s)
		sampled.Logprobs[0] -= float64(noise.Add(1)%7+1) * 0.004 // as batches of other sizes give
		return sampled
	})
	engine := testkit.StartEngine(t, testkit.VLLM, testkit.Guess)
	said := rltool(t, exitFailed, throughServer+engine.URL+","+deaf.URL).stderr
	contains(t, said, "after 1 steps", "ignores the new adapter")
}

func TestReplicasShareGroupsAndOneThatDiesRejoinsOnTheCurrentVersion(t *testing.T) {
	withScriptedWorker(t)
	var mu sync.Mutex
	var replicas [2]*testkit.Engine
	homes, groups, revived := map[string]int{}, map[string]int{}, make(chan struct{})
	revive := sync.OnceFunc(func() { close(revived) })
	for i := range replicas {
		replicas[i] = testkit.StartEngine(t, testkit.VLLM, func(ctx context.Context, s doubles.Sample) doubles.Sampled {
			switch version := filepath.Base(s.Adapter); {
			case i == 1 && version == "step-000003":
				revive()
			case testkit.IsProbe(s):
			case i == 1 && version == "step-000001":
				replicas[1].Down.Store(true)
				replicas[1].Restart()
				return doubles.Sampled{}
			case version == "step-000003":
				replicas[1].Down.Store(false)
				<-revived
			case version != "step-000001":
				mu.Lock()
				defer mu.Unlock()
				if home, seen := homes[fmt.Sprint(version, s.Prompt)]; seen && home != i {
					t.Errorf("a group of %s is on both replicas", version)
				} else if !seen {
					homes[fmt.Sprint(version, s.Prompt)] = i
					groups[fmt.Sprint(version, " ", i)]++
				}
			}
			return testkit.Coin(ctx, s)
		})
	}
	out := rltool(t, 0, guessing+"--out r --steps 5 --server "+replicas[0].URL+","+replicas[1].URL)
	contains(t, out.stderr, replicas[1].URL+" is dropped", replicas[1].URL+" has rejoined")
	if groups["blank 0"] == 0 || groups["blank 1"] == 0 ||
		groups["step-000002 0"] != 8 || groups["step-000004 1"] == 0 {
		t.Errorf("the groups went to %v", groups)
	}
	for _, step := range metricsOf(t, "r") {
		has(t, step, map[string]any{"errors": 0, "groups": 8})
	}
}

func TestAnEpisodeThatNeverEndsHoldsUpNoStep(t *testing.T) {
	withScriptedWorker(t)
	var stuck atomic.Bool
	engine := testkit.StartEngine(t, testkit.VLLM, func(ctx context.Context, s doubles.Sample) doubles.Sampled {
		if !testkit.IsProbe(s) && !stuck.Swap(true) {
			<-ctx.Done()
		}
		return testkit.Coin(ctx, s)
	})
	contains(t, rltool(t, 0, guessing+"--out r --steps 6 --staleness 2 --server "+engine.URL).stderr, "stale  dropped")
	var stalest float64
	steps := metricsOf(t, "r")
	for i, step := range steps {
		has(t, step, map[string]any{"groups": 8, "errors": 0})
		stalest = max(stalest, step["staleness"].(float64))
		path := fmt.Sprintf("r/episodes/step-%06d.jsonl", i+1)
		for _, r := range testkit.ReadLines[struct{ Turns []map[string]any }](t, path) {
			if lag := float64(i) - r.Turns[0]["policy_version"].(float64); lag > 2 {
				t.Errorf("step %d learned from an episode %v versions old", i+1, lag)
			}
		}
	}
	if steps[3]["dropped_groups"].(float64) < 1 || stalest == 0 ||
		steps[0]["learner_idle_seconds"].(float64) <= 0 || engine.Loaded() != nil {
		t.Errorf("logged %v, and left %v", steps, engine.Loaded())
	}
}

func TestGroupsThatRanAheadStartAgainOnResume(t *testing.T) {
	withScriptedWorker(t)
	engine := testkit.StartEngine(t, testkit.VLLM, testkit.Coin)
	rltool(t, 0, guessing+"--out r --steps 1 --staleness 1 --server "+engine.URL)
	has(t, decode(t, read("r/state.json")), map[string]any{"drawn": 16})
	rltool(t, 0, "train --resume r --steps 2 --concurrency 1")
	rltool(t, 0, guessing+"--out sync --steps 2")
	problems := func(dir string) map[string]bool {
		seen := map[string]bool{}
		for _, step := range []string{"1", "2"} {
			path := dir + "/episodes/step-00000" + step + ".jsonl"
			for _, r := range testkit.ReadLines[struct{ Problem struct{ ID string } }](t, path) {
				seen[r.Problem.ID] = true
			}
		}
		return seen
	}
	// If the groups had been lost, 8 would be missing. On a busy machine, a later group may overtake one or two.
	missing := problems("sync")
	for id := range problems("r") {
		delete(missing, id)
	}
	if len(missing) > 3 || len(problems("r")) != 16 {
		t.Errorf("trained on %v, and not on %v", problems("r"), missing)
	}
	contains(t, rltool(t, exitUsage, "train --resume r --staleness 0").stderr, "--staleness would alter")
}

func TestARealLlamaServerSamplesEachVersionAsTheLearnerScoresIt(t *testing.T) {
	testkit.NeedProgram(t, "llama-server")
	inProject(t)
	makeTinyModel(t, "granitemoehybrid") // its adapter must be both split and reordered
	rltool(t, 0, "train --model ./tiny --data sevens.jsonl --steps 4 --lr 0.003 --max-tokens 8 "+
		"--precision fp32 --no-eval --out r --server llama")
	for _, step := range metricsOf(t, "r") {
		if gap, measured := step["logprob_gap"].(float64); gap > 1e-4 || !measured {
			t.Errorf("the server and the learner disagree: %v", step)
		}
	}
}

func TestAPlainLlamaServerIsToldHowToStartAsARouter(t *testing.T) {
	testkit.NeedProgram(t, "llama-server")
	withScriptedWorker(t)
	write(t, "other.ini", "[mine]\nmodel = base.gguf\nlora = /precious.gguf\n"+
		"[too]\nmodel = base.gguf\nlora = /precious.gguf\n")
	url := testkit.StartServer(t, "/health", func(port int) *exec.Cmd {
		return exec.Command("llama-server", "--models-preset", "other.ini", "--port", fmt.Sprint(port))
	})
	said := rltool(t, exitUsage, throughServer+url, "--timeout", time.Minute.String()).stderr
	contains(t, said, "only as a router", "lora = /models/rltool-0.gguf")
}

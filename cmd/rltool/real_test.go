package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/testkit"
)

var slow = flag.Bool("slow", false, "also run the tests that take minutes each")

// runPython runs the locked environment's interpreter.
func runPython(t *testing.T, args ...string) string {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), testkit.NeedPython(t), args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return string(out)
}

// makeTinyModel writes a random model to ./tiny. The name of a real chat template may follow its family.
func makeTinyModel(t *testing.T, kind ...string) {
	runPython(t, append([]string{filepath.Join(testkit.Root(), "scripts", "tests", "tiny.py"), "tiny"}, kind...)...)
}

// rise returns a metric's mean over a run's first three steps, and over its last three.
func rise(t *testing.T, dir, metric string) (first, last float64) {
	steps := testkit.ReadLines[map[string]any](t, dir+"/metrics.jsonl")
	for i := range 3 {
		first += steps[i][metric].(float64) / 3
		last += steps[len(steps)-1-i][metric].(float64) / 3
	}
	return first, last
}

func TestATinyModelLearnsThroughTheRealWorker(t *testing.T) {
	inProject(t)
	makeTinyModel(t, "llama")
	trained := rltool(t, 0, "train --model ./tiny --data sevens.jsonl --steps 26 --lr 0.01 --max-tokens 8 "+
		"--precision fp32 --out r --json").stdout
	result := decode(t, trained)
	if first, last := rise(t, "r", "reward"); first > 0.4 || last < first+0.4 {
		t.Errorf("the reward went from %.2f to %.2f", first, last)
	}
	// A server that ignored the adapter, or a learner that saw other ids, would open a gap.
	for _, step := range testkit.ReadLines[map[string]any](t, "r/metrics.jsonl") {
		if gap, _ := step["logprob_gap"].(float64); gap > 1e-3 {
			t.Errorf("the sampler and the learner disagree: %v", step)
		}
	}
	evaluated := rltool(t, 0, "eval r --precision fp32 --json").stdout
	has(t, decode(t, evaluated), map[string]any{"accuracy": result["after"]})
}

func TestRepliesGoOnThroughUpdatesAndAResumedRunTrainsEachProblemOnce(t *testing.T) {
	inProject(t)
	makeTinyModel(t, "llama")
	write(t, "any.py", "def reward(completions, **_):\n    return [sum(map(ord, str(c))) % 7 for c in completions]\n")
	rltool(t, 0, "train --model ./tiny --data sevens.jsonl --reward py:any.py:reward --steps 8 --batch 2 --no-eval "+
		"--max-tokens 200 --staleness 2 --concurrency 12 --precision fp32 --out r")
	// As a kill after step 7 leaves it, with the last step's problems in flight.
	for _, lost := range []string{"checkpoints/step-000008", "adapter", "result.json", "state.json"} {
		_ = os.RemoveAll("r/" + lost)
	}
	state := decode(t, read("r/checkpoints/step-000007/checkpoint.json"))["state"]
	write(t, "r/state.json", string(testkit.Must(json.Marshal(state))))
	contains(t, rltool(t, 0, "train --resume r --steps 10").stderr, "Resuming after step 7")

	episodes := map[string]int{}
	moves := 0
	for step := 1; step <= 10; step++ {
		for _, record := range testkit.ReadLines[run.Record](t, fmt.Sprintf("r/episodes/step-%06d.jsonl", step)) {
			episodes[record.Problem.ID]++
			turn := record.Turns[0]
			version := turn.PolicyVersion
			for _, move := range turn.Moves {
				if move.PolicyVersion <= version || move.PolicyVersion >= step || move.From >= len(turn.Logprobs) {
					t.Errorf("in step %d, a turn of version %d has the move %+v", step, version, move)
				}
				version = move.PolicyVersion
				moves++
			}
		}
	}
	counts := slices.Compact(slices.Sorted(maps.Values(episodes)))
	if len(episodes) != 20 || len(counts) != 1 || moves == 0 {
		t.Errorf("%d turns went on through an update, and the problems had these episodes: %v", moves, episodes)
	}
}

func TestAQuantisedModelLearnsAndOneThatCannotFitIsRefused(t *testing.T) {
	inProject(t)
	makeTinyModel(t, "llama")
	// At a constant rate this high, a run that has learned can collapse again, and rounding decides whether it does.
	const train = "train --model ./tiny --data sevens.jsonl --steps 40 --batch 16 --lr 0.01 --decay linear " +
		"--max-tokens 8 --precision fp32 --no-eval --out r "
	contains(t, rltool(t, 2, train+"--memory 0.1").stderr, "does not fit", "a higher --memory")
	rltool(t, 0, train+"--quant 4bit")
	if first, last := rise(t, "r", "reward"); last < first+0.3 {
		t.Errorf("the reward went from %.2f to %.2f", first, last)
	}
}

func TestWrittenSetsLoadInDatasetsAsTRLWantsThem(t *testing.T) {
	inProject(t)
	for _, out := range []string{
		"rl --out rl.parquet", "rl --out rl.jsonl", "sft --out sft.parquet", "sft --out sft.jsonl",
		"sft --tools calculator --out calls.parquet", "sft --tools calculator --out calls.jsonl",
	} {
		rltool(t, 0, "data build --data wordmath --limit 30 --format "+out)
	}
	contains(t, runPython(t, "-c", `
from datasets import Dataset
from trl.data_utils import is_conversational
for name in ("rl", "sft"):
    parquet, jsonl = Dataset.from_parquet(name + ".parquet", cache_dir="."), `+
		`Dataset.from_json(name + ".jsonl", cache_dir=".")
    print(len(parquet), parquet.column_names, parquet.to_list() == jsonl.to_list(), is_conversational(parquet[0]))
for calls in (Dataset.from_parquet("calls.parquet", cache_dir="."), Dataset.from_json("calls.jsonl", cache_dir=".")):
    print(is_conversational(calls[0]), calls[0]["messages"][1]["tool_calls"][0]["function"]["name"], `+
		`"expression" in calls[0]["tools"], end=";")
`), "True calculator True;True calculator True;",
		"30 ['id', 'question', 'prompt', 'ground_truth'] True True", "30 ['id', 'messages'] True True")
}

func TestATinyModelLearnsBySFTAndContinuesFromIt(t *testing.T) {
	inProject(t)
	makeTinyModel(t, "llama")
	first := rltool(t, 0, "train --algo sft --model ./tiny --data sevens.jsonl --steps 40 --lr 0.01 --max-tokens 8 "+
		"--precision fp32 --out a --json").stdout
	sft := decode(t, first)
	if sft["before"].(float64) > 0.5 || sft["after"] != 1.0 {
		t.Errorf("got %v", sft)
	}
	second := rltool(t, 0, "train --init a --algo dapo --kl 0.1 --lr 0.01 --steps 2 --precision fp32 --out b --json")
	next := decode(t, second.stdout)
	has(t, next, map[string]any{"before": sft["after"]})
	if steps := metricsOf(t, "b"); steps[0]["kl"] != 0.0 || steps[0]["logprob_gap"].(float64) > 1e-3 {
		t.Errorf("got %v", steps)
	}
}

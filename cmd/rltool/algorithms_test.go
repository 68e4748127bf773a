package main

import (
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/rltool/rltool/internal/backend/worker"
	"github.com/rltool/rltool/internal/testkit"
)

// lastUpdates returns what the scripted learner was sent in a run's last step.
func lastUpdates(t *testing.T, dir string) []worker.Update {
	return testkit.ReadLines[worker.Update](t, dir+"/adapter/adapter_model.safetensors")
}

func metricsOf(t *testing.T, dir string) []map[string]any {
	return testkit.ReadLines[map[string]any](t, dir+"/metrics.jsonl")
}

func lossOf(t *testing.T, dir string) map[string]any {
	return decode(t, read(dir+"/adapter/adapter_config.json"))["loss"].(map[string]any)
}

type storedEpisode struct {
	Group     int
	Problem   struct{ ID string }
	Correct   bool
	Advantage float64
}

func episodesOf(t *testing.T, dir string, step int) []storedEpisode {
	return testkit.ReadLines[storedEpisode](t, fmt.Sprintf("%s/episodes/step-%06d.jsonl", dir, step))
}

const guessing = "train --model guesses --data sevens.jsonl --no-eval --reward accuracy "

func TestEachAlgorithmSendsItsLossAndAdvantages(t *testing.T) {
	withScriptedWorker(t)
	// By hand, for one right episode among four: the mean is 1/4, the deviation 1/2, and the others' mean 0.
	for algo, want := range map[string]struct {
		loss      map[string]any
		advantage float64
		updates   int
	}{
		"grpo":    {map[string]any{"loss_type": "dapo", "epsilon": 0.2, "epsilon_high": 0.2, "beta": 0}, 0.75, 1},
		"dapo":    {map[string]any{"loss_type": "dapo", "epsilon": 0.2, "epsilon_high": 0.28}, 0.75 / 0.5001, 2},
		"dr-grpo": {map[string]any{"loss_type": "dr_grpo", "max_completion_length": 512}, 0.75, 1},
		"gspo": {
			map[string]any{"loss_type": "grpo", "importance_sampling_level": "sequence", "epsilon": 3e-4},
			0.75 / 0.5001, 2,
		},
		"cispo": {map[string]any{"loss_type": "cispo", "epsilon_high": 5}, 0.75 / 0.5001, 2},
		"rloo":  {map[string]any{"loss_type": "luspo"}, 1, 1},
		"rft":   {map[string]any{"loss_type": "sft"}, 1, 1},
		"dpo":   {map[string]any{"loss_type": "dpo", "beta": 0.1}, 1, 1},
	} {
		rltool(t, 0, guessing+"--steps 1 --batch 20 --algo "+algo+" --out "+algo)
		has(t, lossOf(t, algo), want.loss)
		var found []float64
		for group := range slices.Chunk(episodesOf(t, algo, 1), 4) {
			if right := slices.DeleteFunc(group, func(e storedEpisode) bool { return !e.Correct }); len(right) == 1 {
				found = append(found, right[0].Advantage)
			}
		}
		if found == nil || math.Abs(found[0]-want.advantage) > 1e-9 {
			t.Errorf("%s gives the advantages %v, want %v", algo, found, want.advantage)
		}
		updates := lastUpdates(t, algo)
		if len(updates) != want.updates {
			t.Errorf("%s makes %d updates, want %d", algo, len(updates), want.updates)
		}
	}
	for i, row := range lastUpdates(t, "dpo")[0].Rows {
		if id := row.Tokens[len(row.Tokens)-2]; id != []int{7000, 8000}[i%2] || row.Joined != (i%2 == 1) {
			t.Errorf("row %d of the pairs has the reply %d, and joined is %t", i, id, row.Joined)
		}
	}
	rft := lastUpdates(t, "rft")[0]
	for _, row := range rft.Rows {
		if !slices.Contains(row.Tokens, 7000) || rft.SampledTokens != 2*len(rft.Rows) {
			t.Errorf("rft trains %v, or counts wrong episodes", row.Tokens)
		}
	}
}

func TestLaterUpdatesHaveTheLearnersLogprobsFromBeforeTheFirst(t *testing.T) {
	withScriptedWorker(t)
	rltool(t, 0, guessing+"--algo gspo --updates 3 --steps 2 --batch 20 --out r")
	// The scripted learner's logprobs start at -1, and are halved by each of the first step's three updates.
	for i, want := range [][]float64{nil, {-0.125, -0.125}, {-0.125, -0.125}} {
		for _, row := range lastUpdates(t, "r")[i].Rows {
			if !slices.Equal(row.OldLogprobs, want) {
				t.Errorf("update %d has the old logprobs %v, want %v", i+1, row.OldLogprobs, want)
			}
		}
	}
}

func TestDAPOSamplesAgainForTiedGroupsUpToABound(t *testing.T) {
	withScriptedWorker(t)
	rltool(t, 0, guessing+"--algo dapo --gen 2 --steps 4 --out half")
	for _, step := range metricsOf(t, "half") {
		groups, useful := step["groups"].(float64), step["useful_groups"].(float64)
		if groups <= 8 || useful < 8 && groups < 12 {
			t.Errorf("%v of %v groups teach", useful, groups)
		}
	}
	rltool(t, 0, "train --model learns --data sevens.jsonl --no-eval --algo dapo --steps 2 --out tied")
	has(t, metricsOf(t, "tied")[1], map[string]any{"groups": 24, "useful_groups": 0})
	contains(t, read("tied/run.json"), "overlong=1")
}

func TestKLKeepsTiedGroups(t *testing.T) {
	withScriptedWorker(t)
	rltool(t, 0, guessing+"--kl 0.04 --gen 2 --steps 1 --out r")
	if has(t, lossOf(t, "r"), map[string]any{"beta": 0.04}); len(lastUpdates(t, "r")[0].Rows) != 16 {
		t.Error("rows were skipped")
	}
}

func TestWarmUpAndDecayReachTheLearner(t *testing.T) {
	withScriptedWorker(t)
	rltool(t, 0, guessing+"--lr 8 --warmup 2 --decay linear --steps 4 --out r")
	for i, want := range []float64{4, 6, 4, 2} {
		has(t, metricsOf(t, "r")[i], map[string]any{"lr": want})
	}
	if rate := lastUpdates(t, "r")[0].LearningRate; rate != 2 {
		t.Errorf("the last rate is %v", rate)
	}
}

func TestTheCurriculumRevisitsOnlyMixedGroups(t *testing.T) {
	withScriptedWorker(t)
	rltool(t, 0, guessing+"--curriculum --gen 2 --steps 8 --out r")
	mixed, revisits := map[string]bool{}, 0
	for step := 1; step <= 8; step++ {
		for group := range slices.Chunk(episodesOf(t, "r", step), 2) {
			if was, seen := mixed[group[0].Problem.ID]; seen {
				if revisits++; !was {
					t.Errorf("step %d revisits a tied problem", step)
				}
			}
			mixed[group[0].Problem.ID] = group[0].Correct != group[1].Correct
		}
	}
	if revisits < 7 || revisits > 7*4 {
		t.Errorf("made %d revisits", revisits)
	}
}

func TestTimeEndsARunThatHasNoStepLimit(t *testing.T) {
	withScriptedWorker(t)
	out := rltool(t, 0, "train --model guesses --data wordmath --reward format:7 --time 1ns --json")
	if result := decode(t, out.stdout); result["steps"] != 1.0 || result["n"].(float64) >= 300 {
		t.Errorf("got %v", result)
	}
	contains(t, out.stderr, "--time left room to score only")
}

func TestInitTakesTheRunsSettingsAndScore(t *testing.T) {
	withScriptedWorker(t)
	first := decode(t, rltool(t, 0, "train --model learns --data sevens.jsonl --algo sft --steps 2 --system Hi "+
		"--lora-rank 4 --eval-limit 9 --out a --json").stdout)
	second := decode(t, rltool(t, 0, "train --init a --steps 1 --out b --json").stdout)
	has(t, second, map[string]any{"before": first["after"], "n": 9, "updates": 0})
	options := decode(t, read("b/run.json"))["options"].(map[string]any)
	has(t, options, map[string]any{"model": "learns", "system": "Hi", "lora_rank": 4, "lr": 3e-5})
	if read("b/adapter/adapter_model.safetensors") != read("a/adapter/adapter_model.safetensors") {
		t.Error("a run without updates must end with the adapter that it began with")
	}
	rltool(t, 0, "train --init a/adapter --data sevens.jsonl --kl 0.1 --steps 1 --out c")
	adapter := decode(t, read("c/adapter/adapter_config.json"))
	has(t, adapter, map[string]any{"init": "c/init", "lora_alpha": 8, "base_model_name_or_path": "learns"})
	contains(t, rltool(t, 2, "train --init a --lora-rank 8").stderr, "rank 4")
}

func TestSFTThenGRPOInOneRun(t *testing.T) {
	withScriptedWorker(t)
	out := rltool(t, 0, "train --model guesses --data sevens.jsonl --algo sft,grpo "+
		"--sft-steps 2 --steps 1 --kl 0.1 --out r")
	contains(t, out.stderr, "2 sft steps of 4 rows, then 1 grpo steps", "loss", "2/2", "after SFT", "3/3")
	contains(t, out.stdout, "by SFT, then")
	steps := metricsOf(t, "r")
	has(t, steps[1], map[string]any{"algo": "sft", "lr": 2e-4, "reward": nil, "accuracy": nil, "trained_tokens": 8})
	has(t, steps[2], map[string]any{"algo": "grpo", "lr": 3e-5, "step": 3})
	has(t, decode(t, read("r/adapter/adapter_config.json")), map[string]any{"init": "r/sft"})
	contains(t, read("r/sft/adapter_config.json"), `"loss_type":"sft"`)
	contains(t, rltool(t, 0, "curves r").stdout, "loss: ", "accuracy: ")
}

func chatFile(t *testing.T, row func(i int) string) {
	var rows strings.Builder
	for i := range 50 {
		rows.WriteString(row(i) + "\n")
	}
	write(t, "chat.jsonl", rows.String())
}

func TestSFTWithoutGoldsIsScoredByLossAndDropsLongRows(t *testing.T) {
	withScriptedWorker(t)
	chatFile(t, func(i int) string {
		return fmt.Sprintf(`{"conversations": [{"from": "human", "value": "Hi"}, {"from": "gpt", "value": "Hello"},
			{"from": "human", "value": "%d%s"}, {"from": "gpt", "value": "I would not know that."}]}`,
			i, strings.Repeat("?", i/45*700))
	})
	const train = "train --model guesses --algo sft --data chat.jsonl --steps 2 "
	said := rltool(t, 0, train+"--max-length 512 --no-eval").stdout
	contains(t, said, "dropped 5 of the 50 rows checked, which are longer than 512 tokens")
	said = rltool(t, 0, train+"--out r").stdout
	contains(t, said, "The loss per token improved on 9 held-out problems", "1.000 -> 0.250")
	for _, row := range lastUpdates(t, "r")[0].Rows {
		var trained []rune
		for i, id := range row.Tokens {
			if row.Trained[i] {
				trained = append(trained, rune(id))
			}
		}
		if string(trained) != "Hello\x01I would not know that.\x01" {
			t.Errorf("trained %q", string(trained))
		}
	}
	contains(t, rltool(t, 2, train+"--max-length 20").stderr, "no row is left", "20 tokens (--max-length)")
	contains(t, rltool(t, 2, "train --algo sft,grpo --data chat.jsonl").stderr, "line 1", "no final answer")
}

func TestDPOTakesPairsFromAFile(t *testing.T) {
	withScriptedWorker(t)
	chatFile(t, func(i int) string {
		return fmt.Sprintf(`{"prompt": "Q%d", "chosen": "Gladly, here it is.", "rejected": "No!"}`, i)
	})
	const train = "train --model guesses --algo dpo --data chat.jsonl --steps 1 --out r --json"
	result := decode(t, rltool(t, 0, train).stdout)
	has(t, result["margin"].(map[string]any), map[string]any{"n": 11, "before": 4 - 20, "after": 2 - 10})
	update := lastUpdates(t, "r")[0]
	if len(update.Rows) != 16 || update.Episodes != 16 || len(update.Rows[0].Tokens) != len(update.Rows[1].Tokens)+16 {
		t.Errorf("got %+v", update)
	}
}

func TestOnGSM8KBothScoresHaveTheStepByStepPromptUnlessItIsTurnedOff(t *testing.T) {
	withScriptedWorker(t)
	root := t.TempDir()
	t.Setenv("RLTOOL_DATA", root)
	_ = os.Mkdir(root+"/gsm8k", 0o755)
	for _, split := range []string{"train", "test"} {
		var rows strings.Builder
		for i := range 8 {
			fmt.Fprintf(&rows, `{"question": "%s %d", "answer": "#### 7"}`+"\n", split, i)
		}
		write(t, root+"/gsm8k/"+split+".jsonl", rows.String())
	}
	for dir, flags := range map[string][]string{"usual": nil, "bare": {"--system", ""}} {
		rltool(t, 0, "train --model guesses --steps 1 --out "+dir, flags...)
		for _, score := range []string{"before", "after"} {
			prompted := strings.Contains(read(dir+"/episodes/"+score+".jsonl"), "step by step")
			if prompted != (flags == nil) {
				t.Errorf("in the %s run, the score %s has the prompt: %t", dir, score, prompted)
			}
		}
	}
}

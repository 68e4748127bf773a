package main

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rltool/rltool/internal/testkit"
	"github.com/rltool/rltool/internal/testkit/doubles"
)

// withRecordedWorker is withScriptedWorker, whose requests recorded then finds.
func withRecordedWorker(t *testing.T) {
	withScriptedWorker(t)
	t.Setenv(testkit.RecordVariable, testkit.Must(filepath.Abs("record")))
}

func learnerSettings(t *testing.T, adapter string) map[string]any {
	return decode(t, read(adapter+"/adapter_config.json"))
}

func TestOnlyTheEpisodesThatAreLearnedFromHaveTheTemperature(t *testing.T) {
	withRecordedWorker(t)
	writeSevens(t, 250)
	write(t, "shared.yaml", "temperature: 0.7\ntop_p: 0.9\n")
	rltool(t, 0, "train --model guesses --data sevens.jsonl --config shared.yaml --algo sft,grpo --sft-steps 1 "+
		"--steps 2 --batch 2 --validate-every 1 --out r")
	const drawn, greedy = `"temperature":0.7,"top_p":0.9,"top_k"`, `"temperature":0,"top_p":1,"top_k"`
	if got := len(recorded(drawn)); got != 2*2*4 || got+len(recorded(greedy)) != len(recorded(`"top_k"`)) {
		t.Errorf("%d episodes had the temperature, of %d", got, len(recorded(`"top_k"`)))
	}
	has(t, learnerSettings(t, "r/sft"), map[string]any{"distribution": "map[temperature:1 top_p:1]"})
	contains(t, read("record"), `"distribution":{"temperature":0.7,"top_p":0.9}`)

	for folder, want := range map[string]float64{"run": 0, "gen --gen 2": 1, "flag --temperature 0.5": 0.5} {
		said := rltool(t, 0, "eval r --config shared.yaml --out "+folder).stderr
		stored := decode(t, read(strings.Fields(folder)[0]+"/eval.json"))["options"].(map[string]any)
		has(t, stored, map[string]any{"temperature": want})
		if strings.Contains(said, "temperature is for training") != (want != 0.5) {
			t.Errorf("eval --out %s said: %s", folder, said)
		}
	}
}

func TestTheLearnerGetsItsSettingsAgainOnResume(t *testing.T) {
	withScriptedWorker(t)
	const flags = "--out r --lora-target-modules v_proj,q_proj --lora-dropout 0.1 --weight-decay 0.01 --max-grad-norm 0"
	rltool(t, 0, guessing+"--steps 1 "+flags)
	rltool(t, 0, "train --resume r --steps 2")
	rltool(t, 0, "train --resume r --steps 3 "+flags)
	has(t, learnerSettings(t, "r/checkpoints/step-000002"), map[string]any{
		"lora_target_modules": "q_proj,v_proj", "lora_dropout": 0.1, "weight_decay": 0.01, "max_grad_norm": 0,
	})
	contains(t, rltool(t, exitUsage, "train --resume r --temperature 0.5").stderr, "--temperature would alter")
}

func TestAClipRangeLeavesTheAlgorithmItsOtherEnd(t *testing.T) {
	for flags, want := range map[string][2]float64{
		"--updates 2 --epsilon 0.1":      {0.1, 0.1}, // as in TRL
		"--updates 2 --epsilon-high 0.3": {0.2, 0.3},
		"--algo dapo --epsilon 0.1":      {0.1, 0.28},
		"--algo cispo --epsilon-high 2":  {0.2, 2},
	} {
		withScriptedWorker(t)
		rltool(t, 0, guessing+"--out r --steps 1 "+flags)
		has(t, lossOf(t, "r"), map[string]any{"epsilon": want[0], "epsilon_high": want[1]})
	}
}

func TestASettingThatIsOutOfRangeOrWouldBeIgnoredIsRefused(t *testing.T) {
	withRecordedWorker(t)
	write(t, "pairs.jsonl", strings.Repeat(`{"prompt": "Q", "chosen": "a", "rejected": "b"}`+"\n", 3))
	for flags, want := range map[string]string{
		"--temperature 0":                           "all alike",
		"--temperature 2.5":                         "use 0.01 to 2",
		"--temperature NaN":                         "use 0.01 to 2",
		"--top-p 0":                                 "at most 1",
		"--top-p 1.5":                               "at most 1",
		"--algo sft --temperature 0.5":              "the data's own replies",
		"--algo dpo --data pairs.jsonl --top-p 0.5": "the data's own replies",
		"--server sglang --top-p 0.9":               "from before top-p",
		"--epsilon 0.1":                             "add --updates 2",
		"--algo dapo --epsilon 2":                   "at most 1",
		"--algo rft --epsilon-high 0.3":             "clips nothing",
		"--algo cispo --epsilon 0.1":                "no lower bound",
		"--algo cispo --epsilon-high 0.3":           "the cap itself",
		"--lora-rank 0 --lora-dropout 0.1":          "there is no adapter",
		"--lora-rank 0 --lora-target-modules q":     "there is no adapter",
		"--lora-dropout 1":                          "below 1",
		"--lora-target-modules all-linear,q_proj":   "all-linear alone",
		"--weight-decay -1":                         "out of range",
		"--save-total-limit -1":                     "out of range",
	} {
		contains(t, rltool(t, exitUsage, guessing+flags).stderr, want)
	}
	if _, err := os.Stat("record"); err == nil {
		t.Errorf("a worker was started: %s", read("record"))
	}
}

func TestAServerMustGiveTheLogprobsOfWhatItDrewFrom(t *testing.T) {
	withScriptedWorker(t)
	// The scripted learner's logprobs are in proportion to the temperature and to top-p.
	engine := func(line string, showsTemperature, showsTopP bool) string {
		return testkit.StartEngine(t, line, func(ctx context.Context, s doubles.Sample) doubles.Sampled {
			share := 1.0
			if showsTemperature && s.Temperature != 0 {
				share *= s.Temperature
			}
			if showsTopP && !s.Neutral {
				share *= 0.5
			}
			s.Neutral = true
			sampled := testkit.Guess(ctx, s)
			sampled.Logprobs = []float64{share * sampled.Logprobs[0], share * sampled.Logprobs[1]}
			return sampled
		}).URL
	}
	t.Setenv("SERVER_KEY", "secret")
	raw, sglang := engine(testkit.VLLM, false, false), engine(testkit.SGLang, true, false)+" --key-env SERVER_KEY"
	for flags, want := range map[string][]string{
		raw + " --temperature 0.99": {"from before --temperature", "--logprobs-mode processed_logprobs"},
		raw + " --top-p 0.99":       {"from before --top-p", "--logprobs-mode processed_logprobs"},
		sglang + " --top-p 0.99":    {"from before top-p", "--server vllm"},
	} {
		contains(t, rltool(t, exitUsage, throughServer+flags).stderr, want...)
	}
	rltool(t, 0, throughServer+engine(testkit.VLLM, true, true)+" --temperature 0.7 --top-p 0.9")
	rltool(t, 0, throughServer+sglang+" --temperature 0.7 --out other")
}

func TestARealLlamaServerDrawsFromTheDistributionThatTheLearnerScores(t *testing.T) {
	testkit.NeedProgram(t, "llama-server")
	inProject(t)
	makeTinyModel(t, "granitemoehybrid")
	rltool(t, 0, "train --model ./tiny --data sevens.jsonl --steps 2 --lr 0.003 --max-tokens 8 --precision fp32 "+
		"--no-eval --out r --server llama --temperature 1.3 --top-p 0.8 --lora-target-modules v_proj,input_linear")
	for _, step := range metricsOf(t, "r") {
		if gap, measured := step["logprob_gap"].(float64); gap > 1e-3 || !measured {
			t.Errorf("the server and the learner disagree: %v", step)
		}
	}
}

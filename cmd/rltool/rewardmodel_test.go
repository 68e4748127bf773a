package main

import (
	"fmt"
	"math"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/testkit"
)

// writePairs writes pairs.jsonl, in which every tenth pair is the wrong way round for one who likes sevens.
func writePairs(t *testing.T) {
	var rows strings.Builder
	for i := range 100 {
		chosen, rejected := "It is 7.", "It is 8."
		if i%10 == 0 {
			chosen, rejected = rejected, chosen
		}
		fmt.Fprintf(&rows, `{"prompt": "P%d", "chosen": %q, "rejected": %q}`+"\n", i, chosen, rejected)
	}
	write(t, "pairs.jsonl", rows.String())
}

const rating = "train --algo rm --model guesses --data pairs.jsonl --steps 2 "

func TestARewardModelIsJudgedByItsPairsAndResumesEvaluatesAndExports(t *testing.T) {
	withScriptedWorker(t)
	writePairs(t)
	result := decode(t, rltool(t, 0, rating+"--out runs/rm --json").stdout)
	var right, pairs float64
	for _, record := range testkit.ReadLines[run.Record](t, "runs/rm/episodes/after.jsonl") {
		pairs += 0.5
		right += 0.5 * float64(strings.Count(record.Problem.Solution, "7"))
	}
	if after := result["after"].(float64); right == pairs || math.Abs(after-right/pairs) > 1e-9 {
		t.Errorf("%v of %v held-out pairs are in order, and the run says %v", right, pairs, after)
	}
	has(t, result, map[string]any{"metric": "pair_accuracy", "before": 0.5})
	has(t, lossOf(t, "runs/rm"), map[string]any{"loss_type": "reward"})

	contains(t, rltool(t, 0, "train --resume runs/rm --steps 3").stdout, "The pair accuracy improved", "50.0% ->")
	has(t, decode(t, rltool(t, 0, "eval --json").stdout), map[string]any{"score": result["after"], "n": pairs})
	contains(t, rltool(t, 0, "eval runs/rm --data pairs.jsonl").stdout, "pair accuracy 0.900", "was trained on")
	contains(t, rltool(t, 0, "compare runs/rm").stdout, "B is better by the pair accuracy")
	contains(t, rltool(t, 0, "export --out exported").stdout, "ForSequenceClassification")
	contains(t, read("exported/README.md"), "text-classification", "pair accuracy")
	rltool(t, 0, "doctor --algo rm --model guesses --data pairs.jsonl")
}

func TestAPolicyIsPaidByARewardModelUnderAKLTerm(t *testing.T) {
	withScriptedWorker(t)
	writePairs(t)
	rltool(t, 0, rating+"--out runs/rm")
	const train = "train --model learns --data sevens.jsonl --reward model:runs/rm --metric accuracy --steps 2 "
	result := decode(t, rltool(t, 0, train+"--out runs/policy --json").stdout)
	has(t, result, map[string]any{"metric": "accuracy", "after": 1})
	has(t, lossOf(t, "runs/policy"), map[string]any{"beta": 0.05})
	for _, record := range testkit.ReadLines[run.Record](t, "runs/policy/episodes/step-000001.jsonl") {
		if (record.Parts["model"] == 1) != record.Correct {
			t.Errorf("%q was paid %v", record.Output, record.Parts)
		}
	}
	rltool(t, 0, train+"--out runs/free --kl 0")
	has(t, lossOf(t, "runs/free"), map[string]any{"beta": 0})

	rltool(t, 0, "train --resume runs/rm --steps 3")
	contains(t, rltool(t, 0, "train --resume runs/policy --steps 3").stderr, "a change of reward")
	_ = os.Mkdir("elsewhere", 0o755)
	t.Chdir("elsewhere")
	rltool(t, 0, "eval ../runs/policy")
}

func TestARewardModelReadsAReplyUnderItsOwnPromptAlsoAsAnExport(t *testing.T) {
	withScriptedWorker(t)
	writePairs(t)
	rltool(t, 0, guessing+"--steps 1 --tools calculator --out policy")
	rltool(t, 0, rating+"--init policy --system Judge. --out rm")
	has(t, decode(t, read("rm/run.json"))["options"].(map[string]any), map[string]any{"tools": "", "agent": "direct"})
	rltool(t, 0, "export rm --format merged --out exported")
	write(t, "exported/config.json", "{}") // which the scripted export lacks
	for _, name := range []string{"rm", "exported"} {
		t.Setenv("SCRIPTED_RECORD", name+".log")
		rltool(t, 0, "eval --model guesses --data sevens.jsonl --limit 1 --system Answer. --reward model:"+name)
		contains(t, read(name+".log"), "rater was asked [{[{Judge.} {Q0} {####")
	}
}

func TestARewardModelAndAPolicyAreNeverTakenForEachOther(t *testing.T) {
	withScriptedWorker(t)
	writePairs(t)
	rltool(t, 0, guessing+"--steps 1 --out runs/policy")
	rltool(t, 0, rating+"--out runs/rm")
	for line, wanted := range map[string]string{
		"ask Q --run runs/rm":                     "--reward model:runs/rm",
		"serve runs/rm --port 0":                  "--reward model:runs/rm",
		"train --init runs/rm":                    "--reward model:runs/rm",
		"export runs/rm --format gguf":            "--format adapter or merged",
		"eval runs/rm --gen 2":                    "scored on pairs",
		"eval runs/rm --data sevens.jsonl":        "prompt, chosen and rejected",
		guessing + "--reward model:runs/policy":   "--algo rm",
		guessing + "--reward model:runs/mistyped": "unknown run",
		guessing + "--reward model":               "needs a name",
		rating + "--data sevens.jsonl":            "prompt, chosen and rejected",
		rating + "--eval-data sevens.jsonl":       "prompt, chosen and rejected",
		rating + "--algo sft,rm":                  "--init",
		rating + "--kl 0.1":                       "no KL term",
		rating + "--lora-rank 0":                  "--lora-rank 0",
	} {
		contains(t, rltool(t, 2, line).stderr, wanted)
	}
}

// Granite has no classifier in transformers, so it is the harder case for all that loads one.
func TestARealRewardModelRatesAlikeInTrainingAsARewardAndAsItsCardSays(t *testing.T) {
	inProject(t)
	writePairs(t)
	makeTinyModel(t, "granitemoehybrid")
	rltool(t, 0, "train --algo rm --model ./tiny --data pairs.jsonl --steps 15 --lr 0.01 --precision fp32 --out r")
	trained := testkit.ReadLines[run.Record](t, "r/episodes/after.jsonl")
	if after := decode(t, read("r/result.json"))["after"].(float64); after < 0.7 {
		t.Errorf("the pair accuracy is %v", after)
	}
	rltool(t, 0, "eval r --precision fp32 --eval-limit 1 --out scores")
	asReward := testkit.ReadLines[run.Entry](t, "scores/episodes.jsonl")[0].Parts["chosen"]

	rltool(t, 0, "export r --format merged --out merged")
	rltool(t, 0, "export r --out exported")
	usage := regexp.MustCompile("(?s)```python\n(.*?)```").FindStringSubmatch(read("exported/README.md"))[1]
	problem := trained[0].Problem
	filledIn := []string{"Why is the sea salty?", problem.Question, "Rivers.", problem.Solution, "/path/to", ".."}
	usage = strings.NewReplacer(filledIn...).Replace(usage)
	t.Chdir("exported")
	_, printed, _ := strings.Cut(runPython(t, "-c", usage+"print('rating', rating)"), "rating ")
	var byCard float64
	_, _ = fmt.Sscan(printed, &byCard)
	if want := *trained[0].Rating; want == 0 || math.Abs(asReward-want) > 1e-3 || math.Abs(byCard-want) > 1e-3 {
		t.Errorf("a reply is rated %v in training, %v as a reward, and %v by the card", want, asReward, byCard)
	}
}

func TestAClassifierFromTheHubIsARewardAndAnEncoderWithoutAHeadIsRefused(t *testing.T) {
	testkit.NeedPython(t)
	inProject(t)
	url := testkit.ChatServer(t, func(r testkit.ChatRequest) (int, string) {
		if strings.Contains(r.Last(), "France") {
			return testkit.Say("The capital of France is Paris.")
		}
		return testkit.Say("I like turnips.")
	})
	write(t, "asked.csv", "question\nWhat is the capital of France?\nHow high is Everest?\n")
	line := "eval --data asked.csv --server " + url + " --reward model:"
	rltool(t, 0, line+"cross-encoder/ms-marco-MiniLM-L6-v2 --out scores")
	for _, entry := range testkit.ReadLines[run.Entry](t, "scores/episodes.jsonl") {
		if (entry.Reward > 0) != strings.Contains(entry.Output, "Paris") {
			t.Errorf("%q was rated %v", entry.Output, entry.Reward)
		}
	}
	contains(t, rltool(t, 2, line+"sentence-transformers/all-MiniLM-L6-v2").stderr, "no sequence classifier")
}

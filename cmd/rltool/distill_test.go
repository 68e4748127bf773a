package main

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/testkit"
)

const distilling = "train --algo distill --model guesses --steps 1 --batch 4 "

// firstAdvantages returns the distinct advantages of the last update's first sampled tokens, to two places.
func firstAdvantages(t *testing.T, dir string) (found []float64) {
	for _, row := range lastUpdates(t, dir)[0].Rows {
		found = append(found, math.Round(100*row.Advantages[slices.Index(row.Trained, true)])/100)
	}
	slices.Sort(found)
	return slices.Compact(found)
}

// The scripted student's tokens have the logprobs -0.5 and -0.25, and the scripted teacher gives each -1.
func TestDistillationLearnsFromTheTeacherAloneUnlessARewardIsGiven(t *testing.T) {
	withScriptedWorker(t)
	const train = distilling + "--teacher wise --data sevens.jsonl --no-eval "
	contains(t, rltool(t, 0, train+"--out alone").stderr, "teacher kl")
	if got := firstAdvantages(t, "alone"); !slices.Equal(got, []float64{-0.5}) {
		t.Errorf("alone, the advantages are %v", got)
	}
	has(t, metricsOf(t, "alone")[0], map[string]any{"teacher_kl": 0.625, "useful_groups": 4})

	rltool(t, 0, train+"--out beside --reward accuracy --reward-weight 2 --gen 2 --batch 16")
	if got := firstAdvantages(t, "beside"); !slices.Equal(got, []float64{-1.5, -0.5, 0.5}) {
		t.Errorf("beside a reward, the advantages are %v", got)
	}
	rltool(t, 0, train+"--out given --reward accuracy")
	rltool(t, 0, "train --init given --algo distill --steps 1 --no-eval --out inherited")
	for _, dir := range []string{"given", "inherited"} {
		has(t, decode(t, read(dir+"/run.json"))["options"].(map[string]any), map[string]any{"reward_weight": 1})
	}
	rltool(t, 0, train+"--out hopeless --model never-right --gen 1")
}

func TestDistillationWithoutGoldsIsJudgedByTheTeacherAndResumesEvaluatesAndExports(t *testing.T) {
	withScriptedWorker(t)
	write(t, "prompts.jsonl", strings.ReplaceAll(read("sevens.jsonl"), `, "answer": "7"`, ""))
	const train = distilling + "--teacher wise --data prompts.jsonl --out "
	has(t, decode(t, rltool(t, 0, train+"r --json").stdout), map[string]any{"metric": "teacher", "before": -0.625})
	rltool(t, 0, "train --resume r --steps 3")
	rltool(t, 0, train+"whole --steps 3")
	if read("r/adapter/adapter_config.json") != read("whole/adapter/adapter_config.json") {
		t.Error("the resumed run has learned something else than an unbroken one")
	}
	after := decode(t, read("r/result.json"))["after"].(float64)
	scored := decode(t, rltool(t, 0, "eval r --json").stdout)
	if scored["metric"] != "teacher" || math.Abs(scored["score"].(float64)-after) > 1e-9 {
		t.Errorf("the run found %v, and eval %v", after, scored)
	}
	rltool(t, 0, "export r --out exported")
	contains(t, read("exported/README.md"), `"teacher": "wise"`)
	contains(t, rltool(t, 0, "curves r").stdout, "teacher")
	rltool(t, 0, "train --init r --data sevens.jsonl --steps 1 --no-eval") // which needs no teacher
	rltool(t, 0, "eval r --teacher other --out by-other")
	contains(t, rltool(t, 2, "compare r by-other --metric teacher").stderr, "teacher")
}

// teacherServer echoes a prompt as vLLM does. Each id is a character, shifted by so much, and has the logprob -2.
func teacherServer(t *testing.T, shift rune, echoesLogprobs bool) string {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /v1/models", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"data": [{"id": "wise"}]}`)
	})
	mux.HandleFunc("POST /v1/completions", func(w http.ResponseWriter, r *http.Request) {
		var request struct {
			Model  string
			Prompt []rune
			Echo   bool
		}
		if err := json.NewDecoder(r.Body).Decode(&request); err != nil || !request.Echo || request.Model != "wise" {
			t.Errorf("the teacher was asked %+v: %v", request, err)
		}
		logprobs := "-9" // of the one new token
		if echoesLogprobs {
			logprobs = "null," + strings.Repeat("-2,", len(request.Prompt)-1) + logprobs
		}
		text := strings.Map(func(c rune) rune { return c + shift }, string(request.Prompt))
		const reply = `{"choices": [{"text": %s, "logprobs": {"token_logprobs": [%s]}}]}`
		fmt.Fprintf(w, reply, testkit.Must(json.Marshal(text)), logprobs)
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.URL
}

func TestATeacherOnAServerScoresTheStudentsIDsAndStaysPrivate(t *testing.T) {
	withScriptedWorker(t)
	url := teacherServer(t, 0, true)
	write(t, "named.yaml", "teacher: big\nmodels: {big: {server: "+url+"}}")
	for out, flags := range map[string]string{"url": "--teacher " + url, "named": "--config named.yaml"} {
		rltool(t, 0, distilling+"--data sevens.jsonl --no-eval --out "+out+" "+flags)
		if got := firstAdvantages(t, out); !slices.Equal(got, []float64{-1.5}) {
			t.Errorf("with %s, the advantages are %v", flags, got)
		}
		rltool(t, 0, "export "+out+" --out exported-"+out)
		if card := read("exported-" + out + "/README.md"); strings.Contains(card, "127.0.0.1") {
			t.Errorf("the card names the server:\n%s", card)
		}
	}
	rltool(t, 0, "train --resume url --steps 2 --teacher "+teacherServer(t, 0, true))
	t.Setenv("XDG_CONFIG_HOME", t.TempDir()) // which makes it somebody else's run
	contains(t, rltool(t, 2, "train --resume url --steps 3").stderr, "teacher: ", "--trust-run")
}

func TestATeacherThatCannotTeachIsRefusedBeforeAnyEpisode(t *testing.T) {
	withScriptedWorker(t)
	for flags, wanted := range map[string][]string{
		"":                                       {"--teacher"},
		"--teacher other-tokenizer":              {"another tokenizer", "rltool data build"},
		"--teacher " + teacherServer(t, 1, true): {"another tokenizer", "rltool data build"},
		"--teacher " + teacherServer(t, 0, false): {"logprobs of a prompt", "rltool data build"},
		"--teacher ./absent":                      {"--teacher", "no model at"},
		"--teacher http://me:secret@localhost:1":  {"no password"},
		"--teacher wise --temperature 0.7":        {"leave --temperature"},
		"--teacher wise --algo grpo":              {"--algo distill"},
		"--reward-weight 1 --algo grpo":           {"--algo distill"},
		"--metric teacher --algo grpo":            {"--teacher"},
	} {
		contains(t, rltool(t, 2, distilling+"--data sevens.jsonl --out r "+flags).stderr, wanted...)
		if run.Dir("r").Has(run.InfoFile) {
			t.Fatalf("%s has left a run behind", flags)
		}
	}
}

// The teacher is the student's own base, so any distance at the start would be of ids that are out of step.
func TestARealTeacherAgreesWithItsOwnCopyAndDrawsAMovedStudentBack(t *testing.T) {
	inProject(t)
	makeTinyModel(t, "llama")
	const common = " --data sevens.jsonl --max-tokens 8 --precision fp32 --no-eval "
	rltool(t, 0, "train --model ./tiny --algo sft --steps 10 --lr 0.01 --out moved"+common)
	rltool(t, 0, "train --init moved --algo distill --teacher ./tiny --steps 20 --lr 0.003 --out r"+common)
	if first, last := rise(t, "r", "teacher_kl"); first < 0.3 || last > first/2 {
		t.Errorf("the distance from the teacher went from %.3f to %.3f", first, last)
	}
	own := decode(t, rltool(t, 0, "eval --model ./tiny --teacher ./tiny --metric teacher --data sevens.jsonl "+
		"--limit 4 --gen 2 --max-tokens 8 --precision fp32 --json").stdout)
	if math.Abs(own["score"].(float64)) > 1e-4 {
		t.Errorf("a model is %v from itself", own["score"])
	}
}

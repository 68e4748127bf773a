package reward_test

import (
	"maps"
	"math/rand/v2"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/testkit"
	"github.com/rltool/rltool/reward"
)

func TestEveryGSM8KSolutionGradesCorrect(t *testing.T) {
	t.Setenv("RLTOOL_DATA", testkit.Data(t, ""))
	source, err := dataset.Open(t.Context(), "gsm8k", dataset.Options{})
	if err != nil {
		t.Fatal(err)
	}
	graded := 0
	for _, split := range []string{dataset.Train, dataset.Validation, dataset.Test} {
		problems, _ := source.Problems(split, "")
		for _, p := range problems {
			graded++
			for _, verdict := range []reward.Verdict{
				reward.GradeProblem(p.Solution, p), reward.Grade(p.Solution, p.Gold),
			} {
				if !verdict.Strict {
					t.Errorf("%s: %+v", p.ID, verdict)
				}
			}
		}
	}
	if graded != 8792 {
		t.Errorf("graded %d solutions, want 8792", graded)
	}
}

// A labelled reply has the right verdict in Correct, as far as it is known.
type labelled struct {
	gradedCase
	Index int
	Model string
	Label bool
	aside bool
}

// setAside is true of the replies that had no part in writing the rules: those to problems with an odd index,
// and all of outputs-zeroeval.
func setAside(folder string, index int) bool { return folder == "outputs-zeroeval" || index%2 == 1 }

// The rows whose labels the data's own README lists as wrong, by model.
var mislabelled = map[string][]int{
	"gpt-4-1106-preview": {44, 58, 137, 151, 152, 195, 227, 256, 258, 261, 272, 358, 405, 430, 438, 466, 506, 507, 542,
		567, 574, 584, 615, 689, 698, 710, 717, 792, 827, 831, 832, 872, 873, 948, 1083, 1102, 1139, 1193,
		1223, 1238, 1241, 1298},
	"Mixtral-8x7B":  {542, 615, 164, 1269, 191, 460, 1241},
	"gpt-3.5-turbo": {2, 129, 266, 582, 657, 1043, 489, 1113, 1284, 44},
	"Qwen2-1.5B":    {443},
	"Llama-3-8B":    {459},
}

// More rows whose labels are wrong, nearly all because a script took the last number of a concluding sentence.
// These corrections are model-labelled: a language model read each reply, and no person has checked them.
var corrected = map[string][]int{
	"gpt-4-1106-preview": {5, 8, 18, 19, 27, 30, 48, 73, 74, 78, 123, 156, 181, 184, 190, 205, 235, 255, 257, 277, 287,
		288, 289, 301, 307, 328, 335, 362, 368, 412, 451, 472, 510, 527, 554, 580, 595, 605, 616, 623, 635, 638, 674,
		705, 709, 713, 730, 750, 760, 847, 861, 901, 903, 922, 935, 989, 1001, 1051, 1070, 1080, 1084, 1087, 1117,
		1133, 1134, 1136, 1141, 1173, 1187, 1244, 1248, 1262, 1265, 1317},
	"Mixtral-8x7B": {48, 808, 856, 924, 1001, 1159, 1218},
	"Qwen2-72B":    {906},
	"gemma-2-2b":   {1091, 1116}, // the answer field holds a calculation
}

func (row labelled) isMislabelled() bool {
	for _, lists := range []map[string][]int{mislabelled, corrected} {
		for model, indexes := range lists {
			if slices.Contains(indexes, row.Index) &&
				strings.Contains(strings.ToLower(row.Model), strings.ToLower(model)) {
				return true
			}
		}
	}
	return false
}

var answerField = regexp.MustCompile(`"answer"\s*:\s*"?[^"\n}]*?(-?\d[\d,]*(?:\.\d+)?)`)

// fieldIsGold stands in for the label that ZeroEval's replies lack: the first number of the last answer field.
func fieldIsGold(row labelled) bool {
	fields := answerField.FindAllStringSubmatch(row.Output, -1)
	value := func(text string) float64 {
		return testkit.Must(strconv.ParseFloat(strings.ReplaceAll(text, ",", ""), 64))
	}
	return len(fields) > 0 && value(fields[len(fields)-1][1]) == value(row.Gold)
}

func gpt3Replies(t testing.TB) (rows []labelled) {
	type solution struct {
		Correct  bool `json:"is_correct"`
		Solution string
	}
	type line struct {
		Truth string   `json:"ground_truth"`
		A     solution `json:"6b_finetuning"`
		B     solution `json:"6b_verification"`
		C     solution `json:"175b_finetuning"`
		D     solution `json:"175b_verification"`
	}
	for i, l := range testkit.ReadLines[line](t, testkit.Data(t, "gsm8k/model_solutions.jsonl")) {
		gold := l.Truth[strings.LastIndex(l.Truth, "A: ")+3:]
		for _, s := range []solution{l.A, l.B, l.C, l.D} {
			rows = append(rows, labelled{
				gradedCase: gradedCase{Output: s.Solution, Gold: gold}, Index: i, Label: s.Correct,
			})
		}
	}
	return rows
}

// labelledSets returns the public replies to GSM8K's test problems, by folder and file.
func labelledSets(t testing.TB) map[string][]labelled {
	sets := map[string][]labelled{"gsm8k/model_solutions.jsonl": gpt3Replies(t)}
	for _, folder := range []string{"outputs-re2", "outputs-routellm", "outputs-processbench", "outputs-zeroeval"} {
		for _, file := range testkit.Must(filepath.Glob(filepath.Join(testkit.Data(t, folder), "*.jsonl"))) {
			sets[path.Join(folder, filepath.Base(file))] = testkit.ReadLines[labelled](t, file)
		}
	}
	problems := testkit.ReadLines[struct{ Question string }](t, testkit.Data(t, "gsm8k/test.jsonl"))
	for name, rows := range sets {
		for i, row := range rows {
			if path.Dir(name) == "outputs-zeroeval" {
				row.Label = fieldIsGold(row)
			}
			row.Question, row.Correct = problems[row.Index].Question, row.Label != row.isMislabelled()
			row.aside = setAside(path.Dir(name), row.Index)
			rows[i] = row
		}
	}
	if len(sets) != 10 {
		t.Fatalf("found %d sets of replies, want 10", len(sets))
	}
	return sets
}

func TestGraderAgreesWithLabels(t *testing.T) {
	type group struct{ aside, question bool }
	type tally struct{ right, wrong, falsePasses, falseFails int }
	tallies := map[group]tally{}
	for name, rows := range labelledSets(t) {
		for _, row := range rows {
			for _, question := range []string{row.Question, ""} {
				row.Question = question
				g, verdict := group{row.aside, question != ""}, row.grade()
				sum := tallies[g]
				count, errors := &sum.wrong, &sum.falsePasses
				if row.Correct {
					count, errors = &sum.right, &sum.falseFails
				}
				*count++
				if verdict.Correct != row.Correct {
					*errors++
					t.Logf("%s, row %d, %+v: read %.20q for %s", name, row.Index, g, verdict.Answer, row.Gold)
				}
				tallies[g] = sum
			}
		}
	}
	for g, sum := range tallies {
		t.Logf("%+v: %+v", g, sum)
		if sum.falsePasses*1000 >= sum.wrong || sum.falseFails*200 >= sum.right {
			t.Errorf("%+v: want under 0.1%% of wrong replies to pass, and under 0.5%% of right ones to fail", g)
		}
	}
}

func TestTheGoldsValueHasNoPartInReadingRealReplies(t *testing.T) {
	sets, random := labelledSets(t), rand.New(rand.NewPCG(5, 6))
	for _, name := range slices.Sorted(maps.Keys(sets)) {
		for range 50 {
			checkGoldsValueIsUnused(t, random, sets[name][random.IntN(len(sets[name]))].gradedCase)
		}
	}
}

func BenchmarkGrade(b *testing.B) {
	sets := labelledSets(b)
	for _, name := range slices.Sorted(maps.Keys(sets)) {
		b.Run(path.Base(name), func(b *testing.B) {
			rows := sets[name]
			for i := 0; b.Loop(); i++ {
				rows[i%len(rows)].grade()
			}
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "replies/s")
		})
	}
}

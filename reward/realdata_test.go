package reward_test

import (
	"path/filepath"
	"slices"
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
			for _, verdict := range []reward.Verdict{reward.GradeProblem(p.Solution, p), reward.Grade(p.Solution, p.Gold)} {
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

type labelled struct {
	Index               int
	Model, Output, Gold string
	Label               bool
	Question            string
}

// setAside is true of the replies that had no part in writing the rules: those to problems with an odd index,
// and all of outputs-zeroeval.
func setAside(folder string, index int) bool { return folder == "outputs-zeroeval" || index%2 == 1 }

// The rows whose labels the data's own README lists as wrong, by model.
var mislabelled = map[string][]int{
	"gpt-4-1106-preview": {44, 58, 137, 151, 152, 195, 227, 256, 258, 261, 272, 358, 405, 430, 438, 466, 506, 507, 542, 567, 574,
		584, 615, 689, 698, 710, 717, 792, 827, 831, 832, 872, 873, 948, 1083, 1102, 1139, 1193, 1223, 1238, 1241, 1298},
	"Mixtral-8x7B":  {542, 615, 164, 1269, 191, 460, 1241},
	"gpt-3.5-turbo": {2, 129, 266, 582, 657, 1043, 489, 1113, 1284, 44},
	"Qwen2-1.5B":    {443},
	"Llama-3-8B":    {459},
}

func labelledSets(t testing.TB) map[string][]labelled {
	sets := map[string][]labelled{}
	for _, folder := range []string{"outputs-re2", "outputs-routellm", "outputs-processbench"} {
		paths, _ := filepath.Glob(filepath.Join(testkit.Data(t, folder), "*.jsonl"))
		for _, path := range paths {
			rows := testkit.ReadLines[labelled](t, path)
			for i, row := range rows {
				for model, indexes := range mislabelled {
					if strings.Contains(row.Model, model) && slices.Contains(indexes, row.Index) {
						rows[i].Label = !row.Label
					}
				}
			}
			sets[filepath.Base(path)] = rows
		}
	}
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
			sets["model_solutions.jsonl"] = append(sets["model_solutions.jsonl"], labelled{i, "", s.Solution, gold, s.Correct, ""})
		}
	}
	questions := testkit.ReadLines[struct{ Question string }](t, testkit.Data(t, "gsm8k/test.jsonl"))
	for _, rows := range sets {
		for i := range rows {
			rows[i].Question = questions[rows[i].Index].Question
		}
	}
	return sets
}

func TestGraderAgreesWithLabels(t *testing.T) {
	sets := labelledSets(t)
	if len(sets) != 6 {
		t.Fatalf("found %d labelled sets, want 6", len(sets))
	}
	for name, rows := range sets {
		differ := 0
		for _, row := range rows {
			if verdict := reward.Grade(row.Output, row.Gold); verdict.Correct != row.Label {
				differ++
				t.Logf("  row %d, gold %s, %+v: %q", row.Index, row.Gold, verdict, row.Output[max(0, len(row.Output)-170):])
			}
		}
		t.Logf("%s: %d of %d differ", name, differ, len(rows))
		if differ*200 > len(rows) {
			t.Errorf("%s: over 0.5%% of the verdicts differ from the labels", name)
		}
	}
}

func BenchmarkGrade(b *testing.B) {
	for name, rows := range labelledSets(b) {
		b.Run(name, func(b *testing.B) {
			for i := 0; b.Loop(); i++ {
				reward.GradeProblem(rows[i%len(rows)].Output, dataset.Problem{Question: rows[i%len(rows)].Question, Gold: rows[i%len(rows)].Gold})
			}
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "replies/s")
		})
	}
}

package run_test

import (
	"testing"

	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/testkit"
	"github.com/rltool/rltool/rollout"
)

func settings(gen int, agent string) run.EvalSettings {
	return run.EvalSettings{Model: "m", Gen: gen, Contents: run.Setup{"agent": agent}}
}

// stopped returns an unfinished evaluation under evals/, whose tasks 0 and 2 have answers and whose task 1 failed.
func stopped(t *testing.T) run.Dir {
	t.Chdir(t.TempDir())
	e := testkit.Must(run.OpenEvaluation("", settings(1, "first")))
	for _, task := range []int{2, 1, 0} {
		entry := run.Entry{Task: task}
		entry.Stop = rollout.StopAnswer
		if task == 1 {
			entry.Stop = rollout.StopFailed
		}
		check(t, e.Add(entry))
	}
	check(t, e.Close(nil))
	return e.Dir
}

func tasks(entries run.Entries) (places []int) {
	for _, entry := range entries {
		places = append(places, entry.Task)
	}
	return places
}

func TestAnEvaluationContinuesWithoutItsFailedAndTornEntries(t *testing.T) {
	dir := stopped(t)
	write(t, dir.Path("episodes.jsonl"), read(dir.Path("episodes.jsonl"))+`{"task": 3, "da`)
	e := testkit.Must(run.OpenEvaluation("", settings(1, "first")))
	equal(t, "folder", e.Dir, dir)
	equal(t, "kept tasks", tasks(e.Sorted()), []int{0, 2})
	check(t, e.Add(run.Entry{Task: 1}))
	check(t, e.Close("a result"))

	score, _, err := run.ReadEvaluation(dir.Name())
	check(t, err)
	equal(t, "finished", score.Finished, true)
	equal(t, "stored tasks", tasks(score.Entries), []int{0, 1, 2})
	_, err = run.OpenEvaluation(string(dir), settings(1, "first"))
	refused(t, err, "not empty")
}

func TestAnEvaluationIsNotContinuedUnderOtherOptions(t *testing.T) {
	_, err := run.OpenEvaluation(string(stopped(t)), settings(2, "first"))
	refused(t, err, "with another gen")
}

func TestAnEvaluationStartsAnewIfItsContentsHaveChanged(t *testing.T) {
	dir := stopped(t)
	for _, out := range []string{"", string(dir)} {
		e := testkit.Must(run.OpenEvaluation(out, settings(1, "second")))
		check(t, e.Close(nil))
		equal(t, "changed", e.Changed, []string{"agent"})
		equal(t, "entries", len(e.Entries), 0)
		equal(t, "is in the same folder", e.Dir == dir, out != "")
	}
	aside := testkit.Must(run.ReadLines[run.Entry](dir.Path(entries(dir, "earlier/*/episodes.jsonl"))))
	equal(t, "tasks set aside", tasks(aside), []int{0, 1, 2})
}

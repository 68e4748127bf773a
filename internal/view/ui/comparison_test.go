package ui

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/testkit"
)

func TestAChartsFigureIsTheFilesAndStagesAreNotSmoothedTogether(t *testing.T) {
	p := openRuns(t, run.Dir(filepath.Join(testkit.Root(), "cmd", "rltool", "testdata", "format-1", "run")))
	p.reads("Gradient norm", "step 16 0.84")
	p.Shows("The result is the checkpoint of step 16")
	// The second stage's smoothed line has only its own two values, 3.28 and 0.84, where the first's end on 7.28.
	got := p.Value(plot("Gradient norm") + `.data[2 + SERIES_IN_CURVE].filter(Number.isFinite).map(y => y.toFixed(2))`)
	if got != "3.28,0.84" {
		t.Errorf("the second stage is drawn as %s", got)
	}
}

func TestRunsAreToldApartAndSortedByWhatDiffers(t *testing.T) {
	t.Chdir(t.TempDir())
	var dirs []run.Dir
	for i := range 8 {
		dir := run.Dir(filepath.Join("all", string(rune('a'+i)), "run"))
		put(t, dir.Path(run.InfoFile), fmt.Sprintf(`{"format": 1, "options": {"algo": "grpo", "lr": %d}}`, 12-i))
		put(t, dir.Path(run.ResultFile), fmt.Sprintf(`{"n": 9, "before": 0.1, "after": 0.%d}`, 1+(i+5)%8))
		growRun(t, dir, 1)
		dirs = append(dirs, dir)
	}
	put(t, dirs[1].Path(run.ResultFile), `{"metric": "loss", "loss": {"before": 0.875, "after": 0.625}}`)
	p := openRuns(t, dirs...)
	p.Await(`document.querySelector("tbody").innerText.includes("0.875")`)
	p.Counts("nav .dot", 8)
	const colours = `[...document.querySelectorAll("nav .dot")].map(dot => getComputedStyle(dot).backgroundColor)`
	p.Await(`new Set(` + colours + `).size == 8`)
	last := p.Value(colours + ".at(-1)")
	p.Press("a/run")
	p.Counts("nav .dot", 7)
	p.Await(colours + `.at(-1) == "` + last + `"`)

	leads := func(name string) { p.Await(`document.querySelector("tbody th").innerText == "` + name + `"`) }
	p.Lacks("--algo")
	p.Press("--lr")
	leads("h/run")
	p.Press("after")
	leads("d/run")
	p.Press("after")
	leads("c/run")
	p.Shows("+70 points")
}

func TestASweepsSeedsAreABand(t *testing.T) {
	sweep := run.Dir(t.TempDir())
	put(t, sweep.Path(run.SweepFile), "{}")
	begin := func(seed uint64) {
		dir := sweep.SeedRun(run.Setting{Folder: "lr=private"}, seed)
		put(t, dir.Path(run.InfoFile), `{"format": 1}`)
		put(t, dir.Path(run.MetricsFile), fmt.Sprintf(`{"step": 1, "reward": %d}`, seed*seed*3))
	}
	begin(0)
	live := openRuns(t, sweep)
	live.reads("Reward", "step 1 0")
	begin(1)
	begin(2)
	for name, p := range map[string]page{"lr=private": live, "setting 1": openReport(t, sweep)} {
		p.Shows(name + " (3 seeds)")
		p.reads("Reward", "step 1, mean of seeds 5")
		got := p.Value(plot("Reward") + `.data.slice(3) + " in " + ` + plot("Reward") + `.bands.length`)
		if got != "0,12 in 1" {
			t.Errorf("the band is %s", got)
		}
	}
}

func TestTwoRunsStandSideBySideOnTheProblemsThatBothHeldOut(t *testing.T) {
	first, second := makeRun(t, "first", 1), makeRun(t, "second", 1)
	// The other run has them in another order, and one more.
	moved := strings.Replace(stored(1, "wrong_otherwise", 0), `"group": 1`, `"group": 0`, 1)
	put(t, second.Episodes(run.After), moved, stored(7, "correct", 0))
	p := openRuns(t, first, second)
	p.Press("Before and after")
	p.Enter("Run to set it against", string(second))
	p.Shows("Changes are from second to first", "fixed 1", "second, after", "first, after")
	p.Counts("#groups button", 1)
}

func TestEachRewardPartAndLoggedMetricHasACurve(t *testing.T) {
	dir := makeRun(t, "parts", 1)
	put(t, dir.Path(run.MetricsFile), `{"step": 1, "lr": 3e-5, "rewards": {"tidy": 0.5}, "logged": {"words": 12}}`)
	p := openRuns(t, dir)
	p.Press("More curves")
	p.reads("Reward: tidy", "step 1 0.5")
	p.reads("Logged: words", "step 1 12")
	p.reads("Learning rate", "step 1 3e-5")
}

func TestEachAlgorithmHasNotesThatAreTrueOfIt(t *testing.T) {
	reply := func(text string, logprob float64) string {
		return fmt.Sprintf(`{"problem": {"id": "p", "question": "Q"}, "given": true, "advantage": 1, "logprob": %v,
			"turns": [{"parent": -1, "trained": true, "reply": {"content": %q}}]}`, logprob, text)
	}
	dir := makeRun(t, "mixed", 3)
	put(t, dir.Path(run.MetricsFile),
		`{"step": 1, "algo": "rft", "reward": 0.5, "loss": 0.4, "grad_norm": 1}`,
		`{"step": 2, "algo": "dpo", "reward": null, "loss": 0.692, "grad_norm": 1, "margin": 0.02}`,
		`{"step": 3, "algo": "dpo", "reward": 0.5, "loss": 0.6, "grad_norm": 1}`)
	put(t, dir.Episodes(run.StepName(2)), reply("Good.", 0), reply("Bad.", 0))
	loser := strings.Replace(stored(0, "wrong_otherwise", -1), `"reward": 1`, `"reward": 0.25`, 1)
	put(t, dir.Episodes(run.StepName(3)), loser, stored(0, "correct", 1), stored(0, "correct", 0))
	put(t, dir.Episodes(run.Before), reply("Good.", -5), reply("Bad.", -4))
	_ = os.Remove(dir.Episodes(run.After))
	p := openReport(t, dir)
	p.Shows("It starts at 0.693", "Margin: +0.75 in reward", "not in the pair")
	p.Counts(".episode.rejected + .episode.chosen", 1)
	p.Press("‹")
	p.Shows("The loss was 0.692", "mean margin was +0.02", "chosen", "rejected")
	p.Counts(".episode.chosen + .episode.rejected", 1)
	p.Lacks("near 0 is normal")
	p.Press("‹")
	p.Shows("The loss on the episodes that passed was 0.4")
	p.Press("Before and after")
	p.Shows("Margin before: -1 in logprob")
}

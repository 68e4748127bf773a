package ui

import (
	"context"
	"fmt"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/testkit"
)

// A page is a tab of headless Chromium.
type page struct {
	testing.TB
	ctx context.Context
}

func openPage(t testing.TB, address string) page {
	browsers := []string{"chromium", "chromium-browser", "google-chrome"}
	if testing.Short() || !slices.ContainsFunc(browsers, func(name string) bool {
		_, err := exec.LookPath(name)
		return err == nil
	}) {
		t.Skip("needs Chromium on the PATH, and no -short")
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.WindowSize(1400, 1600))
	ctx, stopBrowser := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(func() { closeTab(); stopBrowser() })
	p := page{t, ctx}
	p.visit(address)
	return p
}

func do[T any](p page, action chromedp.Action[T]) T {
	p.Helper()
	result, err := chromedp.Run(p.ctx, action)
	if err != nil {
		p.Fatal(err)
	}
	return result
}

func (p page) visit(address string) { do(p, chromedp.Navigate(address)) }

func (p page) value(expression string) string {
	p.Helper()
	return do(p, chromedp.Evaluate[string]("String(("+expression+"))"))
}

func (p page) await(condition string) {
	p.Helper()
	holds := "!!(" + condition + ")"
	for deadline := time.Now().Add(time.Minute); p.value(holds) != "true"; time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			p.Fatalf("never true: %s\n%s", condition, p.value("document.body.innerText"))
		}
	}
}

func (p page) shows(texts ...string) {
	p.Helper()
	for _, text := range texts {
		p.await(fmt.Sprintf("document.body.innerText.includes(%q)", text))
	}
}

func (p page) press(label string) {
	p.Helper()
	p.shows(label)
	p.value(fmt.Sprintf(`[...document.querySelectorAll("button")].find(b => b.innerText.startsWith(%q)).click()`,
		label))
}

func (p page) counts(selector string, want int) {
	p.Helper()
	p.await(fmt.Sprintf("document.querySelectorAll(%q).length == %d", selector, want))
}

// clickStep clicks the first chart, with the mouse.
func (p page) clickStep(step int) {
	at := do(p,
		chromedp.Evaluate[[2]float64](fmt.Sprintf(`{ const [plot] = plots.values(), `+
			`box = plot.over.getBoundingClientRect();
		[box.left + plot.valToPos(%d, "x"), box.top + 20] }`, step)))
	do(p, chromedp.MouseClickXY(at[0], at[1]))
}

// explore goes from the curves of a run of four steps to a transcript, and to the held-out problems.
func (p page) explore() {
	p.shows("Correct episodes in a step", "Step 4", "near 0 is normal while there is a gradient", "advantage +0.5",
		"length 0.25", "calculator(3+4)")
	p.shows(strings.ReplaceAll(hostile, `\"`, `"`)+"is 7", "Question 0 <b>")
	p.counts(".episode", 4)
	p.counts(".episode .raised", 4)
	p.counts(".episode .tool:not(.trained)", 4)
	if got := p.value(`[...document.querySelectorAll(".episode mark")].map(m => m.innerText)`); got != "7,8,7,8" {
		p.Errorf("the graded spans are %s", got)
	}

	p.clickStep(2)
	p.shows("Step 2", "No signal")
	p.counts(".episode .trained", 0)
	p.press("cut off 1")
	p.counts("#groups button", 1)
	p.counts(".episode.cut_off", 1)

	p.press("Before and after")
	p.press("fixed 1")
	p.counts(".episode.wrong_otherwise + .episode.correct", 1)
	if got := p.value(`[document.title, document.images.length, document.scripts.length]`); got != "rltool,0,2" {
		p.Errorf("a reply was taken for markup: %s", got)
	}
}

func TestThePageFollowsRunsAndShowsRepliesAsText(t *testing.T) {
	first, second := makeRun(t, "first", 4), makeRun(t, "<i>second", 3)
	server := httptest.NewServer(Handler([]run.Dir{first, second}))
	defer server.Close()
	p := openPage(t, server.URL)
	p.await(`[...plots.values()][0]?.series.length == 5`)
	p.press("<i>second")
	p.await(`[...plots.values()][0].series.length == 3`)
	p.explore()

	growRun(t, first, 9)
	p.shows("9 steps")
	p.value(`byId("smoothing").value = 0.4, byId("smoothing").oninput()`)
	if got := p.value(`[...plots.values()][0].data[2][0].toFixed(2)`); got != "0.20" {
		t.Errorf("the first three steps' mean is drawn as %s", got)
	}
}

func TestAReportNeedsNoServer(t *testing.T) {
	report, _, err := Report([]run.Dir{makeRun(t, "first", 4)})
	if err != nil {
		t.Fatal(err)
	}
	p := openPage(t, "file://"+testkit.WriteFile(t, "report.html", string(report)))
	if p.explore(); p.value(`performance.getEntriesByType("resource").length`) != "0" {
		t.Error("the report fetched something")
	}
}

func TestThePageGoesByTheMetricAndShowsWhatLooksGamed(t *testing.T) {
	dir := makeRun(t, "gamed", 4)
	worse := strings.Replace(stored(1, "correct", 0), `"length": 0.25`, `"length": 0`, 1)
	put(t, dir.Episodes(run.After), stored(0, "correct", 0), worse)
	put(t, dir.Path(run.ResultFile), `{"metric": "length", "updates": 4, "n": 2, "before": 0.25, "after": 0.125,
		"difference": -0.125, "p_value": 0.01, "gaming": [{"kind": "divergence", "problems": ["p1"]}]}`)
	report, _, err := Report([]run.Dir{dir})
	if err != nil {
		t.Fatal(err)
	}
	p := openPage(t, "file://"+testkit.WriteFile(t, "report.html", string(report)))
	p.shows("The metric length got worse", "the reward is being gamed")
	p.press("Show those episodes")
	p.shows("suspect 1", "scored lower 1", "scored the same 1", "Question 1 <b>")
	p.counts("#groups button", 1)
	p.counts(".episode.answered", 2)
}

// inShop is an episode in an environment, with a simulated user.
const inShop = `{"group": 0, "problem": {"id": "p0", "question": "I want to return a kettle."}, "class": "correct",
	"output": "It is refunded.", "reward": 0.9, "rewards": {"env": 0.9}, "advantage": 0.5, "world": {"seed": 1},
	"user_turns": [
		{"after": 1, "input": [{"role": "system", "content": "Be curt."}], "reply": {"content": "Order <b>1182."}},
		{"after": 3, "reply": {"content": "DONE"}}],
	"turns": [
		{"parent": -1, "trained": true, "tokens": 4,
			"input": [{"role": "user", "content": "I want to return a kettle."}],
			"reply": {"content": "Which order?"}, "reward": -0.1,
			"observation": [{"role": "user", "content": "Order <b>1182."}]},
		{"parent": 0, "trained": true, "tokens": 21, "input": [{"role": "user", "content": "Order <b>1182."}],
			"reply": {"content": "", "tool_calls": [{"name": "refund", "arguments": "1182"}]},
			"observation": [{"role": "tool", "content": "Paid back 30 euros."}]},
		{"parent": 1, "trained": true, "tokens": 5, "input": [{"role": "tool", "content": "Paid back 30 euros."}],
			"reply": {"content": "It is refunded."}, "reward": 1,
			"observation": [{"role": "user", "content": "The shop is closed."}]}]}`

func TestThePageShowsEachTurnsObservationAndRewardOnce(t *testing.T) {
	dir := makeRun(t, "shop", 1)
	put(t, dir.Episodes(run.StepName(1)), inShop, inShop)
	report, _, err := Report([]run.Dir{dir})
	if err != nil || strings.Contains(string(report), "Be curt.") {
		t.Fatalf("the report has the user's instructions, or the error %v", err)
	}
	p := openPage(t, "file://"+testkit.WriteFile(t, "report.html", string(report)))
	p.counts(".simulated:not(.trained)", 4)
	got := p.value(`[...document.querySelector(".episode").querySelectorAll(".message, .earned")]
		.map(block => block.lastChild.innerText ?? block.innerText).join("|")`)
	const want = "Which order?|Order <b>1182.|turn 1 earned -0.1|refund(1182)|Paid back 30 euros.|" +
		"It is refunded.|DONE|The shop is closed.|turn 3 earned +1"
	if got != want {
		t.Errorf("got %s", got)
	}
}

package ui

import (
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/testkit"
	"github.com/rltool/rltool/internal/testkit/browser"
)

type page struct{ browser.Page }

func openPage(t testing.TB, address string) page { return page{browser.Open(t, address)} }

func openRuns(t testing.TB, dirs ...run.Dir) page {
	server := httptest.NewServer(Handler(dirs))
	t.Cleanup(server.Close)
	return openPage(t, server.URL)
}

func openReport(t *testing.T, dirs ...run.Dir) page {
	report, _, err := Report(dirs)
	if err != nil {
		t.Fatal(err)
	}
	return openPage(t, "file://"+testkit.WriteFile(t, "report.html", string(report)))
}

// chart is an expression for the card of the chart with this title.
func chart(title string) string {
	const cards = `[...document.querySelectorAll(".chart")]`
	return fmt.Sprintf(cards+`.find(card => card.querySelector("h2").innerText == %q)`, title)
}

func plot(title string) string { return chart(title) + `?.querySelector(".plot").plot` }

// pointAt returns where a step is in a chart, which it brings into view.
func (p page) pointAt(title string, step float64) (x, y float64) {
	p.Await(plot(title))
	at := browser.Do(p.Page, chromedp.Evaluate[[2]float64](fmt.Sprintf(`{
		const plot = %s;
		plot.over.scrollIntoView({block: "center"});
		plot.syncRect();
		const box = plot.over.getBoundingClientRect();
		[box.left + plot.valToPos(%v, "x"), box.top + 20] }`, plot(title), step)))
	return at[0], at[1]
}

func (p page) clickStep(title string, step float64) {
	x, y := p.pointAt(title, step)
	browser.Do(p.Page, chromedp.MouseEvent("mouseMoved", x, y))
	left := chromedp.ButtonLeft
	browser.Do(p.Page, chromedp.MouseEvent("mousePressed", x, y, left, chromedp.ClickCount(1)))
	browser.Do(p.Page, chromedp.MouseEvent("mouseMoved", x+1, y, left)) // as a hand does
	browser.Do(p.Page, chromedp.MouseEvent("mouseReleased", x+1, y, left, chromedp.ClickCount(1)))
}

func (p page) isAtStep(step int) {
	p.Helper()
	p.Await(fmt.Sprintf(`document.querySelector("[aria-label=Step]")?.value == %d`, step))
}

func (p page) reads(title, want string) {
	p.Helper()
	p.Await(fmt.Sprintf(`%s?.querySelector(".values").innerText.replaceAll("\n", " ") == %q`, chart(title), want))
}

// explore goes from the curves of a run of four steps to a transcript, and to the held-out problems.
func (p page) explore() {
	p.Shows("Correct episodes in a step", "near 0 is normal while there is a gradient", "advantage +0.5",
		"length 0.25", "calculator(3+4)")
	p.Shows(strings.ReplaceAll(hostile, `\"`, `"`)+"is 7", "Question 0 <b>")
	p.Counts(".episode", 4)
	p.Counts(".episode .raised", 4)
	p.Counts(".episode .tool:not(.trained)", 4)
	if got := p.Value(`[...document.querySelectorAll(".episode mark")].map(m => m.innerText)`); got != "7,8,7,8" {
		p.Errorf("the graded spans are %s", got)
	}

	p.clickStep("Reward", 2)
	p.isAtStep(2)
	p.Shows("No signal")
	p.Counts(".episode .trained", 0)
	p.Press("cut off 1")
	p.Counts("#groups button", 1)
	p.Counts(".episode.cut_off", 1)

	p.Press("Before and after")
	p.Press("fixed 1")
	p.Counts(".episode.wrong_otherwise + .episode.correct", 1)
	if got := p.Value(`[document.title, document.images.length, document.scripts.length]`); got != "rltool,0,2" {
		p.Errorf("a reply was taken for markup: %s", got)
	}
}

func TestThePageOverlaysRunsAndShowsRepliesAsText(t *testing.T) {
	p := openRuns(t, makeRun(t, "first", 4), makeRun(t, "<i>second", 3))
	p.reads("Reward", "last steps 0.4 0.3")
	p.Press("<i>second")
	p.reads("Reward", "step 4 0.4")
	p.explore()
}

func TestAReportNeedsNoServer(t *testing.T) {
	p := openReport(t, makeRun(t, "first", 4))
	if p.explore(); p.Value(`performance.getEntriesByType("resource").length`) != "0" {
		t.Error("the report fetched something")
	}
}

func TestThePageGoesByTheMetricAndShowsWhatLooksGamed(t *testing.T) {
	dir := makeRun(t, "gamed", 4)
	worse := strings.Replace(stored(1, "correct", 0), `"length": 0.25`, `"length": 0`, 1)
	put(t, dir.Episodes(run.After), stored(0, "correct", 0), worse)
	put(t, dir.Path(run.ResultFile), `{"metric": "length", "updates": 4, "n": 2, "before": 0.25, "after": 0.125,
		"difference": -0.125, "p_value": 0.01, "gaming": [{"kind": "divergence", "problems": ["p1"]}]}`)
	p := openReport(t, dir)
	p.Shows("The metric length got worse", "the reward is being gamed")
	p.Press("Show those episodes")
	p.Shows("suspect 1", "scored lower 1", "scored the same 1", "Question 1 <b>")
	p.Counts("#groups button", 1)
	p.Counts(".episode.answered", 2)
	p.Counts(".episode mark", 0)
}

// inShop is an episode in an environment, with a simulated user.
const inShop = `{"group": 0, "problem": {"id": "p0", "question": "I want to return a kettle."}, "class": "correct",
	"output": "It is refunded.", "reward": 0.9, "rewards": {"env": 0.9}, "advantage": 0.5,
	"turn_advantages": [-1, 1, 1], "world": {"seed": 1},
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
	p.Counts(".simulated:not(.trained)", 4)
	p.Counts(".episode .lowered", 2)
	got := p.Value(`[...document.querySelector(".episode").querySelectorAll(".message, .earned")]
		.map(block => block.lastChild.innerText ?? block.innerText).join("|")`)
	const want = "Which order?|Order <b>1182.|turn 1 earned -0.1|refund(1182)|Paid back 30 euros.|" +
		"It is refunded.|DONE|The shop is closed.|turn 3 earned +1"
	if got != want {
		t.Errorf("got %s", got)
	}
}

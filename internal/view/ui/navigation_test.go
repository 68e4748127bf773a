package ui

import (
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/testkit/browser"
)

func TestTheAddressHoldsThePlace(t *testing.T) {
	dirs := []run.Dir{makeRun(t, "first", 4), makeRun(t, "second", 4)}
	for name, p := range map[string]page{"live": openRuns(t, dirs...), "report": openReport(t, dirs...)} {
		p.Counts("[aria-label=Run] option", 2)
		p.Enter("Run", p.Value(`document.querySelector("[aria-label=Run]").options[1].value`))
		p.Enter("Step", "3")
		p.Press("not correct")
		p.Press("Question 5")
		isThere := func() {
			p.isAtStep(3)
			p.Await(`document.querySelector(".asked")?.innerText.startsWith("Question 5")`)
			p.Await(`document.querySelector("#filters [aria-pressed=true]").innerText.startsWith("not correct")`)
			if got := p.Value(`document.querySelector("[aria-label=Run]").selectedOptions[0].text`); got != "second" {
				t.Errorf("%s: the run is %s", name, got)
			}
		}
		p.Visit(p.Value("location.href"))
		isThere()
		p.Press("Before and after")
		p.Shows("Held-out problems")
		p.Value("history.back()")
		isThere()
	}
}

func TestAFilterHoldsFromStepToStep(t *testing.T) {
	p := openRuns(t, makeRun(t, "first", 4))
	p.Enter("Step", "2")
	p.Press("cut off 1")
	p.Press("›")
	p.Shows("cut off 0", "No episode here passes")
	p.Press("not correct 16")
	p.Press("‹")
	p.Shows("not correct 1")
	p.Counts("#groups button", 1)
}

func TestAClickOpensTheStepThatTheReadingNamesOrSaysWhyItIsMissing(t *testing.T) {
	dir := makeRun(t, "long", 700)
	put(t, dir.Path(run.StateFile), `{"validations": [{"step": 100, "figure": "accuracy", "score": 0.25},
		{"step": 700, "figure": "accuracy", "score": 0.1},
		{"step": 700, "figure": "accuracy", "score": 0.5}]}`)
	p := openReport(t, dir)
	p.reads("Validation accuracy", "step 700 50%")
	p.clickStep("Validation accuracy", 300)
	p.isAtStep(100)
	p.Enter("Step", p.Value(`Array.from({length: 700}, (_, i) => i + 1).find(
		step => !(stepFile(step) in snapshot.overviews.long.episodes))`))
	p.Shows("this report left them out to stay small")
	p.Counts(".episode", 0)
	p.Enter("Step", "701")
	p.Shows("There is no step 701")
}

func TestTheKeyboardAloneIsEnough(t *testing.T) {
	p := openRuns(t, makeRun(t, "first", 4), makeRun(t, "second", 4))
	p.Counts(".episode", 4)
	tabTo := func(name string) {
		const focused = `document.activeElement.ariaLabel ?? document.activeElement.innerText`
		for presses := 0; p.Value(`(`+focused+`).startsWith("`+name+`")`) != "true"; presses++ {
			if presses == 100 {
				t.Fatalf("Tab never reaches %s", name)
			}
			browser.Do(p.Page, chromedp.KeyEvent(kb.Tab))
		}
	}
	tabTo("Reward by step")
	browser.Do(p.Page, chromedp.KeyEvent(kb.ArrowLeft))
	p.reads("Reward", "step 4 0.4 0.4")
	browser.Do(p.Page, chromedp.KeyEvent(kb.ArrowLeft))
	p.reads("Reward", "step 3 0.3 0.3")
	browser.Do(p.Page, chromedp.KeyEvent(kb.Enter))
	p.isAtStep(3)

	tabTo("Previous step")
	for _, step := range []int{2, 1, 1} {
		browser.Do(p.Page, chromedp.KeyEvent(kb.Enter))
		p.isAtStep(step)
	}
	p.Await(`document.activeElement.ariaLabel == "Previous step"`)
	tabTo("Step")
	browser.Do(p.Page, chromedp.KeyEvent("4"+kb.Enter))
	p.Await(`currentState().step == 4`)
	tabTo("Question 2")
	browser.Do(p.Page, chromedp.KeyEvent(kb.Enter))
	p.Await(`document.querySelector(".asked").innerText.startsWith("Question 2")`)
	p.Await(`document.activeElement.innerText.startsWith("Question 2")`)

	const nameless = `[...document.querySelectorAll("button, input, select, [tabindex]")]
		.filter(control => !/\w/.test(control.ariaLabel ?? (control.labels?.[0] ?? control).innerText)).length`
	if got := p.Value(nameless); got != "0" {
		t.Errorf("%s controls have no name", got)
	}
}

func TestAPhonesScreenIsEnough(t *testing.T) {
	p := openRuns(t, makeRun(t, "a-run-with-a-rather-long-name", 4), makeRun(t, "second", 4))
	browser.Do(p.Page, chromedp.EmulateViewport(390, 800))
	p.Counts(".episode", 4)
	p.Await(`document.documentElement.scrollWidth <= 390`)
	p.Await(`["#runs", "nav", "#groups", ".plot"].every(part => document.querySelector(part).offsetWidth > 280)`)
}

func TestEpisodesAreSearchedAndOneProblemIsFollowed(t *testing.T) {
	dir := makeRun(t, "first", 4)
	put(t, dir.Episodes(run.StepName(3)), inShop, stored(1, "correct", 0))
	for _, p := range []page{openRuns(t, dir), openReport(t, dir)} {
		p.Enter("Search the episodes", "question 6")
		p.Counts("#groups button", 1)
		p.Enter("Search the episodes", "Order <B>1182")
		p.Counts("#groups button", 0)
		p.Press("Whole run")
		p.Shows("I want to return a kettle")
		p.Counts("#groups button", 1)

		p.Press("This problem through the run")
		p.Await(`[...document.querySelectorAll("#groups .muted")].map(label => label.innerText).join("|") ==
			"held out, before|step 1|step 2|step 3|step 4|held out, after"`)
	}
}

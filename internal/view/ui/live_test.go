package ui

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/testkit/browser"
)

// keepTraining holds a run's lock, as its trainer would.
func keepTraining(t *testing.T, dir run.Dir) {
	unlock, err := dir.Lock()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(unlock)
}

func TestANewStepLeavesTheReadersEpisodeAloneUntilTheyFollowAgain(t *testing.T) {
	dir := makeRun(t, "live", 3)
	keepTraining(t, dir)
	p := openRuns(t, dir)
	browser.Do(p.Page, chromedp.EmulateViewport(1400, 500))
	p.Shows("Training. Step 3", "Following the latest step")
	x, y := p.pointAt("Reward", 1)
	browser.Do(p.Page, chromedp.MouseEvent("mouseMoved", x, y))
	growRun(t, dir, 4)
	p.isAtStep(4)
	p.Await(chart("Reward") + `.querySelector(".values").innerText.startsWith("step 1")`) // the pointer is still there

	p.Await(`document.querySelector(".episode")`)
	p.Value(`window.read = document.querySelector(".episode"), read.scrollIntoView()`)
	p.Value(`window.focused = document.querySelector("#groups button"), focused.focus({preventScroll: true})`)
	growRun(t, dir, 5)
	p.Shows("Training. Step 5", "Follow the latest step")
	p.isAtStep(4)
	p.Await(`read.isConnected && document.activeElement == focused`)

	browser.Do(p.Page, chromedp.MouseEvent("mouseMoved", 0, 0))
	p.Value(`focused.blur()`)
	p.Press("Follow the latest step")
	p.isAtStep(5)
	growRun(t, dir, 6)
	p.isAtStep(6)
}

func TestEveryOpenViewIsCurrent(t *testing.T) {
	dir := run.Dir(filepath.Join(t.TempDir(), "new"))
	put(t, dir.Path(run.InfoFile), `{"format": 1, "options": {"algo": "grpo"}}`)
	keepTraining(t, dir)
	p := openRuns(t, dir)
	p.Shows("Starting.", "No episodes have ended yet")
	put(t, dir.Episodes(run.Before), stored(0, "wrong_otherwise", 0))
	p.Counts(".episode", 1)
	growRun(t, dir, 1)
	p.Counts(".episode", 4)

	p.Press("Before and after")
	p.Counts(".episode", 1)
	put(t, dir.Episodes(run.After), stored(0, "correct", 0))
	p.Shows("fixed 1")
}

func TestAServerThatHangsIsNoticedInViewAndErrorsClear(t *testing.T) {
	dir := makeRun(t, "live", 3)
	keepTraining(t, dir)
	var hangs atomic.Bool
	handler := Handler([]run.Dir{dir})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if hangs.Load() {
			<-r.Context().Done()
			return
		}
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	p := openPage(t, server.URL)
	browser.Do(p.Page, chromedp.EmulateViewport(1400, 500))
	p.Counts(".episode", 4)
	p.Value(`scrollTo(0, 1e6)`)

	hangs.Store(true)
	p.Shows("is not answering", "Last seen after step 3")
	p.Value(`window.notice = document.querySelector("#problems p").getBoundingClientRect()`)
	p.Await(`scrollY > 0 && notice.top > 0 && notice.bottom < innerHeight`)
	hangs.Store(false)
	p.Lacks("is not answering")

	metrics, _ := os.ReadFile(dir.Path(run.MetricsFile))
	put(t, dir.Path(run.MetricsFile), "damaged")
	p.Shows("line 1: invalid character")
	_ = os.WriteFile(dir.Path(run.MetricsFile), metrics, 0o600)
	p.Counts("#problems p", 0)

	put(t, dir.Episodes(run.StepName(1)), "damaged")
	p.Enter("Step", "1")
	p.Counts("#problems p", 1)
	p.Counts(".episode", 0)

	p.Visit(server.URL + "#run=gone")
	p.Press("Forget them")
	p.Lacks("not here")
}

func TestAFailedRunShowsItsCauseButItsReportDoesNot(t *testing.T) {
	dir := makeRun(t, "failed", 2)
	put(t, dir.Path(run.StateFile), `{"status": "failed", "failure": "/home/alice/r.py fails; mend <b>it"}`)
	openRuns(t, dir).Shows("Failed after step 2", "/home/alice/r.py fails; mend <b>it")

	live := makeRun(t, "live", 2)
	keepTraining(t, live)
	p := openReport(t, dir, live)
	p.Shows("Failed after step 2", "it had taken 2 steps when this report was written")
	p.Lacks("Training.", "--resume")
	for _, private := range []string{"alice", filepath.Base(filepath.Dir(filepath.Dir(string(dir))))} {
		if p.Value(`document.getElementById("snapshot").textContent.includes("`+private+`")`) != "false" {
			t.Errorf("the report holds %s", private)
		}
	}
}

package trainer

import (
	"fmt"
	"slices"

	"github.com/rltool/rltool/internal/base/display"
	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/view/progress"
	"github.com/rltool/rltool/rollout"
)

// A console is a display that remembers what the user has been told.
type console struct {
	*display.Display
	topics map[string]bool
	// notices are repeated in the verdict.
	notices []string
}

// newConsole shows the notices about the data.
func newConsole(show *display.Display, notices []string) *console {
	for _, notice := range notices {
		show.Notice(notice)
	}
	return &console{Display: show, topics: map[string]bool{}, notices: slices.Clone(notices)}
}

func (c *console) firstTime(topic string) bool {
	first := !c.topics[topic]
	c.topics[topic] = true
	return first
}

// noticeInVerdict tells the user now, and again in the verdict.
func (c *console) noticeInVerdict(text string) {
	if c.firstTime(text) {
		c.notices = append(c.notices, text)
		c.Notice(text)
	}
}

const episodeTopic = "an episode"

func (c *console) hasShownEpisode() bool { return c.topics[episodeTopic] }

// showFirstEpisode lets the user see at once what the model is asked, and what it does.
// It passes over an episode that failed, or in which a guardrail held text back.
func (c *console) showFirstEpisode(record run.Record) {
	objected := slices.ContainsFunc(record.Rulings, func(r rollout.Ruling) bool { return r.Verdict != "allow" })
	if record.Score != nil && !objected && c.firstTime(episodeTopic) {
		c.Printf("\nAn episode that is not trained on:%s\n  %-10s %.3f\n",
			progress.Transcript(record), "reward", record.Reward)
	}
}

func (c *console) noticeFailures(failed int, dir run.Dir) {
	if failed > 0 {
		c.Notice(fmt.Sprintf("%d episodes failed and were left out; their errors are in %s.",
			failed, dir.Path(run.EpisodesDir)))
	}
}

func (c *console) showPlan(job *Job, journal *journal) {
	o, worker := job.options, job.session.Worker
	place := worker.Device + ", " + worker.Precision
	if worker.Ranks > 1 {
		place += fmt.Sprintf(", %d ranks", worker.Ranks)
	}
	if sampler := job.session.Sampler; sampler != "" {
		place += ", sampling on " + sampler
	}
	if worker.TakesTurns() {
		place += ", by turns"
	}
	plan := progress.Plan(o, job.stages())
	c.Printf("Training on %s (%s): %s, %s agent, in %s", job.Source.Name, place, plan, o.Agent, journal.dir)
	if journal.state.Step > 0 {
		c.Printf("Resuming after step %d", journal.state.Step)
	}
	if worker.Device == "cpu" && worker.Precision == "fp32" && o.Precision == "auto" {
		c.Notice("This CPU has no fast bf16, so it computes in fp32, which is slower. " +
			"From the first step on, each row of the table forecasts the time that is left.")
	}
	worker.NoticeTools(c.Display, o.Tools)
}

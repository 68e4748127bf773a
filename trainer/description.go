package trainer

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/agents/demo"
	"github.com/rltool/rltool/internal/base/display"
	"github.com/rltool/rltool/internal/base/secret"
	"github.com/rltool/rltool/internal/run"
)

// A description is run.json. What follows the digests is empty until the model has loaded.
type description struct {
	Format  int     `json:"format"`
	Started string  `json:"started"`
	Options Options `json:"options"`
	// Signature shows that this user named the options' programs and servers, on this machine.
	Signature string `json:"signature,omitempty"`
	// Folder is where the run was, and Project the current folder then. By them its files are found after a move.
	Folder  string `json:"folder"`
	Project string `json:"project"`
	// Data is the source's name as it was given, where the options have its whole path.
	Data           string `json:"data"`
	DataSHA256     string `json:"data_sha256"`
	EvalDataSHA256 string `json:"eval_data_sha256,omitempty"`
	// DataNotices say how the data was found and read, which opening it by its name may not show again.
	DataNotices   []string `json:"data_notices,omitempty"`
	TrainProblems int      `json:"train_problems"`
	// DataSystem and DataTools are the system prompt and the JSON list of tools that all training rows share, if any.
	DataSystem string `json:"data_system,omitempty"`
	DataTools  string `json:"data_tools,omitempty"`
	// AgentTools is the JSON list of the agent's tools, and Examples are those of --shots.
	AgentTools string            `json:"agent_tools,omitempty"`
	Examples   []dataset.Problem `json:"examples,omitempty"`

	ModelRevision string            `json:"model_revision"`
	Device        string            `json:"device"`
	Precision     string            `json:"precision"`
	Libraries     map[string]string `json:"libraries"`
	// Setup is what the held-out scores were taken with, and Changes says when that has changed.
	Setup   Setup    `json:"setup_sha256,omitempty"`
	Changes []change `json:"changes,omitempty"`
}

func (l *loop) description() description {
	d := description{
		Format: run.Format, Started: l.clock.started.UTC().Format(time.RFC3339), Options: l.options.withWholePaths(),
		Data: l.Source.Name, DataSHA256: l.Source.SHA256, EvalDataSHA256: l.evalSHA256, TrainProblems: len(l.Train),
		DataNotices: l.Source.Notices,
		DataSystem:  shared(l.Train, ownSystem), DataTools: shared(l.Train, dataset.Problem.Tools), AgentTools: demo.Offers(l.tools), Examples: l.examples,
	}
	d.Options.Out = string(l.dir)
	d.Folder, _ = filepath.Abs(string(l.dir))
	d.Project, _ = os.Getwd()
	if d.Options.externals() != nil {
		d.Signature = secret.Sign(d.signed())
	}
	d.Setup, d.Changes = l.setup, l.changes
	if l.resumed != nil {
		d.Started = l.resumed.Started
	}
	if w := l.worker; w != nil {
		d.ModelRevision, d.Device, d.Precision, d.Libraries = w.Revision, w.Device, w.Precision, w.Libraries
	}
	return d
}

func shared(problems []dataset.Problem, of func(dataset.Problem) string) (text string) {
	for i, p := range problems {
		if i == 0 {
			text = of(p)
		}
		if text == "" || of(p) != text {
			return ""
		}
	}
	return text
}

func ownSystem(p dataset.Problem) string {
	if len(p.Context) > 0 && p.Context[0].Role == "system" {
		return p.Context[0].Content
	}
	return ""
}

// settleSteps gives the run its length, which may depend on the device.
func (l *loop) settleSteps() {
	switch o := &l.options; {
	case o.Epochs > 0:
		o.Steps, o.Epochs = (o.Epochs*len(l.Train)+o.Batch-1)/o.Batch, 0
	case o.Time > 0:
	case l.worker.Device == "cuda":
		o.Steps = cmp.Or(o.Steps, 200)
	default:
		o.Steps = cmp.Or(o.Steps, algorithms[o.lastAlgo()].steps, 32)
	}
}

// describe records and shows what is about to run.
func (l *loop) describe(ctx context.Context) error {
	if o := l.options; l.firstTime("plan") {
		l.show.Printf("Training on %s (%s): %s, %s agent, in %s", l.Source.Name, l.place(), l.plan(), o.Agent, l.dir)
		if l.state.Step > 0 {
			l.show.Printf("Resuming after step %d", l.state.Step)
		}
		if l.worker.Device == "cpu" && l.worker.Precision == "fp32" && o.Precision == "auto" {
			l.show.Notice("This CPU has no fast bf16, so it computes in fp32: the default run takes an hour or more on two cores.")
		}
		l.worker.NoticeTools(l.show, o.Tools)
	}
	l.state.Status = run.Running
	if err := l.beginSeen(); err != nil {
		return err
	}
	l.loaded = l.options.ModelSetup(ctx, l.worker)
	if _, err := l.checkSetup(ctx, l.resumed != nil); err != nil {
		return err
	}
	return l.commit(l.state)
}

func (l *loop) place() string {
	place := l.worker.Device + ", " + l.worker.Precision
	if l.worker.Ranks > 1 {
		place += fmt.Sprintf(", %d ranks", l.worker.Ranks)
	}
	if l.options.Server != "" {
		place += ", sampling on " + l.options.Server
	}
	return place
}

func (l *loop) plan() string {
	var parts []string
	for _, s := range l.stages() {
		part := fmt.Sprintf("%s steps of %d problems x %d episodes", s.name, s.batch, l.options.Gen)
		if s.given {
			part = fmt.Sprintf("%s steps of %d rows", s.name, s.batch)
		}
		if s.steps > 0 {
			part = fmt.Sprint(s.steps, " ", part)
		}
		parts = append(parts, part)
	}
	if l.options.Time > 0 {
		return strings.Join(parts, ", then ") + ", within " + display.Duration(l.options.Time)
	}
	return strings.Join(parts, ", then ")
}

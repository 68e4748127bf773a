package trainer

import (
	"os"
	"path/filepath"
	"time"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/agents/demo"
	"github.com/rltool/rltool/internal/backend/fleet"
	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/session"
)

// describe returns run.json, but for the setup.
func (j *Job) describe(dir run.Dir, started time.Time) run.Description {
	d := run.Description{
		Format:         run.Format,
		Started:        started.UTC().Format(time.RFC3339),
		Options:        session.WithWholePaths(*j.options),
		Open:           j.open,
		Data:           j.Source.Name,
		DataSHA256:     j.Source.SHA256,
		EvalDataSHA256: j.EvalSHA256,
		DataNotices:    j.Source.Notices,
		TrainProblems:  len(j.Train),
		DataSystem:     sharedByAll(j.Train, ownSystem),
		DataTools:      sharedByAll(j.Train, dataset.Problem.Tools),
		AgentTools:     demo.Offers(j.session.OfferedTools()),
		Examples:       j.session.Setting.Examples,
	}
	d.Options.Out = string(dir)
	d.Folder, _ = filepath.Abs(string(dir))
	d.Project, _ = os.Getwd()
	session.Sign(&d)
	if j.resumed != nil {
		d.Started = j.resumed.Started
	}
	if worker := j.session.Worker; worker != nil {
		d.ModelRevision = worker.Revision
		d.Device = worker.Device
		d.Precision = worker.Precision
		if fleet.IsEngine(j.session.Sampler) {
			d.Engine = j.session.Sampler
		}
		d.Libraries = worker.Libraries
	}
	return d
}

// sharedByAll returns a text that is the same in every problem, or else "".
func sharedByAll(problems []dataset.Problem, of func(dataset.Problem) string) (text string) {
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

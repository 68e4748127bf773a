// Package ui shows runs in a browser: live from a local server, or as one file.
package ui

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/rltool/rltool/eval"
	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/view/public"
	"github.com/rltool/rltool/internal/view/verdict"
)

// An overview is all of a run but its episodes, so that a long run opens as quickly as a short one.
type overview struct {
	Algo        string            `json:"algo"`
	Model       string            `json:"model"`
	Data        string            `json:"data"`
	KL          float64           `json:"kl"`
	Status      string            `json:"status"`
	Seconds     float64           `json:"seconds"`
	Validations []run.Validation  `json:"validations"`
	Metrics     []json.RawMessage `json:"metrics"`
	Verdict     string            `json:"verdict"`
	// Metric is what the run is judged by, and Suspects has the ids of the held-out problems with a sign of gaming.
	Metric   eval.Metric `json:"metric"`
	Suspects []string    `json:"suspects"`
	// Episodes has the files of episodes that can be shown, each with a number that changes when the file does.
	Episodes map[string]int64 `json:"episodes"`
	// ResultStep is the step whose checkpoint is a finished run's result, and Failure the error that ended a run.
	ResultStep int    `json:"result_step"`
	Failure    string `json:"failure"`

	result *run.Result
}

// A folder reads a run's own files. No link leads out of it.
type folder struct{ *os.Root }

func inFolder[T any](dir run.Dir, read func(folder) (T, error)) (view T, err error) {
	root, err := os.OpenRoot(string(dir))
	if err != nil {
		return view, err
	}
	defer root.Close()
	if view, err = read(folder{root}); err != nil {
		return view, fmt.Errorf("%s: %w", dir, err)
	}
	return view, nil
}

// read returns nothing for a file that the run has yet to write.
func (f folder) read(name string) ([]byte, error) {
	content, err := f.ReadFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return content, err
}

func (f folder) decode(name string, value any) error {
	content, err := f.read(name)
	if content == nil || err != nil {
		return err
	}
	return json.Unmarshal(content, value)
}

// smallFiles is what run.json, state.json and result.json say.
type smallFiles struct {
	info   run.Description
	state  run.State
	result *run.Result
	status string
}

func (f folder) readSmallFiles() (s smallFiles, err error) {
	err = errors.Join(
		f.decode(run.InfoFile, &s.info),
		f.decode(run.StateFile, &s.state),
		f.decode(run.ResultFile, &s.result),
	)
	s.state.Status = cmp.Or(s.state.Status, run.Running) // a run that is starting has no state yet
	s.status = run.Dir(f.Name()).Status(s.state)
	return s, err
}

func (s smallFiles) metric() eval.Metric {
	if s.result != nil && s.result.Metric != "" {
		return s.result.Metric
	}
	return cmp.Or(s.info.Scoring.Metric, eval.Accuracy)
}

func (f folder) overview() (overview, error) {
	s, err := f.readSmallFiles()
	if err != nil {
		return overview{}, err
	}
	v := overview{
		Algo:        s.info.Options.Algo,
		Model:       s.info.Options.Model,
		Data:        s.info.Data,
		KL:          s.info.Options.KL,
		Status:      s.status,
		Failure:     s.state.Failure,
		Seconds:     s.state.Seconds,
		Validations: s.state.Validations,
		Metric:      s.metric(),
		Episodes:    f.episodeFiles(),
		result:      s.result,
	}
	if s.result != nil {
		v.Verdict = verdictOf(*s.result)
		v.ResultStep = s.state.ResultStep()
		for _, sign := range s.result.Gaming {
			v.Suspects = append(v.Suspects, sign.Problems...)
		}
	}
	lines, err := f.read(run.MetricsFile)
	if err == nil {
		v.Metrics, err = run.ParseLines[json.RawMessage](lines)
	}
	return v, errors.Join(err, run.Dir("it").CheckFormat(s.info.Format))
}

// verdictOf has no excerpts of episodes, since the page shows those whole.
func verdictOf(result run.Result) string {
	result.Gaming = public.Signs(result.Gaming)
	var words strings.Builder
	verdict.Run(&words, result)
	return words.String()
}

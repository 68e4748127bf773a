// Package ui shows runs in a browser: live from a local server, or as one file.
package ui

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"
	"time"

	"github.com/rltool/rltool/eval"
	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/view/public"
	"github.com/rltool/rltool/internal/view/verdict"
)

// A listing is a run's entry in the list. The page reads the run again when Updated or InUse changes.
type listing struct {
	Path    run.Dir   `json:"path"`
	Name    string    `json:"name"`
	Updated time.Time `json:"updated"`
	InUse   bool      `json:"in_use"`
	// Shown is whether its curves are drawn at first.
	Shown bool `json:"shown"`
}

func list(dirs []run.Dir, named bool) []listing {
	listings := []listing{}
	for i, dir := range dirs {
		l := listing{Path: dir, Name: dir.Name(), InUse: dir.InUse(), Shown: named || i == 0}
		if info, err := os.Stat(dir.Path(run.StateFile)); err == nil {
			l.Updated = info.ModTime()
		}
		listings = append(listings, l)
	}
	return listings
}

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
	// Episodes names the files of episodes that can be shown.
	Episodes []string `json:"episodes"`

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

func (f folder) overview() (overview, error) {
	var info run.Description
	var state run.State
	var result *run.Result
	lines, err := f.read(run.MetricsFile)
	err = errors.Join(
		err,
		f.decode(run.InfoFile, &info),
		f.decode(run.StateFile, &state),
		f.decode(run.ResultFile, &result),
	)
	if err != nil {
		return overview{}, err
	}
	v := overview{
		Algo:        info.Options.Algo,
		Model:       info.Options.Model,
		Data:        info.Data,
		KL:          info.Options.KL,
		Status:      run.Dir(f.Name()).Status(state),
		Seconds:     state.Seconds,
		Validations: state.Validations,
		Metric:      cmp.Or(info.Scoring.Metric, eval.Accuracy),
	}
	if result != nil {
		v.result = result
		v.Verdict = verdictOf(*result)
		v.Metric = cmp.Or(result.Metric, v.Metric)
		for _, sign := range result.Gaming {
			v.Suspects = append(v.Suspects, sign.Problems...)
		}
	}
	files, _ := fs.Glob(f.FS(), run.EpisodesDir+"/*.jsonl") // the pattern is valid
	for _, file := range files {
		v.Episodes = append(v.Episodes, strings.TrimSuffix(path.Base(file), ".jsonl"))
	}
	v.Metrics, err = run.ParseLines[json.RawMessage](lines)
	return v, errors.Join(err, run.Dir("it").CheckFormat(info.Format))
}

// verdictOf has no excerpts of episodes, since the page shows those whole.
func verdictOf(result run.Result) string {
	result.Gaming = public.Signs(result.Gaming)
	var words strings.Builder
	verdict.Run(&words, result)
	return words.String()
}

// An episode is a stored one, less what the page does not show.
type episode struct {
	Group int `json:"group"`
	eval.Outcome
	Advantage float64 `json:"advantage"`
	Given     bool    `json:"given,omitempty"`
	// Graded is the output cut at the answer's span, which is in bytes.
	Graded []string `json:"graded,omitempty"`
}

func (f folder) episodes(name string) ([]episode, error) {
	content, err := f.ReadFile(path.Join(run.EpisodesDir, name+".jsonl"))
	if err != nil {
		return nil, err
	}
	episodes, err := run.ParseLines[episode](content)
	for i := range episodes {
		e := &episodes[i]
		from := e.Span[0]
		to := e.Span[1]
		if 0 <= from && from < to && to <= len(e.Output) {
			e.Graded = []string{e.Output[:from], e.Output[from:to], e.Output[to:]}
		}
		e.Problem.Columns = nil
		e.Problem.Work = nil
		e.Problem.Solution = ""
		for j := range e.Turns {
			turn := &e.Turns[j]
			turn.PromptIDs = nil
			turn.SampledIDs = nil
			turn.Logprobs = nil
		}
	}
	return episodes, err
}

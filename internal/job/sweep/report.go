package sweep

import (
	"cmp"
	"fmt"
	"os"
	"slices"

	"github.com/rltool/rltool/eval"
	"github.com/rltool/rltool/internal/run"
)

// A Report is what "rltool sweep --json" prints. The only held-out scores in it are those of the chosen setting.
type Report struct {
	Sweep  run.Dir `json:"sweep"`
	Metric string  `json:"metric"`
	Seeds  int     `json:"seeds"`
	// N counts the validation problems, and Comparisons the pairs of settings that each p allows for.
	N           int `json:"n"`
	Comparisons int `json:"comparisons"`
	// Settings are in the order of the choice.
	Settings []Row `json:"settings"`
	// Chosen is the first setting's folder, and HeldOut has its scores before (A) and after (B) training.
	// They are absent until every run has ended.
	Chosen  run.Dir     `json:"chosen,omitempty"`
	HeldOut *Comparison `json:"held_out,omitempty"`

	Failures []Failure `json:"failures,omitempty"`
	// Unfinished counts the runs that have neither finished nor failed.
	Unfinished int      `json:"unfinished"`
	Warnings   []string `json:"warnings,omitempty"`
}

// A Row is how a setting did on the validation problems.
type Row struct {
	Name   string     `json:"name"`
	Folder run.Dir    `json:"folder"`
	Values run.Values `json:"values"`
	// Finished counts its runs. Validation is nil if it has none, or is the only setting.
	Finished   int     `json:"finished"`
	Validation *Scores `json:"validation,omitempty"`
	// AgainstFirst is this setting minus the first.
	AgainstFirst *eval.SeedComparison `json:"against_first,omitempty"`

	runs   set
	scores eval.SeedScores
}

// A Failure is a run that ended with an error.
type Failure struct {
	Run   run.Dir `json:"run"`
	Error string  `json:"error"`
	Log   string  `json:"log"`
}

// ReadReport judges a sweep by what its folder holds. It runs nothing, and writes nothing.
func ReadReport(dir run.Dir) (Report, error) {
	plan, err := dir.Sweep()
	if err != nil {
		return Report{}, err
	}
	r := Report{Sweep: dir, Seeds: plan.Seeds}
	for _, setting := range plan.Settings {
		row := Row{Name: label(setting.Values), Folder: run.Dir(dir.Path(setting.Folder)), Values: setting.Values}
		for i := range plan.Seeds {
			r.addRun(&row, dir.SeedRun(setting, plan.FirstSeed+uint64(i)), len(plan.Settings) > 1)
		}
		r.Settings = append(r.Settings, row)
		r.Warnings = append(r.Warnings, row.runs.warnings()...)
	}
	if err := r.rank(); err != nil {
		return r, err
	}
	first := r.Settings[0]
	if first.Finished == 0 {
		return r, nil
	}
	r.Metric = metricOf(first.runs[0].result)
	if r.Unfinished > 0 { // the first may yet lose, and its held-out score would then have been seen
		return r, nil
	}
	return r, r.choose(first)
}

func (r *Report) addRun(row *Row, dir run.Dir, validated bool) {
	fail := func(message string) {
		r.Failures = append(r.Failures, Failure{Run: dir, Error: firstLine(message), Log: dir.OutputLog()})
	}
	if _, finished := dir.Finished(); !finished {
		if message, failed := readError(dir); failed {
			fail(message)
		} else {
			r.Unfinished++
		}
		return
	}
	m, err := openMember(dir)
	switch {
	case err != nil:
		fail(err.Error())
	case validated && !dir.HasEpisodes(validationOfResult(m)):
		fail("its result has no score on the validation problems")
	default:
		row.runs = append(row.runs, m)
		row.Finished++
	}
}

// readError follows no link, since another's sweep could have one of the user's files quoted.
func readError(dir run.Dir) (message string, failed bool) {
	if info, err := os.Lstat(dir.ErrorLog()); err != nil || !info.Mode().IsRegular() {
		return "", false
	}
	content, err := os.ReadFile(dir.ErrorLog())
	return string(content), err == nil
}

// rank orders the settings by their validation scores, and tests each against the first. One that has lost a run
// comes after those that have not, since the runs that fail are often the bad ones.
func (r *Report) rank() error {
	var sides []side
	var scored []*Row
	for i := range r.Settings {
		if row := &r.Settings[i]; row.Finished > 0 {
			sides = append(sides, side{row.runs, validationOfResult})
			scored = append(scored, row)
		}
	}
	if len(r.Settings) == 1 || sides == nil {
		return nil
	}
	scores, most, err := align(sides...)
	if err != nil {
		return err
	}
	for i, row := range scored {
		row.scores = scores[i]
		row.Validation = new(row.runs.summary(scores[i]))
	}
	r.N = len(scores[0][0])
	r.Warnings = append(r.Warnings, leftOut(r.N, most, "validation")...)
	slices.SortStableFunc(r.Settings, func(a, b Row) int {
		if a.Finished != b.Finished || a.Finished == 0 {
			return b.Finished - a.Finished
		}
		return cmp.Compare(b.Validation.Mean, a.Validation.Mean)
	})
	// Any setting might have come first, so every pair counts.
	r.Comparisons = len(scored) * (len(scored) - 1) / 2
	first := r.Settings[0]
	for i := 1; i < len(scored); i++ {
		row := &r.Settings[i]
		row.AgainstFirst = new(eval.CompareSeeds(first.scores, row.scores, r.Comparisons))
		switch difference := row.AgainstFirst.Difference; {
		case difference > 0:
			r.Warnings = append(r.Warnings,
				fmt.Sprintf("%s scores higher, and is passed over since fewer of its runs have finished", row.Name))
		case difference == 0 && row.Finished == first.Finished && i == 1:
			r.Warnings = append(r.Warnings,
				fmt.Sprintf("%s ties with %s, which is first only by the settings' order", row.Name, first.Name))
		}
	}
	return nil
}

// choose is the only step that reads a held-out score.
func (r *Report) choose(row Row) error {
	c, err := compareSides(side{row.runs, beforeTraining}, side{row.runs, afterTraining})
	if err != nil {
		return err
	}
	r.Warnings = append(r.Warnings, c.Warnings...)
	c.Warnings = nil
	r.Chosen = row.Folder
	r.HeldOut = &c
	for _, m := range row.runs {
		if m.result.Gaming != nil {
			finding := "the replies have collapsed"
			if m.result.LooksGamed() {
				finding = "the reward may be gamed"
			}
			r.Warnings = append(r.Warnings,
				fmt.Sprintf("%s in %s; see the episodes with: rltool compare %[2]s", finding, m.Dir))
		}
		for _, notice := range m.result.Notices {
			if notice = "in the chosen setting: " + notice; !slices.Contains(r.Warnings, notice) {
				r.Warnings = append(r.Warnings, notice)
			}
		}
	}
	return nil
}

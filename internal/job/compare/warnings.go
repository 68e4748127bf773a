package compare

import (
	"fmt"
	"slices"

	"github.com/rltool/rltool/eval"
	"github.com/rltool/rltool/internal/config"
	"github.com/rltool/rltool/internal/run"
)

// dataWarnings says where the problems that were compared are not all that the two sides have.
func dataWarnings(metric eval.Metric, a, b run.Score, compared int) (warnings []string) {
	for _, side := range []run.Score{a, b} {
		own := side.Entries.Outcomes("")
		if problems := eval.CompareBy(metric, own, own).N; problems > compared {
			warnings = append(warnings,
				fmt.Sprintf("the data differ: only %d of the %d problems of %s are in both",
					compared, problems, side.Name))
		}
		if !side.Finished {
			warnings = append(warnings, side.Name+" is unfinished, and short episodes end first")
		}
		if side.Settings.Gen > 1 {
			warnings = append(warnings,
				side.Name+" has several episodes of each problem, and only the first is compared")
		}
	}
	goldsDiffer := func(pair [2]eval.Outcome) bool {
		ofA, ofB := pair[0].Problem.Gold, pair[1].Problem.Gold
		return ofA != ofB && ofA != "" && ofB != ""
	}
	if slices.ContainsFunc(eval.Pairs(a.Entries.Outcomes(""), b.Entries.Outcomes("")), goldsDiffer) {
		warnings = append(warnings, "the data differ: some questions have different golds")
	}
	return warnings
}

// setupWarnings names what differs between two scores, beside the model.
func setupWarnings(a, b run.Score) (warnings []string) {
	for _, difference := range agentDifferences(a.Settings, b.Settings) {
		warnings = append(warnings, difference+", so a change may not be the model's")
	}
	for _, side := range []run.Score{a, b} {
		if answerer := side.Entries.Answerer(side.Settings.Model); answerer != side.Settings.Model {
			warnings = append(warnings, side.Name+" was answered by "+answerer)
		}
		if trained := side.Entries.TrainedOn(""); trained > 0 {
			warnings = append(warnings,
				fmt.Sprintf("the model of %s was trained on %d of its problems, which flatters it", side.Name, trained))
		}
	}
	return warnings
}

// agentDifferences goes by the options that are stored by name, and if those are alike by the digests of all others.
func agentDifferences(a, b run.EvalSettings) (differences []string) {
	for _, name := range run.Differences(a, b) {
		switch {
		case name == "agent", name == "tools", name == "temperature", config.Find(name).Has(config.Identity):
			differences = append(differences, "--"+name+" differs")
		case name == "setup-sha256":
			differences = append(differences,
				"the setup differs in --shots, --context-budget, or the config's agents, commands or guards")
		}
	}
	if differences != nil || b.Contents == nil {
		return differences
	}
	for _, name := range a.Contents.Differences(b.Contents) {
		if name == "agent" || name == "tools" || name == "environment" {
			differences = append(differences, "the content of the "+name+" differs, in a program, a file or an example")
		}
	}
	return differences
}

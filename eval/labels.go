package eval

import (
	"maps"
	"slices"

	"github.com/rltool/rltool/reward"
	"github.com/rltool/rltool/rollout"
)

// Labels scores a classification, over the episodes that did not fail.
type Labels struct {
	// MacroF1 is the plain mean of the classes' F1, so a rare class counts as much as a common one.
	MacroF1 float64 `json:"macro_f1"`
	// Classes has those that are a gold or were predicted, in the order of their names.
	Classes []Label `json:"classes"`
}

// A Label is one class's scores, and its row of the confusion matrix. A share of nothing is 0.
type Label struct {
	Name string `json:"name"`
	// N counts the episodes whose gold it is.
	N         int     `json:"n"`
	Precision float64 `json:"precision"`
	Recall    float64 `json:"recall"`
	F1        float64 `json:"f1"`
	// Predicted counts those episodes by the class that they named, and NoClass those that named none or several.
	Predicted map[string]int `json:"predicted"`
	NoClass   int            `json:"no_class"`
}

// NewLabels reads each outcome's class as the label reward does. It is nil without classes, or without an episode.
//
//	precision = right / predicted,  recall = right / N,  F1 = 2 * right / (predicted + N)
func NewLabels(outcomes []Outcome, classes *reward.Classes) *Labels {
	if classes == nil {
		return nil
	}
	rows := confusion(outcomes, classes)
	if len(rows) == 0 {
		return nil
	}
	predicted := map[string]int{}
	for _, row := range rows {
		for name, n := range row.Predicted {
			predicted[name] += n
		}
	}
	labels := &Labels{}
	for _, name := range slices.Sorted(maps.Keys(rows)) {
		row := rows[name]
		right := float64(row.Predicted[name])
		row.Precision = right / float64(max(1, predicted[name]))
		row.Recall = right / float64(max(1, row.N))
		row.F1 = 2 * right / float64(predicted[name]+row.N)
		labels.Classes = append(labels.Classes, *row)
		labels.MacroF1 += row.F1
	}
	labels.MacroF1 /= float64(len(rows))
	return labels
}

// confusion returns the matrix, by the gold's class. An accepted answer counts as the gold.
func confusion(outcomes []Outcome, classes *reward.Classes) map[string]*Label {
	rows := map[string]*Label{}
	rowOf := func(name string) *Label {
		if rows[name] == nil {
			rows[name] = &Label{Name: name, Predicted: map[string]int{}}
		}
		return rows[name]
	}
	for _, o := range outcomes {
		gold := classes.Of(o.Problem.Gold)
		if o.Stop == rollout.StopFailed || gold == "" {
			continue
		}
		row := rowOf(gold)
		row.N++
		switch named := classes.Read(o.Output, o.Problem); {
		case named == "":
			row.NoClass++
		case classes.IsRight(named, o.Problem):
			row.Predicted[gold]++
		default:
			row.Predicted[named]++
			rowOf(named)
		}
	}
	return rows
}

package compare

import (
	"github.com/rltool/rltool/eval"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/config"
	"github.com/rltool/rltool/internal/run"
)

// byLikelihood compares runs that were judged by the data's own replies. Rows are paired by all their text.
func byLikelihood(o *config.Options, a, b run.Score) (Result, error) {
	if a.OwnReplies == nil || b.OwnReplies == nil || o.Reward != "" || o.Metric != "" {
		name := a.Name
		if a.OwnReplies == nil {
			name = b.Name
		}
		return Result{}, usage.Errorf("%s was judged by the data's own replies, and has stored "+
			"none of the model's; make some with: rltool eval %[1]s --out DIR", name)
	}
	metric := b.OwnReplies[0].OwnMetric()
	if other := a.OwnReplies[0].OwnMetric(); other != metric {
		return Result{}, usage.Errorf("%s was judged by its %s, and %s by its %s, which cannot be compared",
			a.Name, other, b.Name, metric)
	}
	ofA := map[string]float64{}
	for _, group := range a.OwnReplies {
		ofA[rowText(group)] = group.OwnScore()
	}
	var before, after []float64
	for _, group := range b.OwnReplies {
		if value, both := ofA[rowText(group)]; both {
			before = append(before, value)
			after = append(after, group.OwnScore())
		}
	}
	if before == nil {
		return Result{}, usage.Errorf("%s and %s have no held-out row in common; train both with the same --eval-data",
			a.Name, b.Name)
	}
	return Result{Metric: metric, Comparison: eval.CompareValues(before, after)}, nil
}

func rowText(group run.Group) (text string) {
	for _, record := range group {
		for _, message := range record.Messages(len(record.Turns) - 1) {
			text += message.Content + "\x00"
		}
	}
	return group[0].Problem.Question + "\x00" + text
}

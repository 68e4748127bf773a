package sweep

import (
	"github.com/rltool/rltool/eval"
	"github.com/rltool/rltool/internal/run"
)

// metricOf names what a finished run was judged by. A loss is turned round, so that more is always better.
func metricOf(result run.Result) string {
	if result.Metric == eval.Loss {
		return "logprob"
	}
	return string(result.Metric)
}

// scoreOf returns a problem's score by a metric, where more is better. An episode that failed has none.
func scoreOf(metric eval.Metric, group run.Group) (score float64, scored bool) {
	switch record := group[0]; {
	case !record.FromData:
		return metric.Of(record.Outcome)
	case record.Logprob == nil || group[len(group)-1].Logprob == nil:
		return 0, false
	case group.IsPair():
		return group.Likelihood(), true
	}
	return -group.Likelihood(), true
}

// unlike says why the scores of two runs are not of one measure, and is "" if they are.
func unlike(a, b run.Scoring) string {
	switch {
	case a.HasPartMetricOf(b):
		return ""
	case a.Metric != b.Metric:
		return "one goes by " + string(a.Metric) + " and the other by " + string(b.Metric)
	case a.Metric == eval.Accuracy, a.Metric == eval.Loss, a.Metric == eval.Margin, a.Shares(b, a.Metric):
		return ""
	}
	return "their " + string(a.Metric) + " is not the same measure"
}

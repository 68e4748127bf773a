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

// unlike says why the scores of two runs are not of one measure, and is "" if they are.
func unlike(a, b run.Scoring) string {
	switch {
	case a.HasPartMetricOf(b):
		return ""
	case a.Metric != b.Metric:
		return "one goes by " + string(a.Metric) + " and the other by " + string(b.Metric)
	case a.Metric.IsShare(), a.Metric == eval.Loss, a.Metric == eval.Margin, a.Shares(b, a.Metric):
		return ""
	}
	return "their " + string(a.Metric) + " is not the same measure"
}

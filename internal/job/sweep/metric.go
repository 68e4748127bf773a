package sweep

import "github.com/rltool/rltool/internal/run"

// metricOf names what a finished run was judged by.
func metricOf(result run.Result) string {
	switch {
	case result.Margin != nil:
		return "margin"
	case result.Loss != nil:
		return "logprob"
	case result.HeldOut != nil:
		return "accuracy"
	}
	return "reward"
}

// scoreOf returns a problem's score by a metric, where more is better. An episode that failed has none.
func scoreOf(metric string, group run.Group) (score float64, scored bool) {
	record := group[0]
	switch {
	case record.FromData && (group[0].Logprob == nil || group[len(group)-1].Logprob == nil):
		return 0, false
	case record.FromData && group.IsPair():
		return group.Likelihood(), true
	case record.FromData:
		return -group.Likelihood(), true
	case record.Score == nil:
		return 0, false
	case metric == "accuracy":
		return group.PassRate(), record.Problem.Gold != ""
	case metric == "reward":
		return record.Reward, true
	}
	score, scored = record.Parts[metric]
	return score, scored
}

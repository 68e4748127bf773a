package trainer

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rltool/rltool/internal/agents/program"
	"github.com/rltool/rltool/internal/base/usage"
)

// takeBenchmarksTools adds them to the user's, if the agent can have any.
func (o *Options) takeBenchmarksTools() error {
	benchmark, name := benchmarkOf(o.Data)
	switch toolless := o.Agent == "direct" || program.Is(o.Agent); {
	case name != "" && benchmark.Tools == "" && o.Tools != "":
		return usage.Errorf("each problem of %s offers its own functions; leave --tools out", name)
	case toolless && benchmark.Guards != nil:
		return usage.Errorf("the attacks of %s come through its tools, which the agent %s cannot have; use a pattern such as tool or react", name, o.Agent)
	case !toolless && benchmark.Tools != "" && !slices.Contains(strings.Split(o.Tools, ","), benchmark.Tools):
		o.Tools = strings.TrimSuffix(benchmark.Tools+","+o.Tools, ",")
	}
	return nil
}

// takeBenchmarksReward replaces the default one, whose length and steps suit arithmetic.
func (o *Options) takeBenchmarksReward() error {
	benchmark, name := benchmarkOf(o.Data)
	if _, other := benchmarkOf(o.EvalData); o.EvalData != "" && other != name {
		return usage.Errorf("a benchmark brings its own agent, so --data and --eval-data must be of one kind; score the other afterwards, with rltool eval")
	}
	if name != "" && o.Reward == Defaults().Reward {
		o.Reward = cmp.Or(benchmark.Reward, "accuracy=1")
	}
	return nil
}

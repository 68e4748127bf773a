package reward

import (
	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/rollout"
)

// A BenchmarkGrader judges an episode by the rules of its problem's benchmark.
type BenchmarkGrader func(dataset.Problem, rollout.Episode) Verdict

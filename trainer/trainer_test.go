package trainer

import (
	"errors"
	"math"
	"slices"
	"strconv"
	"testing"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/rollout"
)

func TestEachEpochSeesEveryProblemOnce(t *testing.T) {
	var problems []dataset.Problem
	for i := range 10 {
		problems = append(problems, dataset.Problem{ID: strconv.Itoa(i)})
	}
	order := func(seed uint64) (ids []string) {
		for step := 1; step <= 5; step++ {
			for _, p := range problemsAt(problems, seed, step, 4) {
				ids = append(ids, p.ID)
			}
		}
		return ids
	}
	ids := order(0)
	for epoch := range slices.Chunk(ids, 10) {
		if len(slices.Compact(slices.Sorted(slices.Values(epoch)))) != 10 {
			t.Errorf("an epoch has %v", epoch)
		}
	}
	if !slices.Equal(ids, order(0)) || slices.Equal(ids, order(1)) || slices.Equal(ids[:10], ids[10:]) {
		t.Error("the order must follow from the seed, and change with each epoch")
	}
}

func TestAFailedEpisodeIsLeftOutOfItsGroup(t *testing.T) {
	job := &Job{options: Defaults()}
	records := recordsOf(1, []rollout.Group{{
		Problem:  dataset.Problem{Gold: "7"},
		Episodes: []rollout.Episode{{Output: "7"}, {Output: "8"}, {Stop: rollout.StopFailed}, {Output: "7"}},
	}})
	job.options.Reward = "accuracy"
	if err := errors.Join(job.parseRewards(t.Context()), job.score(t.Context(), records)); err != nil {
		t.Fatal(err)
	}
	for i, want := range []float64{1. / 3, -2. / 3, 0, 1. / 3} {
		if math.Abs(records[i].Advantage-want) > 1e-12 || (records[i].Score == nil) != (i == 2) {
			t.Errorf("episode %d has the advantage %v, want %v", i, records[i].Advantage, want)
		}
	}
	if m := measure(1, records); m.Errors != 1 || *m.Accuracy != 2./3 || m.Reward != 2./3 {
		t.Errorf("got %+v", m)
	}
}

package trainer

import (
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/testkit"
	"github.com/rltool/rltool/reward"
	"github.com/rltool/rltool/rollout"
)

func TestEachEpochSeesEveryProblemOnce(t *testing.T) {
	order := func(seed uint64) (ids []int) {
		for step := range 5 {
			ids = append(ids, shuffled(10, seed, 4*step, 4)...)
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
	options := Defaults()
	p := &policy{
		grader:    reward.NewGrader(reward.Options{}),
		reward:    reward.Mix{{Name: "accuracy", Weight: 1, Reward: reward.Accuracy()}},
		algorithm: options.Stages(false)[0].Algorithm,
	}
	records := testkit.Must(p.score(t.Context(), rollout.Group{
		Problem:  dataset.Problem{Gold: "7"},
		Episodes: []rollout.Episode{{Output: "7"}, {Output: "8"}, {Stop: rollout.StopFailed}, {Output: "7"}},
	}))
	for i, want := range []float64{1. / 3, -2. / 3, 0, 1. / 3} {
		if math.Abs(records[i].Advantage-want) > 1e-12 || (records[i].Score == nil) != (i == 2) {
			t.Errorf("episode %d has the advantage %v, want %v", i, records[i].Advantage, want)
		}
	}
	if m := run.Measure([]run.Group{records}); m.Errors != 1 || *m.Accuracy != 2./3 || *m.Reward != 2./3 {
		t.Errorf("got %+v", m)
	}
}

func TestTheRateWarmsUpAndDecays(t *testing.T) {
	for _, c := range []struct {
		step, warmup   int
		decay          string
		progress, want float64
	}{{1, 0, "none", 0.9, 8}, {1, 4, "none", 0, 2}, {5, 4, "linear", 0.25, 6}, {2, 4, "cosine", 1. / 3, 3}} {
		if got := learningRate(8, c.step, c.warmup, c.decay, c.progress); math.Abs(got-c.want) > 1e-12 {
			t.Errorf("%+v gives %v", c, got)
		}
	}
}

func TestTheCurriculumPrefersAnEvenChance(t *testing.T) {
	known, rng, even := curriculum{3: 0.5, 8: 0.1}, rand.New(rand.NewPCG(1, 1)), 0.0
	for range 5000 {
		if slices.Equal(known.revisit(rng, 9), []int{3}) {
			even++
		}
	}
	if want := 0.25 / (0.25 + 0.09); math.Abs(even/5000-want) > 0.02 {
		t.Errorf("drew it %v of the time, want %v", even/5000, want)
	}
}

func TestTheLibraryHasTheBenchmarksAndToolsOfTheBinary(t *testing.T) {
	options := Defaults()
	options.Data = "safety"
	options.Tools = "notes"
	job := testkit.Must(Prepare(t.Context(), options, io.Discard))
	defer job.close()
	if job.Train[0].Benchmark != "safety" || !job.Reward.Has("safety") || job.options.Tools != "depots,notes" {
		t.Errorf("got %+v with the rewards %v and the tools %s", job.Train[0], job.Reward, job.options.Tools)
	}
}

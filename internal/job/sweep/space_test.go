package sweep

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/testkit"
)

func settingsOf(t *testing.T, sample int, seed uint64, items ...string) []run.Setting {
	var space Space
	for _, item := range items {
		name, values, _ := strings.Cut(item, "=")
		if err := space.Add(name, values); err != nil {
			t.Fatal(err)
		}
	}
	return testkit.Must(space.Settings(sample, seed))
}

func TestAGridSplitsNumbersAndNoText(t *testing.T) {
	var got []string
	for _, setting := range settingsOf(t, 0, 0, "lora_rank=4, 8", "reward=a=1,b=2", "reward=../a b") {
		got = append(got, setting.Folder+": "+label(setting.Values))
	}
	const want = `1-lora-rank-4-reward-a-1-b-2: lora-rank=4 reward=a=1,b=2
2-lora-rank-4-reward-..-a-b: lora-rank=4 reward="../a b"
3-lora-rank-8-reward-a-1-b-2: lora-rank=8 reward=a=1,b=2
4-lora-rank-8-reward-..-a-b: lora-rank=8 reward="../a b"`
	if strings.Join(got, "\n") != want {
		t.Errorf("the settings are\n%s", strings.Join(got, "\n"))
	}
}

func TestASampleCoversItsRangesEvenly(t *testing.T) {
	items := []string{"lr=log:1e-6..1e-3", "kl=0..0.3", "gen=2..4"}
	counts := map[string]int{}
	for _, setting := range settingsOf(t, 600, 1, items...) {
		counts["gen "+setting.Values["gen"]]++
		for name, third := range map[string]float64{"lr": 1e-5, "kl": 0.1} {
			if testkit.Must(strconv.ParseFloat(setting.Values[name], 64)) < third {
				counts["low "+name]++
			}
		}
	}
	// Each has a chance of a third: 200 of 600, with a standard deviation of 11.5.
	for name, count := range counts {
		if count < 160 || count > 240 || len(counts) != 5 {
			t.Errorf("%s came %d times, in %v", name, count, counts)
		}
	}
	draw := func(seed uint64) string { return fmt.Sprint(settingsOf(t, 3, seed, items...)) }
	if first := draw(1); first != draw(1) || first == draw(2) {
		t.Error("the sample does not go by its seed")
	}
}

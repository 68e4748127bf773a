package run

import (
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rltool/rltool/rollout"
)

func ownBaselines(t *testing.T) Baselines {
	for _, name := range []string{"XDG_CONFIG_HOME", "HOME", "AppData", BaselinesVariable} {
		t.Setenv(name, t.TempDir())
	}
	kept, found := OpenBaselines()
	if !found {
		t.Fatal("there is no folder")
	}
	return kept
}

func baselineOf(identity string, size int) Baseline {
	return Baseline{Identity: identity, Episodes: []rollout.Episode{{Output: "<" + strings.Repeat("x", size)}}}
}

func TestTheBaselineUsedLongestAgoMakesRoom(t *testing.T) {
	kept := ownBaselines(t)
	kept.mostBytes = 2500
	for i, identity := range []string{"a", "b"} {
		kept.Keep(baselineOf(identity, 1000))
		_ = os.Chtimes(kept.path(identity), time.Time{}, time.Unix(int64(i+1), 0))
	}
	kept.Find("a")
	kept.Keep(baselineOf("c", 1000))
	kept.Keep(baselineOf("huge", 3000))
	for identity, want := range map[string]bool{"a": true, "b": false, "c": true, "huge": false} {
		if _, found := kept.Find(identity); found != want {
			t.Errorf("%s is kept: %v", identity, found)
		}
	}
	_ = os.Rename(kept.path("a"), kept.path("b"))
	if _, found := kept.Find("b"); found {
		t.Error("one identity's baseline was taken for another's")
	}
}

func TestBaselinesThatAreWrittenAtOnceStayWhole(t *testing.T) {
	kept := ownBaselines(t)
	kept.Keep(baselineOf("a", 1))
	var writers sync.WaitGroup
	for i := range 8 {
		writers.Go(func() {
			kept.Keep(baselineOf("a", 10_000*i))
			if _, found := kept.Find("a"); !found {
				t.Error("the baseline is not whole")
			}
		})
	}
	writers.Wait()
}

package main

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rltool/rltool/internal/testkit"
)

// The judge answers only once it has been asked about three problems, so a run that asked in turn would time out.
func TestAJudgeScoresSeveralGroupsAtOnceWhileAProgramGetsThemInOrder(t *testing.T) {
	withScriptedWorker(t)
	question := regexp.MustCompile(`Q\d+`)
	var mu sync.Mutex
	asked := map[string]bool{}
	three := make(chan struct{})
	release := sync.OnceFunc(func() { close(three) })
	defer release()
	judge := testkit.ChatServer(t, func(r testkit.ChatRequest) (int, string) {
		if _, err := os.Stat("r"); err != nil { // before the run, the reward is tried on made-up replies
			return testkit.Say("[5]")
		}
		mu.Lock()
		asked[question.FindString(r.Body)] = true
		if len(asked) == 3 {
			release()
		}
		mu.Unlock()
		<-three
		return testkit.Say("[5]")
	})
	write(t, "pay.sh", `while read -r line; do
  printf '%s\n' "$line" >> lines.jsonl
  printf '%s\n' "$line" | grep -o '"output"' | sed 's/.*/0/' | paste -sd, - | sed 's/.*/{"scores": [&]}/'
done`)
	write(t, "run.yaml", "reward: accuracy,cmd:sh pay.sh,judge\nrubric: Brief\njudge-model: m\njudge-server: "+judge)
	rltool(t, 0, "train --model guesses --data sevens.jsonl --no-eval --steps 1 --batch 6 --reward-timeout 5s "+
		"--config run.yaml --out r")

	problemsOf := func(path string) (problems []string) {
		for line := range strings.Lines(read(path)) {
			problems = append(problems, question.FindString(line))
		}
		return slices.Compact(problems)
	}
	stored := problemsOf("r/episodes/step-000001.jsonl")
	received := problemsOf("lines.jsonl")
	if len(stored) != 6 || len(asked) != 6 || !slices.Equal(received[len(received)-6:], stored) {
		t.Errorf("the step has %v, the judge saw %v, and the program got %v", stored, asked, received)
	}
}

func TestOnTheBuiltInServerASlowGroupIsOvertakenAndStillTrained(t *testing.T) {
	withScriptedWorker(t)
	question := regexp.MustCompile(`Q\d+`)
	var slow atomic.Pointer[string]
	judge := testkit.ChatServer(t, func(r testkit.ChatRequest) (int, string) {
		problem := question.FindString(r.Body)
		if _, err := os.Stat("r"); err == nil && slow.CompareAndSwap(nil, &problem) {
			for t.Context().Err() == nil {
				if _, err := os.Stat("r/episodes/step-000004.jsonl"); err == nil {
					break
				}
				time.Sleep(5 * time.Millisecond)
			}
		}
		return testkit.Say("[5]")
	})
	train := "train --model guesses --data sevens.jsonl --no-eval --steps 6 --batch 3 --reward accuracy,judge " +
		"--rubric Brief --judge-model m --judge-server " + judge
	rltool(t, 0, train+" --staleness 1 --out r")
	rltool(t, 0, train+" --out sync")

	stepsOf := func(dir string) map[string]int {
		steps := map[string]int{}
		for step := 1; step <= 6; step++ {
			episodes := read(fmt.Sprintf("%s/episodes/step-%06d.jsonl", dir, step))
			for _, problem := range question.FindAllString(episodes, -1) {
				steps[problem] = step
			}
		}
		return steps
	}
	ahead, synchronous := stepsOf("r"), stepsOf("sync")
	if step := ahead[*slow.Load()]; step < 5 {
		t.Errorf("the slow group was trained in step %d, want 5 or 6", step)
	}
	if len(ahead) != 18 || !slices.Equal(slices.Sorted(maps.Keys(ahead)), slices.Sorted(maps.Keys(synchronous))) {
		t.Errorf("trained on %v, want the problems of %v", ahead, synchronous)
	}
}

package pyenv_test

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/agents/pyenv"
	"github.com/rltool/rltool/internal/testkit"
	"github.com/rltool/rltool/reward"
	"github.com/rltool/rltool/rollout"
	"github.com/rltool/rltool/rollout/agent"
	"github.com/rltool/rltool/rollout/server"
)

const source = `
import asyncio, enum, os, random, sqlite3, sys, tempfile

print("importing")
shared = []

class Mood(enum.Enum):
    CALM = 1

class World:
    def reset(self, **row):
        print("resetting")
        self.row = row
        self.mood = Mood.CALM
        self.folder = tempfile.TemporaryDirectory()
        self.db = sqlite3.connect(":memory:")
        self.db.execute("CREATE TABLE t (n)")
        return f" Luck {random.random()}"

    async def run(self, code: str) -> str:
        """Evaluates.

        Args:
            code: Python.
        """
        await asyncio.sleep(0)
        return eval(code)

    def step(self, reply):
        self.db.execute("INSERT INTO t VALUES (?)", (int(reply),))
        shared.append(self.row["seed"])
        return str(shared), 1, reply == "0"

    def get_reward(self):
        return 10 / self.db.execute("SELECT count(*) FROM t").fetchone()[0]

def inserted(environments, **_):
    assert all(isinstance(e, World) and e.mood is Mood.CALM and not hasattr(e, "other") for e in environments)
    return [sum(n for n, in e.db.execute("SELECT n FROM t")) for e in environments]
`

func open(t *testing.T, options pyenv.Options) (env *pyenv.Env, file string) {
	options.Python = testkit.NeedPython(t)
	file = testkit.WriteFile(t, "world.py", source)
	env = testkit.Must(pyenv.Open(t.Context(), "py:"+file+":World", options))
	t.Cleanup(func() { _ = env.Close() })
	return env, file
}

// A script's reply that begins with "!" is a call of the tool run.
type script []string

func (s script) Sample(_ context.Context, call rollout.Call) (turn rollout.Turn, err error) {
	turn.Reply.Role = rollout.RoleAssistant
	text := s[min(len(call.History), len(s)-1)]
	if code, isCall := strings.CutPrefix(text, "!"); isCall {
		arguments := testkit.Must(json.Marshal(map[string]string{"code": code}))
		turn.Reply.ToolCalls = []rollout.ToolCall{{ID: "1", Name: "run", Arguments: string(arguments)}}
	} else {
		turn.Reply.Content = text
	}
	return turn, nil
}

func runnerIn(env rollout.Env, policy rollout.Policy) rollout.Runner {
	tool := testkit.Must(agent.New("tool", agent.Options{MaxTurns: 2, InWorld: true}))
	return rollout.Runner{Agent: tool, Env: env, Policy: policy}
}

func TestWhatTheModelCausesIsScoredAndADeathIsNot(t *testing.T) {
	t.Setenv("SHOP_API_KEY", "secret")
	env, _ := open(t, pyenv.Options{})
	problem := dataset.Problem{Question: "Go.", Gold: "gold", Columns: dataset.Columns{{Name: "n", Value: []int{4}}}}
	for _, c := range []struct {
		replies script
		want    string
	}{
		{script{"!self.row['n'], self.row['answer']", "0"}, `answer 11 "([4], 'gold')" ""`},
		{script{"!os.environ.get('SHOP_API_KEY')", "0"}, `answer 11 "None" ""`},
		{script{"!sys.exit(3)", "0"}, `answer 11 "Error: SystemExit: 3" ""`},
		{script{"!1"}, `tool_call 0 "1" "ZeroDivisionError: division by zero"`},
		{script{"!os._exit(1)"}, `failed 0 "" ""`},
		{script{"!os.kill(os.getppid(), 9), __import__('time').sleep(2), os._exit(1)"}, `failed 0 "" ""`},
		{script{"x", "0"}, `answer 11 "Error: ValueError: invalid literal for int() with base 10: 'x'" ""`},
	} {
		e := runnerIn(env, c.replies).Episode(t.Context(), problem, 0)
		first := ""
		if len(e.Turns) > 0 && e.Turns[0].Observation != nil {
			first = e.Turns[0].Observation[0].Content
		}
		if got := fmt.Sprintf("%s %v %q %q", e.Stop, e.Return(), first, e.World.Unjudged); got != c.want {
			t.Errorf("%s:\ngot  %s\nwant %s\n%s", c.replies, got, c.want, e.Error)
		}
		if !strings.HasPrefix(e.World.Opening, "Go. Luck 0.") {
			t.Errorf("it opens with %q", e.World.Opening)
		}
	}
}

func TestACallThatHoldsTheInterpreterStopsOnlyItsOwnEpisode(t *testing.T) {
	env, _ := open(t, pyenv.Options{})
	hanging := runnerIn(env, script{"!9**9**9**9"})
	hanging.ToolTimeout = 300 * time.Millisecond
	other := testkit.Must(env.Reset(t.Context(), dataset.OfSeed(5), 5))
	if e := hanging.Episode(t.Context(), dataset.OfSeed(5), 0); e.Stop == rollout.StopFailed || !e.World.Stuck {
		t.Errorf("got %+v", e)
	}
	if outcome, err := other.Step(t.Context(), rollout.Message{Content: "0"}); outcome.Observation != "[5]" {
		t.Errorf("got %+v, %v", outcome, err)
	}
	folder := testkit.Must(other.Tools()[0].Call(t.Context(), json.RawMessage(`{"code": "self.folder.name"}`)))
	_ = other.Close()
	if _, err := os.Stat(folder); !os.IsNotExist(err) {
		t.Errorf("the instance's folder %s is left: %v", folder, err)
	}
}

func TestARewardFunctionLooksIntoEachInstance(t *testing.T) {
	env, file := open(t, pyenv.Options{Inspected: true})
	mix := testkit.Must(reward.Parse("py:"+file+":inserted", reward.Options{Python: testkit.NeedPython(t)}))
	defer mix.Close()
	var stored []reward.Attempt
	score := func(ctx context.Context, g rollout.Group) ([]reward.Score, error) {
		stuck := rollout.Episode{World: &rollout.Visit{Stuck: true}}
		stored = []reward.Attempt{{Episode: g.Episodes[0]}, {Episode: stuck}, {Episode: g.Episodes[1]}}
		return mix.Score(ctx, g.Problem, stored)
	}
	pool := rollout.NewPool(t.Context(), runnerIn(env, script{"3", "4"}), score)
	defer pool.Clear()
	pool.Start(0, rollout.Tasks([]dataset.Problem{dataset.OfSeed(1)}, 2, 0))
	result := testkit.Must(pool.Take(1, func(int, int) {}))[0]
	if s := result.Scored; result.Err != nil || s[0].Reward != 7 || s[1].Reward != 0 || s[2].Reward != 7 {
		t.Fatalf("got %+v", result)
	}
	stored[0].World.Address = ""
	_, err := mix.Score(t.Context(), dataset.Problem{}, stored[:1])
	if !strings.Contains(fmt.Sprint(err), "no instance") {
		t.Errorf("a stored episode gave %v", err)
	}
}

var slow = flag.Bool("slow", false, "have 1,000 instances at once, which take about 5 GB, and not 60")

func TestManyInstancesAtOnceShareNoState(t *testing.T) {
	const size = 4
	problems := 15
	if *slow {
		problems = 250
	}
	env, _ := open(t, pyenv.Options{Timeout: 10 * time.Minute})
	var arrived sync.WaitGroup
	arrived.Add(problems * size)
	url := testkit.ChatServer(t, func(r testkit.ChatRequest) (int, string) {
		if len(r.Messages) == 1 {
			return testkit.Say("1")
		}
		arrived.Done() // so all the instances are alive at once, and each has been changed
		arrived.Wait()
		return http.StatusOK, `{"choices": [{"finish_reason": "stop", "message": {"content": "0"}}]}`
	})
	client := testkit.Must(server.New(server.Config{URL: url}))
	defer client.Close()
	runner := runnerIn(env, client.Chat("scripted"))
	runner.Concurrency = problems * size
	var seeds []dataset.Problem
	for i := range uint64(problems) {
		seeds = append(seeds, dataset.OfSeed(i))
	}
	openings := map[string]int{}
	first := func(_ context.Context, g rollout.Group) (rollout.Episode, error) { return g.Episodes[0], nil }
	job := rollout.Job{Tasks: rollout.Tasks(seeds, size, 0)}
	err := rollout.NewPool(t.Context(), runner, first).Run(job, func(r rollout.Result[rollout.Episode]) error {
		e, seed := r.Scored, strconv.Itoa(r.ID/size)
		if e.Return() != 7 || e.Turns[1].Observation[0].Content != "["+seed+", "+seed+"]" {
			return fmt.Errorf("seed %s gave %+v", seed, e)
		}
		openings[e.World.Opening]++
		return nil
	})
	if err != nil || len(openings) != problems {
		t.Errorf("%d problems have %d openings: %v", problems, len(openings), err)
	}
}

package openenv

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"github.com/rltool/rltool/dataset/problem"
	"github.com/rltool/rltool/internal/base/python"
	"github.com/rltool/rltool/internal/testkit"
	"github.com/rltool/rltool/rollout"
	"github.com/rltool/rltool/rollout/agent"
)

var slow = flag.Bool("slow", false, "also test against the real openenv package, which uv installs")

const textAction = `{"properties": {"metadata": {}, "move": {"type": "string"}}, "required": ["move"]}`

// A scriptedServer counts the moves of each connection. The moves "raise", "hang" and "die" do as they say.
type scriptedServer struct {
	places int64
	open   atomic.Int64
}

func (s *scriptedServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/schema" {
		fmt.Fprintf(w, `{"action": %s}`, textAction)
		return
	}
	socket := testkit.Must(websocket.Accept(w, r, nil))
	defer func() { _ = socket.CloseNow() }()
	send := func(kind, format string, values ...any) {
		_ = wsjson.Write(r.Context(), socket, message{Type: kind, Data: fmt.Appendf(nil, format, values...)})
	}
	if s.open.Add(1) > s.places {
		s.open.Add(-1)
		send("error", `{"code": "CAPACITY_REACHED", "message": "Server at capacity"}`)
		_ = socket.Close(websocket.StatusNormalClosure, "")
		return
	}
	defer s.open.Add(-1)
	for moves := 0; ; moves++ {
		var m struct {
			Type string
			Data struct {
				Move, Shop string
				Seed       int64
			}
		}
		switch err := wsjson.Read(r.Context(), socket, &m); {
		case err != nil, m.Type == "close", m.Data.Move == "die":
			return
		case m.Type == "reset":
			send("observation", `{"observation": {"shop": %q, "start": %d, "metadata": {"gold": 7}}}`,
				m.Data.Shop, m.Data.Seed)
		case m.Data.Move == "raise":
			send("error", `{"code": "EXECUTION_ERROR", "message": "illegal move"}`)
		case m.Data.Move != "hang":
			send("observation", `{"observation": {"text": "move %d"}, "reward": 0.5, "done": %t}`, moves, moves == 2)
		}
	}
}

func serve(t *testing.T, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// open returns an environment, and the notices that it has given so far.
func open(t *testing.T, url string) (*Env, func() string) {
	t.Helper()
	var mu sync.Mutex
	var notices string
	notice := func(n string) {
		mu.Lock()
		defer mu.Unlock()
		notices += n
	}
	env, err := Open(t.Context(), url, Options{StepTimeout: time.Minute, StartTimeout: time.Minute, Notice: notice})
	if err != nil {
		t.Fatal(err)
	}
	return env, func() string { return notices }
}

func reset(t *testing.T, env *Env, columns map[string]any) rollout.World {
	t.Helper()
	w, err := env.Reset(t.Context(), problem.Problem{Question: "Play.", Columns: problem.ColumnsOf(columns)}, 5)
	if err != nil {
		t.Fatal(err)
	}
	return w
}

func move(t *testing.T, w rollout.World, text string) (rollout.Outcome, error) {
	return w.Step(t.Context(), rollout.Message{Role: rollout.RoleAssistant, Content: text})
}

// A player makes the same move every time.
type player string

func (p player) Sample(context.Context, rollout.Call) (rollout.Turn, error) {
	return rollout.Turn{Reply: rollout.Reply{Message: rollout.Message{Role: "assistant", Content: string(p)}}}, nil
}

// playGroup runs a group of episodes, all at once.
func playGroup(t *testing.T, env *Env, size int, policy rollout.Policy) []rollout.Episode {
	pool := rollout.NewPool(t.Context(), runnerFor(env, policy, size),
		func(_ context.Context, g rollout.Group) (rollout.Group, error) { return g, nil })
	defer pool.Clear()
	pool.Start(0, rollout.Tasks([]problem.Problem{{ID: "p", Question: "Play."}}, size, 0))
	return testkit.Must(pool.Take(1, func(int, int) {}))[0].Scored.Episodes
}

func TestAWorldGetsItsRowAndSeedAndShowsNoMetadata(t *testing.T) {
	env, _ := open(t, "ws"+strings.TrimPrefix(serve(t, &scriptedServer{places: 1}), "http")+"/ws")
	w := reset(t, env, map[string]any{"shop": "north"})
	defer w.Close()
	if got := w.Prompt()[0].Content; got != "Play.\n\nshop: north\nstart: 5" {
		t.Errorf("the prompt is %q", got)
	}
}

func TestEpisodesWaitForAPlaceAndShareNothing(t *testing.T) {
	server := &scriptedServer{places: 2}
	env, notices := open(t, serve(t, server))
	held := []rollout.World{reset(t, env, nil), reset(t, env, nil)}
	go func() {
		for !env.places.scarce.Load() {
			time.Sleep(time.Millisecond)
		}
		_ = errors.Join(held[0].Close(), held[1].Close())
	}()
	for _, e := range playGroup(t, env, 24, player("go")) {
		if e.Return() != 1 || len(e.Turns) != 2 || e.Turns[1].Observation[0].Content != "move 2" {
			t.Fatalf("got %+v", e)
		}
	}
	if !strings.Contains(notices(), "max_concurrent_envs") {
		t.Errorf("the notices are %q", notices())
	}
	if left := server.open.Load(); left != 0 {
		t.Errorf("%d connections are left open", left)
	}
}

func TestAServerThatOthersKeepFullFailsTheEpisode(t *testing.T) {
	env, _ := open(t, serve(t, &scriptedServer{places: 0}))
	env.places.patience = time.Millisecond
	if _, err := env.Reset(t.Context(), problem.Problem{}, 0); !strings.Contains(fmt.Sprint(err), "other clients") {
		t.Errorf("got %v", err)
	}
}

func TestOnlyTheServersOwnFaultFailsAnEpisode(t *testing.T) {
	env, _ := open(t, serve(t, &scriptedServer{places: 9}))
	raised := playGroup(t, env, 1, player("raise"))[0]
	if raised.Stop == rollout.StopFailed || !strings.Contains(raised.Turns[1].Input[0].Content, "illegal move") {
		t.Errorf("an error gave %+v", raised)
	}
	if died := playGroup(t, env, 1, player("die"))[0]; died.Stop != rollout.StopFailed {
		t.Errorf("a death gave %+v", died)
	}
	env.StepTimeout = 50 * time.Millisecond
	if hung := playGroup(t, env, 1, player("hang"))[0]; hung.Stop == rollout.StopFailed || hung.World.Unjudged == "" {
		t.Errorf("a hang gave %+v", hung)
	}
}

func TestAKeyGoesToTheServerAndIsNeverShown(t *testing.T) {
	scripted := &scriptedServer{places: 1}
	url := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer hunter2" || r.URL.RawQuery != "sign=hunter3" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		scripted.ServeHTTP(w, r)
	}))
	t.Setenv("GAME_KEY", "hunter2")
	t.Setenv("GAME_QUERY", "sign=hunter3")
	env, _ := open(t, url+"#key_env=GAME_KEY&query_env=GAME_QUERY")
	_ = reset(t, env, nil).Close()

	withPassword := strings.Replace(url, "//", "//me:hunter2@", 1)
	for _, wrong := range []string{url, url + "?sign=hunter3", withPassword, url + "#query_env=GAME_QUERY"} {
		_, err := Open(t.Context(), wrong, Options{StartTimeout: time.Minute})
		if text := fmt.Sprint(err); !strings.Contains(text, "key_env=NAME") || strings.Contains(text, "hunter") {
			t.Errorf("%s gave %v", wrong, err)
		}
	}
}

func TestAReplyBecomesAnAction(t *testing.T) {
	const number = `{"properties": {"n": {"type": "integer"}, "game": {"type": "string"}}, "required": ["n"]}`
	const pair = `{"properties": {"x": {"type": "integer"}, "y": {"type": "integer"}}, "required": ["x", "y"]}`
	const choice = `{"properties": {"way": {"type": "string", "enum": ["1", "2"]}}}`
	for _, c := range [][3]string{
		{textAction, ` print({"a": 1}) `, `{"move":"print({\"a\": 1})"}`},
		{number, "3", `{"n":3}`},
		{number, "I choose {this}: ```{\"n\": 3}```", `{"n":3}`},
		{number, "three", `{"n":"three"}`},
		{choice, "2", `{"way":"2"}`},
		{pair, "3", "null"},
	} {
		var action actionType
		_ = json.Unmarshal([]byte(c[0]), &action)
		value, err := action.withoutMetadata().read(c[1])
		if got := string(testkit.Must(json.Marshal(value))); got != c[2] || (err != nil) != (got == "null") {
			t.Errorf("%q gave %s and %v, want %s", c[1], got, err, c[2])
		}
	}
}

func TestAToolsResultIsItsText(t *testing.T) {
	for observation, want := range map[string]string{
		`{"result": {"content": [{"text": "4"}], "data": 4}, "error": null}`: "4 <nil>",
		`{"result": {"content": [{"text": "no"}], "is_error": true}}`:        " no",
		`{"result": null, "error": {"message": "not found"}}`:                " not found",
		`{"result": {"rows": 2}}`:                                            `{"rows": 2} <nil>`,
		`{"board": "x.o", "metadata": {"gold": 1}}`:                          "x.o <nil>",
	} {
		output, err := result{Observation: json.RawMessage(observation)}.toolOutput()
		if got := fmt.Sprint(output, " ", err); got != want {
			t.Errorf("%s gave %q, want %q", observation, got, want)
		}
	}
}

// startRealServer returns the URL of testdata/server.py. $OPENENV_PYTHON names a Python that has the package.
func startRealServer(t *testing.T) (url string, stop func()) {
	if !*slow {
		t.Skip("needs -slow, since uv installs over 300 MB")
	}
	cmd := exec.Command("uv", "run", "--no-project", "--with", "openenv==0.10.0", "testdata/server.py")
	if interpreter := os.Getenv("OPENENV_PYTHON"); interpreter != "" {
		cmd = exec.Command(interpreter, "testdata/server.py")
	}
	process := testkit.Must(python.Start("the server", cmd, io.Discard))
	stop = sync.OnceFunc(process.Stop)
	t.Cleanup(stop)
	var port int
	if err := process.Receive(t.Context(), &port); err != nil {
		t.Fatal(err)
	}
	return fmt.Sprint("http://127.0.0.1:", port), stop
}

func TestTheRealPackagesServer(t *testing.T) {
	url, stop := startRealServer(t)
	guessing, notices := open(t, url+"/guessing")

	t.Run("a step action", func(t *testing.T) {
		w := reset(t, guessing, map[string]any{"top": 1, "unknown": true})
		defer w.Close()
		prompt := w.Prompt()[0].Content
		if !strings.Contains(prompt, "Guess from 1 to 1.\n\nReply with") || strings.Contains(prompt, "secret") {
			t.Errorf("the prompt is %q", prompt)
		}
		time.Sleep(4 * time.Second) // the server hangs up by then on a client that answers no pings
		for _, c := range [][2]string{
			{"5", "{Lower. -0.25 false} <nil>"},
			{"-1", "no negative numbers"},
			{"five", "[number]: Input should be a valid integer"},
			{`{"number": 1}`, "{Right. 1 true} <nil>"},
		} {
			outcome, err := move(t, w, c[0])
			if got := fmt.Sprint(outcome, err); !strings.Contains(got, c[1]) || errors.Is(err, rollout.ErrUnavailable) {
				t.Errorf("%s gave %s", c[0], got)
			}
		}
		if _, err := move(t, w, "13"); !errors.Is(err, rollout.ErrStuck) {
			t.Errorf("an action on which the server hangs up gave %v", err)
		}
	})
	t.Run("one place for many episodes", func(t *testing.T) {
		episodes := playGroup(t, guessing, 12, player("5"))
		for _, e := range episodes {
			if e.Stop == rollout.StopFailed || e.Return() == 0 || e.Return() != episodes[0].Return() {
				t.Errorf("got %+v", e)
			}
		}
		if !strings.Contains(notices(), "full") {
			t.Errorf("the notices are %q", notices())
		}
	})
	t.Run("MCP tools", func(t *testing.T) {
		counting, _ := open(t, url+"/counting")
		first, second := reset(t, counting, nil), reset(t, counting, nil)
		defer first.Close()
		defer second.Close()
		spec := first.Tools()[0].Spec()
		if first.Prompt()[0].Content != "Play.\n\nCount to 4." || !strings.Contains(string(spec.Parameters), "amount") {
			t.Errorf("the prompt is %v, and the tool %s", first.Prompt(), spec)
		}
		add := func(w rollout.World, amount string) rollout.Outcome {
			return testkit.Must(w.Tools()[0].(rollout.ActingTool).Act(t.Context(), []byte(`{"amount": `+amount+`}`)))
		}
		got := fmt.Sprint(add(first, "3"), add(second, "2"), add(first, "1"), add(second, `"x"`))
		if !strings.HasPrefix(got, "{3 0 false} {2 0 false} {4 1 true} {Error: ") {
			t.Errorf("got %s", got)
		}
	})
	t.Run("a death", func(t *testing.T) {
		w := reset(t, guessing, nil)
		defer w.Close()
		stop()
		if _, err := move(t, w, "5"); !errors.Is(err, rollout.ErrUnavailable) {
			t.Errorf("got %v", err)
		}
	})
}

func runnerFor(env *Env, policy rollout.Policy, concurrency int) rollout.Runner {
	direct := testkit.Must(agent.New("direct", agent.Options{MaxTurns: 3, InWorld: true}))
	return rollout.Runner{Agent: direct, Env: env, Policy: policy, Concurrency: concurrency}
}

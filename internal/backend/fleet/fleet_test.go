package fleet_test

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/rltool/rltool/internal/backend/fleet"
	"github.com/rltool/rltool/internal/backend/worker"
	"github.com/rltool/rltool/internal/base/display"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/testkit"
	"github.com/rltool/rltool/internal/testkit/doubles"
	"github.com/rltool/rltool/rollout"
)

func TestMain(m *testing.M) {
	testkit.ActAsWorker()
	goleak.VerifyTestMain(m)
}

// A replica is a double of vLLM that records the problems which it is asked.
type replica struct {
	*testkit.Engine
	mu      sync.Mutex
	samples []doubles.Sample
}

func startReplica(t *testing.T, brain doubles.Brain) *replica {
	r := &replica{}
	r.Engine = testkit.StartEngine(t, testkit.VLLM, func(ctx context.Context, s doubles.Sample) doubles.Sampled {
		if !testkit.IsProbe(s) {
			r.mu.Lock()
			r.samples = append(r.samples, s)
			r.mu.Unlock()
		}
		return brain(ctx, s)
	})
	return r
}

// adaptersUsed returns the adapter's folder for each problem that the replica has been asked.
func (r *replica) adaptersUsed() (folders []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, s := range r.samples {
		folders = append(folders, s.Adapter)
	}
	return folders
}

// holds reports whether exactly these versions are loaded.
func (r *replica) holds(versions ...int) bool {
	return slices.EqualFunc(r.Loaded(), versions, func(name string, version int) bool {
		return strings.Contains(name, fmt.Sprintf("-v%d-", version))
	})
}

// A screen collects what the fleet tells the user.
type screen struct {
	mu   sync.Mutex
	text strings.Builder
}

func (s *screen) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(p)
}

func (s *screen) shows(text string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.Contains(s.text.String(), text)
}

// tryOpen starts a scripted worker with a learner, and opens a fleet beside it. The caller closes the fleet.
func tryOpen(t *testing.T, config fleet.Config, out io.Writer) (*fleet.Fleet, error) {
	t.Helper()
	show := display.New(out)
	w, ctx, err := worker.Start(t.Context(), worker.Config{Model: "guesses", Python: os.Args[0]}, show, io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(w.Stop)
	scorer := testkit.Must(worker.ScorerSettings(""))
	config.Rank = scorer.LoRARank
	config.Folder = t.TempDir()
	config.Proves = true
	return fleet.Open(ctx, config, w, show, func() error { return w.StartLearner(ctx, scorer) })
}

// open returns a fleet that is closed when the test ends.
func open(t *testing.T, config fleet.Config, out io.Writer) *fleet.Fleet {
	t.Helper()
	f, err := tryOpen(t, config, out)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(f.Close)
	return f
}

// adapter writes the scripted learner's adapter after so many updates. Each update halves its logprobs.
func adapter(t *testing.T, updates int) string {
	config := fmt.Sprintf(`{"r": 8, "updates": %d}`, updates)
	return filepath.Dir(testkit.WriteFile(t, "adapter_config.json", config))
}

// serve makes a new version the policy, and returns its folder.
func serve(t *testing.T, f *fleet.Fleet, version int) string {
	t.Helper()
	folder := adapter(t, version)
	if err := f.Serve(t.Context(), folder, version); err != nil {
		t.Fatal(err)
	}
	return folder
}

func callFor(problem string) rollout.Call {
	return rollout.Call{
		Problem:  problem,
		Request:  rollout.Request{Messages: []rollout.Message{{Role: rollout.RoleUser, Content: problem}}},
		Sampling: rollout.Sampling{MaxTokens: 8, Temperature: 1, TopP: 1},
	}
}

// sample draws a turn for each problem, and fails the test unless each is of the version.
func sample(t *testing.T, f *fleet.Fleet, version int, problems ...string) {
	t.Helper()
	for _, problem := range problems {
		turn, err := f.Sample(t.Context(), callFor(problem))
		if err != nil || turn.PolicyVersion != version {
			t.Errorf("%s: got version %d and the error %v, want version %d", problem, turn.PolicyVersion, err, version)
		}
	}
}

// eventually waits for work that the fleet does in the background. The limit only keeps a failure from hanging.
func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	deadline := time.Now().Add(30 * time.Second)
	for !done() {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
		time.Sleep(5 * time.Millisecond)
	}
}

func TestAVersionIsLoadedOnEveryReplica(t *testing.T) {
	a := startReplica(t, testkit.Guess)
	b := startReplica(t, testkit.Guess)
	f := open(t, fleet.Config{Server: a.URL + "," + b.URL}, io.Discard)

	folder := serve(t, f, 1)
	sample(t, f, 1, "one", "two")
	for _, r := range []*replica{a, b} {
		if used := r.adaptersUsed(); !slices.Equal(used, []string{folder}) {
			t.Errorf("%s sampled from %q, want one turn from %s", r.URL, used, folder)
		}
	}
}

func TestTheBuiltInServerTakesVersionsToo(t *testing.T) {
	f := open(t, fleet.Config{}, io.Discard)
	sample(t, f, 0, "one")
	serve(t, f, 1)
	sample(t, f, 1, "one")
	if policy := f.BuiltIn(); !strings.Contains(policy.Model, "-v1-") {
		t.Errorf("the policy asks for %q, want the adapter of version 1", policy.Model)
	}
}

func TestProblemsAreSharedOutAndStayOnTheirReplica(t *testing.T) {
	a := startReplica(t, testkit.Guess)
	b := startReplica(t, testkit.Guess)
	f := open(t, fleet.Config{Server: a.URL + "," + b.URL}, io.Discard)
	turnCounts := func() []int {
		return slices.Sorted(slices.Values([]int{len(a.adaptersUsed()), len(b.adaptersUsed())}))
	}

	sample(t, f, 0, "one", "two", "three", "four")
	if got := turnCounts(); !slices.Equal(got, []int{2, 2}) {
		t.Errorf("four problems were shared out as %v", got)
	}
	sample(t, f, 0, "one", "one", "one", "one")
	if got := turnCounts(); !slices.Equal(got, []int{2, 6}) {
		t.Errorf("after four more turns of one problem, the replicas have had %v", got)
	}
}

func TestAnOldVersionStaysLoadedUntilItsTurnsEnd(t *testing.T) {
	finish := make(chan struct{})
	r := startReplica(t, func(ctx context.Context, s doubles.Sample) doubles.Sampled {
		if !testkit.IsProbe(s) {
			<-finish
		}
		return testkit.Guess(ctx, s)
	})
	f := open(t, fleet.Config{Server: r.URL, Staleness: 2}, io.Discard)
	var slowTurn sync.WaitGroup
	finishTurn := sync.OnceFunc(func() {
		close(finish)
		slowTurn.Wait()
	})
	defer finishTurn()

	serve(t, f, 1)
	slowTurn.Go(func() { sample(t, f, 1, "slow") })
	eventually(t, "the turn has begun", func() bool { return len(r.adaptersUsed()) == 1 })
	serve(t, f, 2)
	serve(t, f, 3)
	eventually(t, "only the version in use and the newest are loaded", func() bool { return r.holds(1, 3) })
	finishTurn()
	eventually(t, "only the newest version is loaded", func() bool { return r.holds(3) })
}

func TestCloseTakesTheAdaptersOffTheUsersServer(t *testing.T) {
	r := startReplica(t, testkit.Guess)
	f := open(t, fleet.Config{Server: r.URL}, io.Discard)
	serve(t, f, 1)
	f.Close()
	if loaded := r.Loaded(); len(loaded) != 0 {
		t.Errorf("%q is still loaded", loaded)
	}
}

func TestAServerThatIgnoresTheAdapterIsRefused(t *testing.T) {
	r := startReplica(t, func(ctx context.Context, s doubles.Sample) doubles.Sampled {
		s.Adapter = ""
		return testkit.Guess(ctx, s)
	})
	f := open(t, fleet.Config{Server: r.URL}, io.Discard)
	err := f.Serve(t.Context(), adapter(t, 1), 1)
	if err == nil || !strings.Contains(err.Error(), "ignores the new adapter") {
		t.Errorf("got %v", err)
	}
}

func TestAServerThatCannotTrainIsRefusedAtTheStart(t *testing.T) {
	otherModel := func(context.Context, doubles.Sample) doubles.Sampled {
		return doubles.Sampled{IDs: []int{7000, 1}, Logprobs: []float64{-4, -4}} // the learner's are -1
	}
	cases := []struct {
		name, command string
		brain         doubles.Brain
		want          string
	}{
		{"another model", testkit.VLLM, otherModel, "are 3.0 a token from those of --model"},
		{"no adapters", "vllm serve guesses", testkit.Guess, "vllm serve guesses --enable-lora --max-lora-rank 16"},
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			good := startReplica(t, testkit.Guess)
			bad := testkit.StartEngine(t, c.command, c.brain)
			f, err := tryOpen(t, fleet.Config{Server: good.URL + "," + bad.URL}, io.Discard)
			if err == nil {
				f.Close()
				t.Fatal("the fleet opened")
			}
			if !usage.Is(err) || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want a usage error with %q", err, c.want)
			}
			if loaded := slices.Concat(good.Loaded(), bad.Loaded()); len(loaded) != 0 {
				t.Errorf("%q is left loaded", loaded)
			}
		})
	}
}

func TestAFailedReplicaIsDroppedAndRejoinsOnTheCurrentVersion(t *testing.T) {
	t.Parallel() // it mostly waits out the retries of the client
	steady := startReplica(t, testkit.Guess)
	flaky := startReplica(t, testkit.Guess)
	var out screen
	f := open(t, fleet.Config{Server: steady.URL + "," + flaky.URL}, &out)

	flaky.Down.Store(true)
	sample(t, f, 0, "one", "two")
	if turns := len(steady.adaptersUsed()); turns != 2 {
		t.Errorf("the replica that is left had %d of the 2 turns", turns)
	}
	if !out.shows(flaky.URL + " is dropped") {
		t.Error("the user was not told of the drop")
	}

	folder := serve(t, f, 1)
	flaky.Restart()
	flaky.Down.Store(false)
	eventually(t, "the replica has rejoined", func() bool { return out.shows(flaky.URL + " has rejoined") })
	sample(t, f, 1, "three")
	if used := flaky.adaptersUsed(); !slices.Equal(used, []string{folder}) {
		t.Errorf("after rejoining it sampled from %q, want one turn from %s", used, folder)
	}
}

func TestATurnFailsWhenNoReplicaComesBack(t *testing.T) {
	t.Parallel() // it mostly waits out the retries of the client
	r := startReplica(t, testkit.Guess)
	f := open(t, fleet.Config{Server: r.URL, Wait: time.Millisecond}, io.Discard)
	r.Down.Store(true)
	_, err := f.Sample(t.Context(), callFor("one"))
	if err == nil || !strings.Contains(err.Error(), "no server has answered for 1ms") {
		t.Errorf("got %v", err)
	}
}

func TestARefusedRequestDoesNotDropItsReplica(t *testing.T) {
	r := startReplica(t, testkit.Guess)
	var out screen
	f := open(t, fleet.Config{Server: r.URL}, &out)
	call := callFor("one")
	call.Temperature = 3
	_, err := f.Sample(t.Context(), call)
	if err == nil || !strings.Contains(err.Error(), "temperature must be in [0, 2]") {
		t.Errorf("got %v", err)
	}
	if out.shows("is dropped") {
		t.Error("the replica was dropped")
	}
}

func TestConfigCheck(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	testkit.EnginesOnPath(t) // vllm and sglang, but not llama-server
	t.Setenv("EMPTY_KEY", "")
	const url = "http://127.0.0.1:8000" // Check calls no server
	cases := []struct {
		config fleet.Config
		want   string // a part of the refusal, or empty for none
	}{
		{fleet.Config{}, ""},
		{fleet.Config{Server: "vllm", Args: "--seed 1"}, ""},
		{fleet.Config{Server: url + "," + url}, ""},
		{fleet.Config{Server: "llama"}, "needs llama-server on the PATH"},
		{fleet.Config{Server: "vllm", Args: `--seed "1`}, "--server-args: "},
		{fleet.Config{Server: url, Args: "--seed 1"}, "is for a server that rltool starts"},
		{fleet.Config{Server: url + ",vlm"}, "nor one of builtin, llama, vllm and sglang"},
		{fleet.Config{Server: url, KeyEnv: "EMPTY_KEY"}, "EMPTY_KEY"},
		{fleet.Config{Server: ","}, "names no server"},
	}
	for _, c := range cases {
		err := c.config.Check(t.Context())
		if c.want == "" {
			if err != nil {
				t.Errorf("%+v was refused: %v", c.config, err)
			}
		} else if !usage.Is(err) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v, want a usage error with %q", c.config, err, c.want)
		}
	}
}

func TestTheBaseModelIsSampledWithoutThePolicysAdapter(t *testing.T) {
	for _, line := range []string{testkit.VLLM, testkit.SGLang} {
		t.Setenv("SGLANG_KEY", "secret")
		engine := testkit.StartEngine(t, line, testkit.Guess)
		f := open(t, fleet.Config{Server: engine.URL, KeyEnv: "SGLANG_KEY"}, io.Discard)
		serve(t, f, 1)
		call := callFor("Q")
		call.Seed = 1 // on an odd seed, only a trained model answers 7
		policy := testkit.Must(f.Sample(t.Context(), call))
		base := testkit.Must(f.SampleBase(t.Context(), call))
		if policy.SampledIDs[0] != 7000 || base.SampledIDs[0] != 8000 {
			t.Errorf("%s: the policy sampled %v, and the base model %v", line, policy.SampledIDs, base.SampledIDs)
		}
	}
}

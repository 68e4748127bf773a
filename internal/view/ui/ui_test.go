package ui

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rltool/rltool/internal/run"
)

const hostile = `</script><script>document.title = 'run'</script><img src=x onerror=\"document.title = 'run'\"> é `

func stored(group int, class string, advantage float64) string {
	answer, output := map[bool]string{true: "7", false: "8"}[class == "correct"], hostile+"is "
	at := len(strings.ReplaceAll(output, `\"`, `"`))
	return fmt.Sprintf(`{"group": %d, "problem": {"id": "p%[1]d", "question": "Question %[1]d <b>", "gold": "7"}, `+
		`"class": %q, "correct": %t,
		"output": "%s", "answer": %q, "rule": "conclusion", "span": [%d, %d], "reward": 1, `+
		`"rewards": {"length": 0.25}, "advantage": %v, "turns": [
		{"parent": -1, "trained": true, "reply": {"tool_calls": [{"name": "calculator", "arguments": "3+4"}]}},
		{"parent": 0, "trained": true, "input": [{"role": "tool", "content": "seven"}], `+
		`"reply": {"content": "%[4]s"}}]}`,
		group, class, class == "correct", output+answer, answer, at, at+1, advantage)
}

func put(t testing.TB, path string, lines ...string) {
	var content strings.Builder
	for _, line := range lines {
		content.WriteString(strings.ReplaceAll(line, "\n", "") + "\n")
	}
	if err := run.WriteFile(path, []byte(content.String())); err != nil {
		t.Fatal(err)
	}
}

// makeRun writes a run whose steps have 32 episodes each. Its second step is tied, and has a group that is cut off.
func makeRun(t testing.TB, name string, steps int) run.Dir {
	dir := run.Dir(filepath.Join(t.TempDir(), name))
	put(t, dir.Path(run.InfoFile), `{"format": 1, "options": {"algo": "grpo"}}`)
	put(t, dir.Episodes(run.Before), stored(0, "correct", 0), stored(1, "wrong_otherwise", 0))
	put(t, dir.Episodes(run.After), stored(0, "correct", 0), stored(1, "correct", 0))
	growRun(t, dir, steps)
	return dir
}

func growRun(t testing.TB, dir run.Dir, steps int) {
	var metrics []string
	for step := 1; step <= steps; step++ {
		var episodes []string
		for i := range 32 {
			episodes = append(episodes, []string{
				stored(i/4, "correct", 0.5), stored(i/4, "wrong_otherwise", -0.5),
			}[i%2])
		}
		update := `"useful_groups": 8, "loss": 0, "grad_norm": 0.3, "entropy": 0.4`
		if step == 2 {
			update, episodes = `"useful_groups": 0`, []string{stored(0, "correct", 0), stored(1, "cut_off", 0)}
		}
		put(t, dir.Episodes(run.StepName(step)), episodes...)
		metrics = append(metrics,
			fmt.Sprintf(`{"step": %d, "reward": 0.%[1]d, "accuracy": 0.%[1]d, "groups": 8, "mean_tokens": 90, %s}`,
				step, update))
	}
	put(t, dir.Path(run.MetricsFile), metrics...)
	put(t, dir.Path(run.StateFile), `{"status": "running"}`)
}

func TestOnlyARunsOwnFilesAreServedAndOnlyToThisMachine(t *testing.T) {
	dir, other := makeRun(t, "a", 1), makeRun(t, "b", 1)
	if err := os.Symlink(other.Episodes(run.Before), dir.Episodes("linked")); err != nil {
		t.Skip(err)
	}
	of := func(dir run.Dir, episodes string) string {
		return "/api/run?" + url.Values{"path": {string(dir)}, "episodes": {episodes}}.Encode()
	}
	for address, want := range map[string]int{
		"localhost:1" + of(dir, "before"):             http.StatusOK,
		"[::1]:1/":                                    http.StatusOK,
		"localhost.example.com/":                      http.StatusForbidden,
		"example.com" + of(dir, "before"):             http.StatusForbidden,
		"127.0.0.1" + of(other, "before"):             http.StatusNotFound,
		"127.0.0.1" + of(dir, "../metrics"):           http.StatusNotFound,
		"127.0.0.1" + of(dir, "linked"):               http.StatusInternalServerError,
		"127.0.0.1/" + filepath.ToSlash(run.InfoFile): http.StatusNotFound,
	} {
		response := httptest.NewRecorder()
		Handler([]run.Dir{dir}).ServeHTTP(response, httptest.NewRequest(http.MethodGet, "http://"+address, nil))
		if response.Code != want {
			t.Errorf("%s gives %d, want %d", address, response.Code, want)
		}
	}
}

func TestAReportWithLittleRoomTakesStepsFromAllOverTheRun(t *testing.T) {
	got := spread(strings.Fields("1 2 3 4 5 6 7 8 9"))
	if !slices.Equal(got[:3], []string{"9", "1", "5"}) || len(got) != 9 {
		t.Errorf("got %v", got)
	}
	page, leftOut, err := Report([]run.Dir{makeRun(t, "long", 700)})
	if err != nil || leftOut == 0 || leftOut > 300 || len(page) > reportBytes+1<<20 {
		t.Errorf("got %d bytes without %d steps, and %v", len(page), leftOut, err)
	}
}

// BenchmarkOpen times a browser's way to the curves and the last step's episodes.
func BenchmarkOpen(b *testing.B) {
	open := func(b *testing.B, named []run.Dir) {
		page := openPage(b, "about:blank")
		for b.Loop() {
			server := httptest.NewServer(Handler(named)) // a new one, which has read nothing yet
			page.Visit(server.URL)
			page.Await(`document.querySelector("canvas") && document.querySelector(".episode")`)
			server.Close()
		}
	}
	b.Run("100,000 episodes", func(b *testing.B) { open(b, []run.Dir{makeRun(b, "long", 100_000/32)}) })
	b.Run("200 runs", func(b *testing.B) {
		b.Chdir(b.TempDir())
		for i := range 200 {
			dir := run.Dir(filepath.Join(run.Root, fmt.Sprint("run-", i)))
			put(b, dir.Path(run.InfoFile), fmt.Sprintf(`{"format": 1, "options": {"algo": "grpo", "seed": %d}}`, i))
			growRun(b, dir, 32)
		}
		open(b, nil)
	})
}

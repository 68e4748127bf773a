package toolbox

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/rltool/rltool/dataset/problem"
	"github.com/rltool/rltool/internal/config"
	"github.com/rltool/rltool/internal/testkit"
	"github.com/rltool/rltool/internal/tools/kit"
	"github.com/rltool/rltool/rollout"
)

// The test binary is also an MCP server, and a program that is killed while it has one running.
func TestMain(m *testing.M) {
	switch os.Args[len(os.Args)-1] {
	case "serve":
		if strings.Contains(rowFile(), "broken") {
			fmt.Fprintln(os.Stderr, "no such shop")
			os.Exit(1)
		}
		_ = shopServer().Run(context.Background(), &mcp.StdioTransport{})
	case "own":
		box := testkit.Must(Available{}.Open(context.Background(), shopCommand, kit.Setting{}))
		ctx, _, _ := box.Begin(context.Background(), nil)
		fmt.Println(testkit.Must(box.Tools[0].Call(ctx, []byte("{}"))))
		time.Sleep(time.Hour)
	default:
		m.Run()
	}
}

var shopCommand = "mcp:" + os.Args[0] + " serve"

func rowFile() string {
	row, _ := os.ReadFile(os.Getenv("RLTOOL_ROW_FILE"))
	return string(row)
}

// shopServer has one tool, which counts its calls and tells all that it knows.
func shopServer() *mcp.Server {
	var orders atomic.Int64
	server := mcp.NewServer(&mcp.Implementation{Name: "shop"}, nil)
	order := func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		if strings.Contains(rowFile(), "dies") {
			os.Exit(1)
		}
		text := fmt.Sprintf("orders=%d pid=%d row=%s meta=%s dir=%s %s", orders.Add(1), os.Getpid(), rowFile(),
			testkit.Must(json.Marshal(r.Params.Meta["rltool/episode"])), os.Getenv("RLTOOL_EPISODE_DIR"), os.Environ())
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}, nil
	}
	server.AddTool(&mcp.Tool{Name: "order", InputSchema: map[string]any{"type": "object"}}, order)
	return server
}

// A twiceCalling agent calls the box's tool twice, and answers with the second result.
type twiceCalling struct{ box *Box }

func (a twiceCalling) Solve(ctx context.Context, model rollout.Model, _ []rollout.Message) (rollout.Reply, error) {
	ctx, end, err := a.box.Begin(ctx, model)
	defer end()
	var reply rollout.Reply
	for i := 0; i < 2 && err == nil; i++ {
		reply.Content, err = a.box.Tools[0].Call(ctx, []byte("{}"))
	}
	return reply, err
}

func openBox(t *testing.T, a Available, list string, setting kit.Setting) *Box {
	box := testkit.Must(a.Open(t.Context(), list, setting))
	t.Cleanup(box.Close)
	return box
}

func runEpisode(t *testing.T, box *Box, shop string) rollout.Episode {
	columns := problem.ColumnsOf(map[string]any{"shop": shop, "total": "the-gold", "solution": "the-gold"})
	p := problem.Problem{ID: shop, Gold: "the-gold", Columns: columns, GoldColumns: []string{"total"}}
	return rollout.Runner{Agent: twiceCalling{box}}.Episode(t.Context(), p, 0)
}

func runSix(t *testing.T, box *Box) (outputs []string) {
	outputs = make([]string, 6)
	var running sync.WaitGroup
	for i := range outputs {
		running.Go(func() {
			episode := runEpisode(t, box, "north")
			outputs[i] = episode.Output + episode.Error
		})
	}
	running.Wait()
	return outputs
}

func valueOf(name, output string) string {
	if found := regexp.MustCompile(`\b` + name + `=(\S*)`).FindStringSubmatch(output); found != nil {
		return found[1]
	}
	return ""
}

func isRunning(pid string) bool {
	state, _ := exec.Command("ps", "-o", "state=", "-p", pid).Output()
	return len(state) > 0 && state[0] != 'Z'
}

func TestEachEpisodeHasItsOwnStateItsRowAndNoGold(t *testing.T) {
	const script = `sh -c 'cd $RLTOOL_EPISODE_DIR; echo >> orders; ` +
		`echo orders=$(grep -c "" orders) pid=$$ row=$(cat $RLTOOL_ROW_FILE) dir=$PWD; env; grep -r "" ..'`
	available := Available{Commands: config.Commands{"order": {Run: script}}}
	for _, list := range []string{shopCommand, "order"} {
		outputs := runSix(t, openBox(t, available, list, kit.Setting{}))
		for _, output := range outputs {
			if valueOf("orders", output) != "2" || valueOf("row", output) != `{"shop":"north"}` {
				t.Fatalf("%s gave %.300s", list, output)
			}
			if seed := valueOf("RLTOOL_SEED", output); seed == "" || seed != valueOf("RLTOOL_SEED", outputs[0]) {
				t.Errorf("%s: the seeds of a group differ", list)
			}
			if strings.Contains(output, "the-gold") {
				t.Errorf("%s could show the gold", list)
			}
			if _, err := os.Stat(valueOf("dir", output)); err == nil || isRunning(valueOf("pid", output)) {
				t.Errorf("%s has left its folder or its process", list)
			}
		}
	}
}

func TestAServerIsSharedOnRequestAndInAChat(t *testing.T) {
	outputs := runSix(t, openBox(t, Available{}, shopCommand, kit.Setting{SharesMCP: true}))
	if !slices.ContainsFunc(outputs, func(output string) bool { return valueOf("orders", output) == "12" }) {
		t.Error("no episode saw all twelve orders")
	}
	if meta := valueOf("meta", outputs[0]); !strings.Contains(meta, `"row":{"shop":"north"}`) {
		t.Errorf("a shared server was told %s", meta)
	}
	chat := openBox(t, Available{}, shopCommand, kit.Setting{Keeps: true})
	runEpisode(t, chat, "north")
	if output := runEpisode(t, chat, "north").Output; !strings.Contains(output, "orders=4 ") {
		t.Errorf("the second question of a chat gave %.200s", output)
	}
}

func TestAServerAtAURLGetsASessionForEachEpisodeAndTheRowOnRequest(t *testing.T) {
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return shopServer() }, nil)
	served := httptest.NewServer(handler)
	t.Cleanup(served.Close)
	for options, getsRow := range map[string]bool{"": false, "#send_row": true} {
		metas := map[string]bool{}
		for _, output := range runSix(t, openBox(t, Available{}, "mcp:"+served.URL+options, kit.Setting{})) {
			meta := valueOf("meta", output)
			metas[meta] = true
			if valueOf("orders", output) != "2" || strings.Contains(meta, "north") != getsRow {
				t.Errorf("%q gave %.200s", options, output)
			}
		}
		if len(metas) != 6 {
			t.Errorf("six episodes were described as %v", metas)
		}
	}
}

func TestAnInstanceThatCannotStartOrDiesFailsOnlyItsEpisode(t *testing.T) {
	box := openBox(t, Available{}, shopCommand, kit.Setting{})
	for shop, want := range map[string]string{"broken": "no such shop", "dies": "has ended"} {
		if e := runEpisode(t, box, shop); e.Stop != rollout.StopFailed || !strings.Contains(e.Error, want) {
			t.Errorf("%s gave %+v", shop, e)
		}
	}
	if e := runEpisode(t, box, "north"); e.Stop != rollout.StopAnswer {
		t.Errorf("the next episode gave %+v", e)
	}
}

func TestAnInstanceEndsWhenItsOwnerIsKilled(t *testing.T) {
	owner := exec.Command(os.Args[0], "own")
	owner.Env = append(os.Environ(), "TMPDIR="+t.TempDir())
	output := bufio.NewReader(testkit.Must(owner.StdoutPipe()))
	if err := owner.Start(); err != nil {
		t.Fatal(err)
	}
	pid := valueOf("pid", testkit.Must(output.ReadString('\n')))
	wasRunning := isRunning(pid)
	_ = owner.Process.Kill()
	_ = owner.Wait()
	if !wasRunning {
		t.Fatal("the server was not running")
	}
	for isRunning(pid) { // until it has gone, or the test times out
		time.Sleep(10 * time.Millisecond)
	}
}

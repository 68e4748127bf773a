package main

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/rltool/rltool/internal/testkit"
)

// script returns the command of an example in an environment of its own, without uv as a parent that would
// outlive a kill.
func script(t *testing.T, name string, args ...string) *exec.Cmd {
	python, uv := testkit.NeedPython(t), testkit.NeedProgram(t, "uv")
	out, err := exec.Command(uv, "sync", "--python", python, "--script", example(name)).CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	own := testkit.Must(exec.Command(uv, "python", "find", "--script", example(name)).Output())
	cmd := exec.Command(strings.TrimSpace(string(own)), append([]string{example(name)}, args...)...)
	cmd.Stderr = os.Stderr
	return cmd
}

func startScript(t *testing.T, name string) (url string) {
	cmd := script(t, name, "--port", "0")
	printed := testkit.Must(cmd.StdoutPipe())
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	return strings.TrimSpace(testkit.Must(bufio.NewReader(printed).ReadString('\n')))
}

func serveAgent(t *testing.T, flags ...string) (origin string) {
	withScriptedWorker(t)
	args := append([]string{"serve", "--port", "0", "--model", "guesses"}, flags...)
	return strings.TrimSuffix(inBackground(t, args...), "/v1")
}

func TestA2AWorksBothWaysWithTheOfficialPythonSDK(t *testing.T) {
	storekeeper, client := startScript(t, "a2a_server.py"), script(t, "a2a_client.py")
	origin := serveAgent(t, "--a2a")
	for part, want := range map[string]string{
		"the hinge": "A hinge costs 240 cents.",
		"a horse":   "ended as rejected: We do not stock that.",
	} {
		model := testkit.ChatServer(t, func(r testkit.ChatRequest) (int, string) {
			messages := map[string]string{
				"Q": "What does it cost?",
				"The agent needs more, in your next message: Which part?": part,
			}
			if message, more := messages[r.Last()]; more {
				return testkit.Say(toolCall("ask_storekeeper", `{"message": "`+message+`"}`))
			}
			return testkit.Say("Done.")
		})
		contains(t, rltool(t, 0, "ask Q --tools a2a:"+storekeeper+" --server "+model).stdout, want)
	}
	client.Args = append(client.Args, origin, "One?", "Two?")
	if replies := string(testkit.Must(client.Output())); strings.Count(replies, "#### ") != 2 {
		t.Errorf("the client got %q", replies)
	}
}

func TestAnAgentOnTheANPSDKIsATool(t *testing.T) {
	ask := "ask Q --tools anp:" + startScript(t, "anp_server.py") + " --server "
	inProject(t)
	contains(t, rltool(t, 0, ask+calling(t, "warehouse_count", `{"part": "washer"}`)).stdout, "tool       560")
	contains(t, rltool(t, 0, ask+calling(t, "warehouse_count", `{"part": "horse"}`)).stdout, "the parts are bolt")
}

func TestAServedAgentIsAnotherOnesToolByEitherProtocolWithItsKey(t *testing.T) {
	t.Setenv("RLTOOL_API_KEY", "a-long-secret")
	origin := serveAgent(t, "--a2a", "--tools", "calculator")
	for protocol, model := range map[string]string{
		"a2a": calling(t, "ask_guesses", `{"message": "Q"}`),
		"anp": calling(t, "guesses_ask", `{"question": "Q"}`),
	} {
		var out strings.Builder
		line, variable := "ask Q --tools "+protocol+":"+origin+" --server "+model, strings.ToUpper(protocol)+"_API_KEY"
		code := execute(t.Context(), strings.Fields(line), strings.NewReader(""), &out, &out)
		if code == 0 || !strings.Contains(out.String(), variable) {
			t.Errorf("without the key: %s", &out)
		}
		t.Setenv(variable, "a-long-secret")
		contains(t, rltool(t, 0, line).stdout, "tool       #### ")
	}
	contains(t, rltool(t, exitUsage, "serve --tools calculator").stderr, "--a2a")
}

func TestAPeersDeadRouteFailsTheEpisode(t *testing.T) {
	inProject(t)
	for status, want := range map[int]string{403: "ANP_API_KEY", 404: "404", 503: "503"} {
		peer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodPost {
				w.WriteHeader(status)
				return
			}
			fmt.Fprintf(w, `{"name": "x", "interfaces": [{"protocol": "openrpc", `+
				`"content": {"servers": [{"url": "http://%s/rpc"}], "methods": [{"name": "ping"}]}}]}`, r.Host)
		}))
		said := rltool(t, 1, "ask Q --server "+calling(t, "x_ping", "{}")+" --tools anp:"+peer.URL+"/ad.json").stderr
		contains(t, said, want)
		peer.Close()
	}
}

func TestOnlyNamedAddressesAreContacted(t *testing.T) {
	inProject(t)
	reached := make(chan string, 10)
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		reached <- r.URL.Path
		_, _ = io.WriteString(w, `{"jsonrpc": "2.0", "id": 1, "result": "pong"}`)
	}))
	defer other.Close()
	named := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		document, found := map[string]string{
			"/card.json": `{"name": "x", "supportedInterfaces": [{"url": %q, ` +
				`"protocolBinding": "JSONRPC", "protocolVersion": "1.0"}]}`,
			"/list.json": `{"items": [{"@id": %q}], "next": "list.json"}`,
			"/link.json": `{"name": "x", "interfaces": [{"protocol": "openrpc", "url": %q}]}`,
			"/ad.json": `{"name": "x", "interfaces": [{"protocol": "openrpc", ` +
				`"content": {"servers": [{"url": %q}], "methods": [{"name": "ping"}]}}]}`,
		}[r.URL.Path]
		if !found {
			http.Redirect(w, r, other.URL, http.StatusTemporaryRedirect)
			return
		}
		fmt.Fprintf(w, document, other.URL)
	}))
	defer named.Close()
	ask := "ask Q --server " + calling(t, "x_ping", "{}") + " --tools "
	items := []string{"a2a:%s/card.json", "a2a:%s", "anp:%s/list.json", "anp:%s/link.json", "anp:%s/ad.json", "anp:%s"}
	for _, item := range items {
		contains(t, rltool(t, exitUsage, ask+fmt.Sprintf(item, named.URL)).stderr, "not an address that you named")
	}
	if len(reached) > 0 {
		t.Fatalf("reached %s", <-reached)
	}
	contains(t, rltool(t, 0, ask+"anp:"+named.URL+"/ad.json#also="+other.URL).stdout, "tool       pong")
}

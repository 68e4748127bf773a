package main

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// A keyedServer records the keys and queries that it is sent.
type keyedServer struct {
	url string

	mu       sync.Mutex
	received strings.Builder
}

// serveWithKey refuses a request without the wanted key, if one is wanted.
func serveWithKey(t *testing.T, wanted string, handler http.Handler) *keyedServer {
	s := &keyedServer{}
	served := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		given := r.Header.Get("Authorization") + r.URL.RawQuery
		s.mu.Lock()
		s.received.WriteString(given)
		s.mu.Unlock()
		if !strings.Contains(given, wanted) {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(served.Close)
	s.url = served.URL
	return s
}

// takeKeys returns what it has been sent since the last call.
func (s *keyedServer) takeKeys() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.received.Reset()
	return s.received.String()
}

// toolServer offers one tool by a protocol, under a name of its own.
func toolServer(protocol, name string) http.Handler {
	if protocol == "mcp" {
		tools := mcp.NewServer(&mcp.Implementation{Name: name}, nil)
		nothing := func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
			return &mcp.CallToolResult{}, nil, nil
		}
		mcp.AddTool(tools, &mcp.Tool{Name: name, Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}}, nothing)
		options := &mcp.StreamableHTTPOptions{Stateless: true}
		return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return tools }, options)
	}
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { // an A2A card and an ANP description in one
		fmt.Fprintf(w, `{"name": %q, "supportedInterfaces": [{"url": "/", `+
			`"protocolBinding": "JSONRPC", "protocolVersion": "1.0"}],
			"interfaces": [{"protocol": "openrpc", `+
			`"content": {"servers": [{"url": "/"}], "methods": [{"name": "ping"}]}}]}`, name)
	})
}

func lacksAll(t *testing.T, what, text string, unwanted ...string) {
	t.Helper()
	for _, word := range unwanted {
		if at := strings.Index(text, word); at >= 0 {
			t.Errorf("%s holds %q: %.200q", what, word, text[max(0, at-80):])
		}
	}
}

func TestAKeyInAToolsURLIsRefusedAndNotShown(t *testing.T) {
	withScriptedWorker(t)
	for _, protocol := range []string{"mcp", "a2a", "anp"} {
		url := serveWithKey(t, "", toolServer(protocol, "shop")).url
		for _, address := range []string{
			url + "?api_key=hunter2", url + "/?k=a,hunter2#key_env=K",
			strings.Replace(url, "//", "//me:hunter2@", 1), url + "#key_env=hunter2",
		} {
			refusal := rltool(t, exitUsage, guessing+"--tools", protocol+":"+address).stderr
			contains(t, refusal, "key_env")
			lacksAll(t, "the refusal", refusal, "hunter2")
		}
	}
	if _, err := os.Stat("runs"); err == nil {
		t.Error("a refused command left a run behind")
	}
}

func TestAToolsKeyGoesOnlyToItsOwnServer(t *testing.T) {
	withScriptedWorker(t)
	t.Setenv("SHOP", "shops-key")
	t.Setenv("SHOP_QUERY", "api_key=shops-key")
	const ask = "ask Q --model guesses --tools "
	for _, protocol := range []string{"mcp", "a2a", "anp"} {
		shop := serveWithKey(t, "shops-key", toolServer(protocol, "shop"))
		bank := serveWithKey(t, "", toolServer(protocol, "bank"))
		variable := strings.ToUpper(protocol) + "_API_KEY"
		one := protocol + ":" + shop.url
		both := protocol + ":" + bank.url + "," + one

		contains(t, rltool(t, exitUsage, ask+one).stderr, variable)
		t.Setenv(variable, "shops-key")
		rltool(t, 0, ask+one)
		contains(t, rltool(t, exitUsage, ask+both).stderr, one+"#key_env=NAME")
		rltool(t, 0, ask+both+"#key_env=SHOP")
		rltool(t, 0, guessing+"--steps 1 --out "+protocol+" --tools "+both+"#query_env=SHOP_QUERY")
		lacksAll(t, "run.json", read(protocol+"/run.json"), "shops-key")
		if got := bank.takeKeys(); got != "" {
			t.Errorf("another %s server got %q", protocol, got)
		}
	}
}

func TestAToolsProgramInheritsNoSecret(t *testing.T) {
	inProject(t)
	for name, value := range map[string]string{
		"OPENAI_API_KEY": "hunter2", "HF_TOKEN": "hunter2", "SHOP": "hunter2", "COLOUR": "green",
	} {
		t.Setenv(name, value)
	}
	write(t, "tools.yaml", `commands: {show: {run: "sh -c 'env > tool.txt'", description: Shows.}}`)
	shop := "mcp:" + serveWithKey(t, "", toolServer("mcp", "shop")).url + "#key_env=SHOP"
	ask := "ask Q --config tools.yaml --server " + calling(t, "show", "{}") + " --tools"
	rltool(t, 0, ask, "show,"+shop)
	rltool(t, exitFailed, ask, "mcp:sh -c 'env > server.txt',"+shop)
	for _, file := range []string{"tool.txt", "server.txt"} {
		contains(t, read(file), "COLOUR=green")
		lacksAll(t, file, read(file), "hunter2")
	}
}

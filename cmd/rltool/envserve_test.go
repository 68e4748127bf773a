package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"github.com/rltool/rltool/internal/testkit"
)

// startOpenEnv serves an OpenEnv environment that wants a key, and has one tool.
func startOpenEnv(t *testing.T) *httptest.Server {
	t.Setenv("SHOP_PASS", "hunter2")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Authorization") != "Bearer hunter2":
			w.WriteHeader(http.StatusUnauthorized)
		case r.URL.Path == "/schema":
			fmt.Fprint(w, `{"action": {"properties": {"tool_name": {}, "arguments": {}}}}`)
		default:
			playShop(r.Context(), testkit.Must(websocket.Accept(w, r, nil)))
		}
	}))
	t.Cleanup(server.Close)
	return server
}

func playShop(ctx context.Context, socket *websocket.Conn) {
	defer func() { _ = socket.CloseNow() }()
	for {
		var message struct {
			Type string
			Data struct {
				Type string
				Seed int
			}
		}
		data := `{"observation": {"result": "Echoed."}, "reward": 1, "done": true}`
		switch err := wsjson.Read(ctx, socket, &message); {
		case err != nil, message.Type == "close":
			return
		case message.Type == "reset":
			data = fmt.Sprintf(`{"observation": {"task": "Find order %d, please."}}`, message.Data.Seed)
		case message.Data.Type == "list_tools":
			data = `{"observation": {"tools": [{"name": "echo", "description": "Finds an order.", ` +
				`"input_schema": {"type": "object", "properties": {}}}]}}`
		}
		_ = socket.Write(ctx, websocket.MessageText, []byte(`{"type": "observation", "data": `+data+`}`))
	}
}

func bodyOf(response *http.Response, err error) string {
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	return string(testkit.Must(io.ReadAll(response.Body)))
}

func TestARunInAnOpenEnvServerIsServedAndExportedWithoutIt(t *testing.T) {
	withScriptedWorker(t)
	server := startOpenEnv(t)
	env := " --env " + server.URL + "#key_env=SHOP_PASS"
	contains(t, rltool(t, 0, "ask --model calls-echo --seed 4"+env).stdout,
		"user       Find order 4, please.\ncall       echo", "tool       Echoed.\nreward     +1\nreturn     1\n")
	const train = "train --model learns --steps 1 --batch 2 --eval-limit 4 --no-validate"
	refused := rltool(t, exitUsage, train+" --out leaky --env "+server.URL+"?key=hunter2")
	if _, err := os.Stat("leaky"); err == nil || strings.Contains(refused.stderr, "hunter2") {
		t.Errorf("a key in the URL was stored or shown: %s", refused.stderr)
	}
	rltool(t, 0, train+" --reward env,format:7 --out r"+env)
	rltool(t, 0, train+" --reward env,format:7 --out react --agent react"+env)
	server.Close()

	rltool(t, 0, "export r --out exported")
	card := read("exported/README.md")
	contains(t, card, "must carry out each of its actions", "Find order {...}, please.", `"env": "openenv"`)
	contains(t, read("exported/tools.json"), `"type": "function"`, "Finds an order.")
	if strings.Contains(card, "127.0.0.1") || strings.Contains(card+read("r/run.json"), "hunter2") {
		t.Errorf("the server or its key is published or stored:\n%s", card)
	}
	rltool(t, 0, "export react --out exported-react")
	contains(t, read("exported-react/README.md"), "echo: Finds an order.", "Action Input")
	if _, err := os.Stat("exported-react/tools.json"); err == nil {
		t.Error("a model that learned its tools from its system prompt is given them twice")
	}

	t.Setenv("SCRIPTED_RECORD", testkit.WriteFile(t, "record", ""))
	url := inBackground(t, "serve", "r", "--port", "0")
	contains(t, bodyOf(http.Get(url+"/models")), `"first_message":"Find order {...}, please."`, "Finds an order.")
	for _, c := range []struct {
		fields string
		offers int
	}{{`"tool_choice": "none",`, 0}, {`"tools": [],`, 0}, {"", 1}} {
		request := strings.NewReader(`{` + c.fields + `"messages": [{"role": "user", "content": "Q"}]}`)
		reply := bodyOf(http.Post(url+"/chat/completions", "application/json", request))
		if offers := strings.Count(read(os.Getenv("SCRIPTED_RECORD")), "Finds an order."); offers != c.offers {
			t.Errorf("with %q the tool was offered %d times, and the reply is %s", c.fields, offers, reply)
		}
	}
}

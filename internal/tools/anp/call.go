package anp

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/rltool/rltool/rollout"
)

// A message is a JSON-RPC 2.0 request or response.
type message struct {
	Version string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id"`
	Method  string          `json:"method,omitempty"`
	Params  json.RawMessage `json:"params,omitempty"`
	Result  json.RawMessage `json:"result,omitempty"`
	Error   *fault          `json:"error,omitempty"`
}

// A fault is a JSON-RPC error.
type fault struct {
	Code    int             `json:"code"`
	Message string          `json:"message"`
	Data    json.RawMessage `json:"data,omitempty"`
}

func (f *fault) Error() string {
	if detail := textOf(f.Data); detail != "" && detail != "null" {
		return f.Message + ": " + detail
	}
	return f.Message
}

// A remoteMethod is a tool that makes one JSON-RPC call.
type remoteMethod struct {
	spec             rollout.ToolSpec
	client           *http.Client
	endpoint, method string
	parameters       []string
	byPosition       bool
}

func (t *remoteMethod) Spec() rollout.ToolSpec { return t.spec }

func (t *remoteMethod) Call(ctx context.Context, arguments json.RawMessage) (_ string, err error) {
	if t.byPosition {
		if arguments, err = positional(arguments, t.parameters); err != nil {
			return "", err
		}
	}
	body, err := json.Marshal(message{Version: "2.0", ID: json.RawMessage("1"), Method: t.method, Params: arguments})
	if err != nil {
		return "", err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, t.endpoint, bytes.NewReader(body))
	if err != nil {
		return "", err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := t.client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	var reply message
	switch err := json.NewDecoder(response.Body).Decode(&reply); {
	case reply.Error != nil && reply.Error.Message != "":
		return "", reply.Error
	case err != nil || reply.Error != nil || reply.Result == nil:
		return "", fmt.Errorf("the agent answers %.50s, without a result", response.Status)
	}
	return textOf(reply.Result), nil
}

// positional turns named arguments into a list. It ends at the last one that was given, so that those after it keep
// their defaults.
func positional(arguments json.RawMessage, names []string) (json.RawMessage, error) {
	var byName map[string]json.RawMessage
	if err := json.Unmarshal(arguments, &byName); err != nil {
		return nil, err
	}
	values := make([]json.RawMessage, len(names))
	given := 0
	for i, name := range names {
		values[i] = byName[name]
		if values[i] != nil {
			given = i + 1
		}
	}
	return json.Marshal(values[:given])
}

// textOf returns a string without its quotes, and any other value as JSON.
func textOf(value json.RawMessage) string {
	var text string
	if bytes.HasPrefix(value, []byte(`"`)) && json.Unmarshal(value, &text) == nil {
		return text
	}
	return string(value)
}

// Package openenv makes an OpenEnv server an environment. Each episode has a WebSocket of its own, for which the
// server makes an instance. Its HTTP routes keep no state, so they serve only to read the schema of its actions.
package openenv

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/rltool/rltool/dataset/problem"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/tools/peer"
	"github.com/rltool/rltool/rollout"
)

// Options bound the waits for a server.
type Options struct {
	// StepTimeout bounds an action. StartTimeout bounds a reset, and the wait for a server that others have filled.
	StepTimeout, StartTimeout time.Duration
	// Notice tells the user something.
	Notice func(string)
}

// An Env is an OpenEnv server.
type Env struct {
	Options
	// url has no key, so it may be shown.
	url    string
	client *http.Client
	action actionType
	places *places
}

// IsURL reports whether a value of --env names a server.
func IsURL(name string) bool {
	scheme, _, found := strings.Cut(strings.ToLower(name), "://")
	return found && (scheme == "http" || scheme == "https" || scheme == "ws" || scheme == "wss")
}

// ParseAddress reads a server's URL, and refuses one that may hold a key.
func ParseAddress(name string) (peer.Address, error) {
	if strings.HasPrefix(strings.ToLower(name), "ws") {
		name = "http" + name[len("ws"):]
	}
	return peer.ParseAddress(peer.EnvKind, name)
}

// Open reads what kind of actions the server takes. It opens no connection, so it takes none of the server's places.
func Open(ctx context.Context, name string, o Options) (*Env, error) {
	address, err := ParseAddress(name)
	if err != nil {
		return nil, err
	}
	if err := address.CheckVariables(); err != nil {
		return nil, err
	}
	e := &Env{Options: o, client: &http.Client{Transport: address.Transport(http.DefaultTransport)}}
	e.url = strings.TrimSuffix(strings.TrimSuffix(address.URL.String(), "/"), "/ws")
	// A redirect could take the rows to another host.
	e.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	e.places = newPlaces(o.StartTimeout, func() {
		o.Notice("The OpenEnv server is full, so episodes wait for a place. " +
			"To run more at once, raise max_concurrent_envs in its create_app.")
	})
	if e.action, err = e.readActionType(ctx); err != nil {
		return nil, usage.Errorf("--env %s: %w", e.url, err)
	}
	return e, nil
}

func (e *Env) readActionType(ctx context.Context) (actionType, error) {
	ctx, cancel := context.WithTimeout(ctx, e.StartTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, e.url+"/schema", nil)
	if err != nil {
		return actionType{}, err
	}
	response, err := e.client.Do(request)
	if err != nil {
		return actionType{}, fmt.Errorf("%w; check that the server is running at this URL", err)
	}
	defer response.Body.Close()
	var schemas struct{ Action *actionType }
	err = json.NewDecoder(io.LimitReader(response.Body, maxMessageBytes)).Decode(&schemas)
	if err != nil || schemas.Action == nil {
		return actionType{}, fmt.Errorf("GET /schema gave %s and no schema of actions; "+
			"give the URL of an OpenEnv server, such as http://127.0.0.1:8000", response.Status)
	}
	return schemas.Action.withoutMetadata(), nil
}

// Reset waits for a place on the server, and resets the instance there with the row's columns and the seed.
func (e *Env) Reset(ctx context.Context, p problem.Problem, seed uint64) (rollout.World, error) {
	w := &world{env: e}
	var first result
	err := e.places.take(ctx, func() (err error) {
		first, err = w.connect(ctx, resetArguments(p, seed))
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("the OpenEnv server %s: %w", e.url, err)
	}
	observation := first.firstText()
	if !e.action.callsTools() {
		observation = strings.Trim(observation+"\n\n"+e.action.instructions(), "\n")
	}
	if p.Question != "" && observation != "" {
		observation = "\n\n" + observation
	}
	w.prompt = rollout.Opening(p, observation)
	return w, nil
}

// resetArguments has every column, since the server may need the gold to judge. It passes over those that its
// reset does not take.
func resetArguments(p problem.Problem, seed uint64) map[string]any {
	arguments := map[string]any{}
	if p.Question != "" {
		arguments["question"] = p.Question
	}
	for _, column := range p.Columns {
		arguments[column.Name] = column.Value
	}
	arguments["seed"] = seed
	return arguments
}

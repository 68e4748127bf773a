// Package chatapi offers a model through OpenAI's chat API.
package chatapi

import (
	"context"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/rltool/rltool/internal/base/loopback"
	"github.com/rltool/rltool/rollout"
)

const mostRequestBytes = 8 << 20

// A Model is a policy under a name. System and MaxTokens apply where a request has none.
type Model struct {
	Name, System string
	MaxTokens    int
	Think        bool
	// AnyName answers to every model's name, and passes over the sampling settings that it does not serve.
	AnyName bool
	Policy  Policy
}

// A Policy draws a reply, and passes its content to write as it comes.
type Policy interface {
	Stream(ctx context.Context, call rollout.Call, write func(string)) (rollout.Turn, error)
}

// Refusal makes a policy's error one that a client does not try again.
func Refusal(err error) error { return &failure{status: http.StatusBadRequest, Message: err.Error()} }

// A failure is an error as OpenAI shapes it.
type failure struct {
	status  int
	Message string  `json:"message"`
	Type    string  `json:"type"`
	Param   *string `json:"param"`
	Code    *string `json:"code"`
}

func (f *failure) Error() string { return f.Message }

func failureOf(err error) *failure {
	f, known := errors.AsType[*failure](err)
	if !known {
		f = &failure{status: http.StatusInternalServerError, Message: err.Error()}
	}
	if refused, ok := errors.AsType[interface {
		error
		Status() int
	}](err); ok && refused.Status() == http.StatusBadRequest {
		f.status, f.Message = http.StatusBadRequest, refused.Error()
	}
	if errors.Is(err, rollout.ErrContextFull) {
		f.Code = new("context_length_exceeded")
	}
	if f.Type = "invalid_request_error"; f.status == http.StatusInternalServerError {
		f.Type = "server_error"
	}
	return f
}

type answerer func(http.ResponseWriter, *http.Request) (reply any, err error)

// Handler serves the model, and any further routes. With a key, every call must bear it, except for a [Document].
// Without one, only this machine's programs are served.
func Handler(m Model, key string, routes ...Route) http.Handler {
	mux := http.NewServeMux()
	handle := func(pattern string, answer answerer) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			var reply any
			err := admit(r, key)
			if err == nil {
				reply, err = answer(w, r)
			}
			if reply == nil && err == nil {
				return
			}
			if w.Header().Set("Content-Type", "application/json"); err != nil {
				w.WriteHeader(failureOf(err).status)
				reply = object{"error": failureOf(err)}
			}
			_ = json.NewEncoder(w).Encode(reply) // the client has gone
		})
	}
	for _, route := range routes {
		if route.public && key != "" {
			mux.Handle(route.pattern, route.handler)
			continue
		}
		handle(route.pattern, func(w http.ResponseWriter, r *http.Request) (any, error) {
			route.handler.ServeHTTP(w, r)
			return nil, nil
		})
	}
	listed := object{"id": m.Name, "object": "model", "created": time.Now().Unix(), "owned_by": "rltool"}
	handle("POST /v1/chat/completions", m.chat)
	handle("GET /v1/models", func(http.ResponseWriter, *http.Request) (any, error) {
		return object{"object": "list", "data": []any{listed}}, nil
	})
	handle("GET /v1/models/{name...}", func(_ http.ResponseWriter, r *http.Request) (any, error) { return listed, m.is(r.PathValue("name")) })
	handle("GET /health", func(http.ResponseWriter, *http.Request) (any, error) { return object{"status": "ok"}, nil })
	handle("/", func(_ http.ResponseWriter, r *http.Request) (any, error) {
		return nil, &failure{status: http.StatusNotFound, Message: fmt.Sprintf("there is no %s %s; use POST /v1/chat/completions, or GET /v1/models", r.Method, r.URL.Path)}
	})
	return mux
}

func admit(r *http.Request, key string) error {
	if key != "" && subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+key)) != 1 {
		return &failure{status: http.StatusUnauthorized, Message: "the API key is missing or wrong", Code: new("invalid_api_key")}
	}
	if key == "" && (!loopback.Named(r) || new(http.CrossOriginProtection).Check(r) != nil) {
		return &failure{status: http.StatusForbidden, Message: "without RLTOOL_API_KEY this server answers only to localhost, and to no web page"}
	}
	return nil
}

func (m Model) is(name string) error {
	if name != m.Name && name != "" && !m.AnyName {
		return &failure{
			status: http.StatusNotFound, Param: new("model"), Code: new("model_not_found"),
			Message: fmt.Sprintf("the model %q does not exist; this server has %q", name, m.Name),
		}
	}
	return nil
}

func (m Model) chat(w http.ResponseWriter, r *http.Request) (any, error) {
	var request chatRequest
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, mostRequestBytes)).Decode(&request); errors.As(err, new(*http.MaxBytesError)) {
		return nil, &failure{status: http.StatusRequestEntityTooLarge, Message: "the request is over 8 MB; shorten the conversation"}
	} else if err != nil {
		return nil, &failure{status: http.StatusBadRequest, Message: "the body is not the JSON of a chat request: " + err.Error()}
	}
	call, err := request.call(m)
	if err = errors.Join(m.is(request.Model), err); err != nil {
		return nil, err
	}
	reply := newReply(w, m.Name)
	if !request.Stream {
		turn, err := m.Policy.Stream(r.Context(), call, func(string) {})
		return reply.whole(turn), err
	}
	turn, err := m.Policy.Stream(r.Context(), call, reply.sendText)
	if err != nil && !reply.begun {
		return nil, err
	}
	reply.sendEnd(turn, err, request.StreamOptions.IncludeUsage)
	return nil, nil
}

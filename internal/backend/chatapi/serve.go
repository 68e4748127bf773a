// Package chatapi offers a model through OpenAI's chat API.
package chatapi

import (
	"cmp"
	"context"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"time"

	"github.com/rltool/rltool/internal/base/loopback"
	"github.com/rltool/rltool/rollout"
)

const maxRequestBytes = 8 << 20

// A Model is a policy under a name. System, Tools and MaxTokens apply where a request has none.
type Model struct {
	Name, System string
	Tools        []rollout.ToolSpec
	MaxTokens    int
	Think        bool
	// AnyName answers to every model's name, and passes over the sampling settings that it does not serve.
	AnyName bool
	Policy  Policy
	// Others answer in the policy's place, where a request names one.
	Others map[string]Policy
	// Facts are further fields of the model's entry under /v1/models.
	Facts map[string]any
}

// A Policy draws a reply, and passes its content to write as it comes.
type Policy interface {
	Stream(ctx context.Context, call rollout.Call, write func(string)) (rollout.Turn, error)
}

// Refusal makes a policy's error one that a client does not try again.
func Refusal(err error) error { return &apiError{status: http.StatusBadRequest, Message: err.Error()} }

// An apiError is an error as OpenAI shapes it.
type apiError struct {
	status  int
	Message string  `json:"message"`
	Type    string  `json:"type"`
	Param   *string `json:"param"`
	Code    *string `json:"code"`
}

func (e *apiError) Error() string { return e.Message }

// An httpError is the reply of the server behind the policy, with a status other than success.
type httpError interface {
	error
	Status() int
}

// toAPIError gives any error its status, type and code. An error of no known kind is the server's own fault.
func toAPIError(err error) *apiError {
	e, ok := errors.AsType[*apiError](err)
	if !ok {
		e = &apiError{status: http.StatusInternalServerError, Message: err.Error()}
	}
	if upstream, ok := errors.AsType[httpError](err); ok && upstream.Status() == http.StatusBadRequest {
		e.status = http.StatusBadRequest
		e.Message = upstream.Error()
	}
	if errors.Is(err, rollout.ErrContextFull) {
		e.Code = new("context_length_exceeded")
	}
	e.Type = "invalid_request_error"
	if e.status == http.StatusInternalServerError {
		e.Type = "server_error"
	}
	return e
}

// A jsonHandler returns the body to send as JSON, or an error. It returns neither if it has replied itself.
type jsonHandler func(http.ResponseWriter, *http.Request) (body any, err error)

// Handler serves the model, and any further routes. With a key, every call must bear it, except for a [Document].
// Without one, only this machine's programs are served.
func Handler(m Model, key string, routes ...Route) http.Handler {
	mux := http.NewServeMux()
	handle := func(pattern string, handler jsonHandler) { mux.Handle(pattern, guarded(key, handler)) }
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
	modelCard := object{"id": m.Name, "object": "model", "created": time.Now().Unix(), "owned_by": "rltool"}
	maps.Copy(modelCard, m.Facts)
	handle("POST /v1/chat/completions", m.chat)
	handle("GET /v1/models", func(http.ResponseWriter, *http.Request) (any, error) {
		return object{"object": "list", "data": []any{modelCard}}, nil
	})
	handle("GET /v1/models/{name...}", func(_ http.ResponseWriter, r *http.Request) (any, error) {
		return modelCard, m.checkName(r.PathValue("name"))
	})
	handle("GET /health", func(http.ResponseWriter, *http.Request) (any, error) {
		return object{"status": "ok"}, nil
	})
	handle("/", notFound)
	return mux
}

func notFound(_ http.ResponseWriter, r *http.Request) (any, error) {
	message := fmt.Sprintf("there is no %s %s; use POST /v1/chat/completions, or GET /v1/models", r.Method, r.URL.Path)
	return nil, &apiError{status: http.StatusNotFound, Message: message}
}

// guarded calls a handler only for authorized requests, and writes what it returns.
func guarded(key string, handler jsonHandler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var body any
		err := authorize(r, key)
		if err == nil {
			body, err = handler(w, r)
		}
		if body == nil && err == nil {
			return
		}
		w.Header().Set("Content-Type", "application/json")
		if err != nil {
			apiErr := toAPIError(err)
			w.WriteHeader(apiErr.status)
			body = object{"error": apiErr}
		}
		_ = json.NewEncoder(w).Encode(body) // it fails only if the client has gone
	}
}

// authorize demands the key. With no key, it demands a request to localhost that no web page has made.
func authorize(r *http.Request, key string) error {
	if key == "" {
		if !loopback.Named(r) || new(http.CrossOriginProtection).Check(r) != nil {
			return &apiError{
				status:  http.StatusForbidden,
				Message: "without RLTOOL_API_KEY this server answers only to localhost, and to no web page",
			}
		}
		return nil
	}
	if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+key)) != 1 {
		return &apiError{
			status:  http.StatusUnauthorized,
			Message: "the API key is missing or wrong",
			Code:    new("invalid_api_key"),
		}
	}
	return nil
}

// checkName refuses a request for another model. A request may leave the name out.
func (m Model) checkName(name string) error {
	if name == m.Name || name == "" || m.AnyName {
		return nil
	}
	return &apiError{
		status:  http.StatusNotFound,
		Message: fmt.Sprintf("the model %q does not exist; this server has %q", name, m.Name),
		Param:   new("model"),
		Code:    new("model_not_found"),
	}
}

func decodeRequest(w http.ResponseWriter, r *http.Request) (request chatRequest, err error) {
	err = json.NewDecoder(http.MaxBytesReader(w, r.Body, maxRequestBytes)).Decode(&request)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return request, &apiError{
			status:  http.StatusRequestEntityTooLarge,
			Message: "the request is over 8 MB; shorten the conversation",
		}
	}
	if err != nil {
		return request, &apiError{
			status:  http.StatusBadRequest,
			Message: "the body is not the JSON of a chat request: " + err.Error(),
		}
	}
	return request, nil
}

// chat serves one chat completion.
func (m Model) chat(w http.ResponseWriter, r *http.Request) (any, error) {
	request, err := decodeRequest(w, r)
	if err != nil {
		return nil, err
	}
	call, callErr := request.toCall(m)
	if err := errors.Join(m.checkName(request.Model), callErr); err != nil {
		return nil, err
	}
	policy := cmp.Or(m.Others[request.Model], m.Policy)
	reply := newReply(w, m.Name)
	if !request.Stream {
		turn, err := policy.Stream(r.Context(), call, func(string) {})
		return reply.completion(turn), err
	}
	turn, err := policy.Stream(r.Context(), call, reply.sendText)
	if err != nil && !reply.started {
		return nil, err
	}
	reply.sendEnd(turn, err, request.StreamOptions.IncludeUsage)
	return nil, nil
}

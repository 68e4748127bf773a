package chatapi

import (
	"context"
	"encoding/json"
	"net/http"

	"github.com/rltool/rltool/rollout"
)

// An Agent is what other protocols publish beside the chat API.
type Agent struct {
	Name, Description string
	NeedsKey          bool
	Answer            Answer
}

// An Answer returns the reply to a question, and the conversation to go on from.
type Answer func(
	ctx context.Context, history []rollout.Message, question string,
) (reply string, continued []rollout.Message, err error)

// A Route is a path that another protocol adds to the server. [Endpoint] and [Document] make one.
type Route struct {
	pattern string
	handler http.Handler
	// public routes need no key, since they are how a client learns that it needs one.
	public bool
}

// Endpoint takes calls under the same key, protections and size limit as the chat API.
func Endpoint(path string, handler http.Handler) Route {
	return Route{pattern: "POST " + path, handler: http.MaxBytesHandler(handler, maxRequestBytes)}
}

// Document publishes JSON that refers to this server by the origin at which the client reached it,
// so that it holds for localhost as for 127.0.0.1, and behind a proxy.
func Document(path string, content func(origin string) any) Route {
	serve := func(w http.ResponseWriter, r *http.Request) {
		scheme := "http"
		if r.Header.Get("X-Forwarded-Proto") == "https" {
			scheme = "https"
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(content(scheme + "://" + r.Host)) // it fails only if the client has gone
	}
	return Route{pattern: "GET " + path, handler: http.HandlerFunc(serve), public: true}
}

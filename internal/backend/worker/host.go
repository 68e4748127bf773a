package worker

import (
	"bytes"
	"context"
	"crypto/subtle"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/rltool/rltool/internal/base/display"
	"github.com/rltool/rltool/internal/base/python"
	"github.com/rltool/rltool/internal/base/usage"
)

// A Host runs a worker for one other machine at a time.
type Host struct {
	Token string
	// Python, Ranks and TrustRemoteCode are set on this machine, and not by the run that connects.
	Python          string
	Ranks           Ranks
	TrustRemoteCode bool
	Show            *display.Display

	// busy holds a value while a session is open, and session then has its routes.
	busy    chan struct{}
	session atomic.Pointer[http.ServeMux]
}

// A displayWriter puts the worker's log among the host's own lines, since there is no run folder here.
type displayWriter struct{ *display.Display }

func (l displayWriter) Write(p []byte) (int, error) {
	l.Printf("%s", bytes.TrimRight(p, "\n"))
	return len(p), nil
}

// A sessionRequest opens a session.
type sessionRequest struct {
	// Scripts is the digest of the Python source. That defines the protocol, so both sides must have the same.
	Scripts string
	Config  Config
}

// A new session waits this long for the last one to end, since a run that restarts may come back before it has.
const handOverTimeout = 20 * time.Second

// Handler serves sessions. Wait for its requests to end, since each stops its worker.
func (h *Host) Handler() http.Handler {
	h.busy = make(chan struct{}, 1)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		session := h.session.Load()
		switch {
		case subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+h.Token)) != 1:
			http.Error(w, "$"+TokenVariable+" differs from the worker's", http.StatusUnauthorized)
		case r.URL.Path == "/session":
			h.serveSession(w, r)
		case session == nil:
			http.Error(w, "the session has ended", http.StatusGone)
		default:
			session.ServeHTTP(w, r)
		}
	})
}

// Wait returns once no session is open.
func (h *Host) Wait() { h.busy <- struct{}{} }

// serveSession runs a worker for as long as the request stays open.
func (h *Host) serveSession(out http.ResponseWriter, r *http.Request) {
	var request sessionRequest
	// The request's context notices a hang-up only once the whole body has been read.
	body, err := io.ReadAll(http.MaxBytesReader(out, r.Body, 1<<20))
	if err != nil || json.Unmarshal(body, &request) != nil || request.Scripts != python.Digest() {
		http.Error(out, "it is another release of rltool; install the same one on both machines", http.StatusBadRequest)
		return
	}
	if request.Config.TrustRemoteCode && !h.TrustRemoteCode {
		http.Error(out, "give rltool worker --trust-remote-code too", http.StatusForbidden)
		return
	}
	select {
	case h.busy <- struct{}{}:
		defer func() { <-h.busy }()
	case <-time.After(handOverTimeout):
		http.Error(out, "it is busy with another run", http.StatusConflict)
		return
	}
	send := func(event sessionEvent) {
		// These fail only after a hang-up, which ends the context too.
		_ = json.NewEncoder(out).Encode(event)
		_ = http.NewResponseController(out).Flush()
	}
	config := request.Config
	config.Learner = ""
	config.Python = h.Python
	config.Ranks = h.Ranks
	h.Show.Printf("A run has connected from %s", r.RemoteAddr)
	err = h.run(r.Context(), config, send)
	if r.Context().Err() != nil {
		h.Show.Printf("The run has left")
		return
	}
	h.Show.Printf("%v", err)
	if usage.Is(err) {
		send(sessionEvent{Refusal: err.Error()})
	} else {
		send(sessionEvent{Failure: err.Error()})
	}
}

// run starts a worker, sends the event that says so, and returns why the worker ended.
func (h *Host) run(ctx context.Context, config Config, send func(sessionEvent)) error {
	if err := config.Check(); err != nil {
		return err
	}
	disk, err := os.MkdirTemp("", "rltool-worker-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(disk)
	w, ctx, err := Start(ctx, config, h.Show, displayWriter{h.Show})
	if err != nil {
		return err
	}
	defer w.Stop()
	transport := &http.Transport{MaxIdleConnsPerHost: 1024, IdleConnTimeout: 4 * time.Second}
	defer transport.CloseIdleConnections()
	h.session.Store(sessionRoutes(w, disk, transport))
	defer h.session.Store(nil)
	send(sessionEvent{Info: &w.Info})
	<-ctx.Done()
	return context.Cause(ctx)
}

// sessionRoutes passes calls on to the worker, and moves folders to and from disk, a temporary folder.
func sessionRoutes(w *Worker, disk string, transport http.RoundTripper) *http.ServeMux {
	mux := http.NewServeMux()
	target, _ := url.Parse(w.url) // launch wrote it
	mux.Handle("/worker/", http.StripPrefix("/worker", &httputil.ReverseProxy{
		Transport: transport,
		ErrorLog:  log.New(io.Discard, "", 0),
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(target)
			r.Out.Header.Set("Authorization", "Bearer "+w.token)
		},
	}))
	pathOf := func(name string) string { return filepath.Join(disk, "folder-"+filepath.Base(name)) }
	var foldersMade atomic.Int64
	mux.HandleFunc("POST /folders", func(out http.ResponseWriter, r *http.Request) {
		_ = os.RemoveAll(pathOf(r.URL.Query().Get("instead"))) // or else it goes with the session
		name := fmt.Sprint(foldersMade.Add(1))
		if err := unpack(r.Body, pathOf(name)); err != nil {
			http.Error(out, err.Error(), http.StatusInternalServerError)
			return
		}
		_ = json.NewEncoder(out).Encode(map[string]string{"name": name, "path": pathOf(name)})
	})
	mux.HandleFunc("GET /folders/{name}", func(out http.ResponseWriter, r *http.Request) {
		if pack(out, pathOf(r.PathValue("name"))) != nil {
			panic(http.ErrAbortHandler) // so that a part is not taken for the whole
		}
	})
	return mux
}

// Follow runs a node's ranks under the orders of node 0, and again after each run, until the context ends.
func (h *Host) Follow(ctx context.Context) error {
	for {
		c, err := startChild(ctx, Config{Python: h.Python, Ranks: h.Ranks}, h.Show, displayWriter{h.Show})
		if err != nil {
			return err
		}
		h.Show.Printf("Waiting for a run at %s", h.Ranks.Rendezvous)
		for c.Receive(ctx, new(any)) == nil {
			// The only message is a refusal, which node 0 reports too. This waits for the ranks to end.
		}
		c.Stop()
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(time.Second):
		}
	}
}

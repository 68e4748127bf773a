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
	// Python, Ranks and TrustRemoteCode are this machine's to say.
	Python          string
	Ranks           Ranks
	TrustRemoteCode bool
	Show            *display.Display

	turn    chan struct{}
	session atomic.Pointer[http.ServeMux]
}

// A shownLog puts the worker's log among the host's own lines, since there is no run folder here.
type shownLog struct{ *display.Display }

func (l shownLog) Write(p []byte) (int, error) {
	l.Printf("%s", bytes.TrimRight(p, "\n"))
	return len(p), nil
}

// An order opens a session. The two sides speak the protocol of their Python source, so that must be the same.
type order struct {
	Scripts string
	Config  Config
}

// A run that starts again may come before its last session has been cleared away.
const handOver = 20 * time.Second

// Handler serves sessions. Wait for its requests to end, since each stops its worker.
func (h *Host) Handler() http.Handler {
	h.turn = make(chan struct{}, 1)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch session := h.session.Load(); {
		case subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+h.Token)) != 1:
			http.Error(w, "$"+TokenVariable+" differs from the worker's", http.StatusUnauthorized)
		case r.URL.Path == "/session":
			h.open(w, r)
		case session == nil:
			http.Error(w, "the session has ended", http.StatusGone)
		default:
			session.ServeHTTP(w, r)
		}
	})
}

// Wait returns once no session is open.
func (h *Host) Wait() { h.turn <- struct{}{} }

func (h *Host) open(out http.ResponseWriter, r *http.Request) {
	var o order
	body, err := io.ReadAll(http.MaxBytesReader(out, r.Body, 1<<20)) // only then does the context notice a hang-up
	if err != nil || json.Unmarshal(body, &o) != nil || o.Scripts != python.Digest() {
		http.Error(out, "it is another release of rltool; install the same one on both machines", http.StatusBadRequest)
		return
	}
	if o.Config.TrustRemoteCode && !h.TrustRemoteCode {
		http.Error(out, "give rltool worker --trust-remote-code too", http.StatusForbidden)
		return
	}
	select {
	case h.turn <- struct{}{}:
		defer func() { <-h.turn }()
	case <-time.After(handOver):
		http.Error(out, "it is busy with another run", http.StatusConflict)
		return
	}
	tell := func(n news) {
		_, _ = json.NewEncoder(out).Encode(n), http.NewResponseController(out).Flush() // a hang-up ends the context
	}
	o.Config.Learner, o.Config.Python, o.Config.Ranks = "", h.Python, h.Ranks
	h.Show.Printf("A run has connected from %s", r.RemoteAddr)
	if err := h.run(r.Context(), o.Config, tell); r.Context().Err() != nil {
		h.Show.Printf("The run has left")
	} else if h.Show.Printf("%v", err); usage.Is(err) {
		tell(news{Refusal: err.Error()})
	} else {
		tell(news{Failure: err.Error()})
	}
}

// run returns why the worker ended.
func (h *Host) run(ctx context.Context, config Config, tell func(news)) error {
	if err := config.Check(); err != nil {
		return err
	}
	disk, err := os.MkdirTemp("", "rltool-worker-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(disk)
	w, ctx, err := Start(ctx, config, h.Show, shownLog{h.Show})
	if err != nil {
		return err
	}
	defer w.Stop()
	transport := &http.Transport{MaxIdleConnsPerHost: 1024, IdleConnTimeout: 4 * time.Second}
	defer transport.CloseIdleConnections()
	h.session.Store(sessionRoutes(w, disk, transport))
	defer h.session.Store(nil)
	tell(news{Info: &w.Info})
	<-ctx.Done()
	return context.Cause(ctx)
}

func sessionRoutes(w *Worker, disk string, transport http.RoundTripper) *http.ServeMux {
	mux := http.NewServeMux()
	target, _ := url.Parse(w.url) // launch wrote it
	mux.Handle("/worker/", http.StripPrefix("/worker", &httputil.ReverseProxy{
		Transport: transport, ErrorLog: log.New(io.Discard, "", 0),
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(target)
			r.Out.Header.Set("Authorization", "Bearer "+w.token)
		},
	}))
	within := func(name string) string { return filepath.Join(disk, "folder-"+filepath.Base(name)) }
	var made atomic.Int64
	mux.HandleFunc("POST /folders", func(out http.ResponseWriter, r *http.Request) {
		_ = os.RemoveAll(within(r.URL.Query().Get("instead"))) // or else it goes with the session
		name := fmt.Sprint(made.Add(1))
		if err := unpack(r.Body, within(name)); err != nil {
			http.Error(out, err.Error(), http.StatusInternalServerError)
			return
		}
		_ = json.NewEncoder(out).Encode(map[string]string{"name": name, "path": within(name)})
	})
	mux.HandleFunc("GET /folders/{name}", func(out http.ResponseWriter, r *http.Request) {
		if pack(out, within(r.PathValue("name"))) != nil {
			panic(http.ErrAbortHandler) // so that a part is not taken for the whole
		}
	})
	return mux
}

// Follow runs a node's ranks under the orders of node 0, and again after each run, until the context ends.
func (h *Host) Follow(ctx context.Context) error {
	for {
		c, err := startChild(ctx, Config{Python: h.Python, Ranks: h.Ranks}, h.Show, shownLog{h.Show})
		if err != nil {
			return err
		}
		h.Show.Printf("Waiting for a run at %s", h.Ranks.Rendezvous)
		for c.Receive(ctx, new(any)) == nil { // a refusal, which node 0 reports too
		}
		c.Stop()
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(time.Second):
		}
	}
}

package worker

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/rltool/rltool/internal/base/display"
	"github.com/rltool/rltool/internal/base/python"
	"github.com/rltool/rltool/internal/base/usage"
)

// TokenVariable holds the secret that both machines must know.
const TokenVariable = "RLTOOL_WORKER_TOKEN"

// A remote is a worker that a Host runs for as long as one request stays open.
type remote struct {
	url, token string
	http       http.Client
	hangUp     context.CancelFunc
	exited     chan struct{}
	cause      error

	mu sync.Mutex
	// copies are the folders that the host holds, with the least recently used first.
	copies []remoteCopy
}

// A remoteCopy is a folder on the host that stands for a local one.
type remoteCopy struct {
	local string
	// name is how the host's routes know it, and path is where the worker finds it.
	name, path string
}

// The host keeps this many folders, which covers the adapters in use at one time. An older one is sent again.
const keptCopies = 4

// A sessionEvent is a line of a session's reply. The first says how the start went, and the second how the worker
// ended.
type sessionEvent struct {
	Info             *Info  `json:",omitempty"`
	Refusal, Failure string `json:",omitempty"`
}

// attach opens a session on a Host, and waits until its worker serves.
func (w *Worker) attach(ctx context.Context, show *display.Display) error {
	r := &remote{
		url:    strings.TrimRight(w.config.Learner, "/"),
		token:  os.Getenv(TokenVariable),
		exited: make(chan struct{}),
	}
	r.http.Transport = &http.Transport{DisableKeepAlives: true, Proxy: http.ProxyFromEnvironment}
	ctx, r.hangUp = context.WithCancel(ctx)
	request, err := json.Marshal(sessionRequest{Scripts: python.Digest(), Config: w.config})
	if err != nil {
		return err
	}
	show.Printf("Loading %s on %s", w.Model, r.url)
	session, err := r.do(ctx, http.MethodPost, "/session", bytes.NewReader(request))
	if err != nil {
		r.hangUp()
		return err
	}
	events := json.NewDecoder(session)
	info, err := r.readEvent(events)
	go func() {
		defer close(r.exited)
		defer session.Close()
		_, r.cause = r.readEvent(events)
	}()
	// These are set even after an error, so that Stop ends the session.
	w.process = r
	w.files = r
	w.url = r.url + "/worker"
	w.token = r.token
	if usage.Is(err) {
		return err
	}
	if err != nil {
		return lostError{err}
	}
	w.Info = info
	return nil
}

// readEvent waits for the session's next event. Any event but a successful start is an error.
func (r *remote) readEvent(events *json.Decoder) (Info, error) {
	var event sessionEvent
	if err := events.Decode(&event); err != nil {
		return Info{}, r.Failure(fmt.Sprintf("has hung up (%v)", err))
	}
	switch {
	case event.Refusal != "":
		return Info{}, usage.Errorf("on %s, %s", r.url, event.Refusal)
	case event.Info == nil:
		return Info{}, fmt.Errorf("on %s, %s", r.url, event.Failure)
	}
	return *event.Info, nil
}

func (r *remote) Exited() <-chan struct{}   { return r.exited }
func (r *remote) Ended() error              { return r.cause }
func (r *remote) Failure(what string) error { return errors.New("the worker at " + r.url + " " + what) }

func (r *remote) Stop() {
	r.hangUp()
	<-r.exited
}

// do sends a request to the host, and returns the body of a successful reply.
func (r *remote) do(ctx context.Context, method, route string, body io.Reader) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, r.url+route, body)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+r.token)
	response, err := r.http.Do(request)
	if err != nil {
		return nil, fmt.Errorf("%w; is rltool worker running there?", err)
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	defer response.Body.Close()
	reason, _ := io.ReadAll(io.LimitReader(response.Body, 500))
	return nil, usage.Errorf("--learner %s: %s (HTTP %d)", r.url, bytes.TrimSpace(reason), response.StatusCode)
}

func (r *remote) send(ctx context.Context, folder string) (string, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if i := slices.IndexFunc(r.copies, func(c remoteCopy) bool { return c.local == folder }); i >= 0 {
		c := r.copies[i]
		r.copies = append(slices.Delete(r.copies, i, i+1), c) // it is now the most recently used
		return c.path, nil
	}
	archive, packer := io.Pipe()
	go func() { packer.CloseWithError(pack(packer, folder)) }()
	c, err := r.create(ctx, folder, archive)
	return c.path, err
}

func (r *remote) receive(ctx context.Context, folder string, write func(path string) error) error {
	r.mu.Lock()
	c, err := r.create(ctx, folder, http.NoBody)
	r.mu.Unlock()
	if err != nil {
		return err
	}
	if err := write(c.path); err != nil {
		return err
	}
	archive, err := r.do(ctx, http.MethodGet, "/folders/"+c.name, nil)
	if err != nil {
		return err
	}
	defer archive.Close()
	return unpack(archive, folder)
}

// create makes a folder on the host that stands for a local one. If the host then holds too many, the least
// recently used is removed. The caller holds r.mu.
func (r *remote) create(ctx context.Context, folder string, archive io.Reader) (remoteCopy, error) {
	route := "/folders"
	r.copies = slices.DeleteFunc(r.copies, func(c remoteCopy) bool { return c.local == folder })
	if len(r.copies) == keptCopies {
		route += "?instead=" + r.copies[0].name
		r.copies = r.copies[1:]
	}
	reply, err := r.do(ctx, http.MethodPost, route, archive)
	if err != nil {
		return remoteCopy{}, err
	}
	defer reply.Close()
	var made struct{ Name, Path string }
	if err := json.NewDecoder(reply).Decode(&made); err != nil {
		return remoteCopy{}, err
	}
	c := remoteCopy{local: folder, name: made.Name, path: made.Path}
	r.copies = append(r.copies, c)
	return c, nil
}

// Package peer reaches another agent over HTTP, and no address but those that the user named.
package peer

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/rltool/rltool/internal/usage"
)

const documentTimeout = 30 * time.Second

// A Peer is an item of --tools such as "a2a:https://example.com#name=shop&also=https://api.example.com".
type Peer struct {
	URL *url.URL
	// Name, if set, stands for the agent's own in the names of tools.
	Name string
	// HTTP bears the key, refuses every origin that was not named, and marks an outage as rollout.ErrUnavailable.
	HTTP *http.Client
	// KeyVariable is the environment variable that holds the key.
	KeyVariable string

	kind      string
	origins   []string
	transport *http.Transport
}

// New reads what follows the colon. It contacts nothing, and the peer is to be closed after use.
func New(kind, argument string) (*Peer, error) {
	p := &Peer{kind: kind, KeyVariable: strings.ToUpper(kind) + "_API_KEY"}
	address, fragment, _ := strings.Cut(argument, "#")
	options, err := url.ParseQuery(fragment)
	if err != nil {
		return nil, usage.Errorf("the options of %s:URL must be written as #name=NAME&also=ORIGIN: %w", kind, err)
	}
	for option := range options {
		if option != "name" && option != "also" {
			return nil, usage.Unknown("option of "+kind+":URL", option, "name", "also")
		}
	}
	for _, named := range append([]string{address}, options["also"]...) {
		u, err := url.Parse(named)
		if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
			return nil, usage.Errorf("--tools %s: needs a whole URL, such as %[1]s:http://127.0.0.1:8000", kind)
		}
		if u.User != nil {
			return nil, usage.Errorf("an agent's URL is stored and shown, so it may hold no password; put a token in %s", p.KeyVariable)
		}
		p.URL, p.origins = cmp.Or(p.URL, u), append(p.origins, origin(u))
	}
	p.Name, p.transport = options.Get("name"), http.DefaultTransport.(*http.Transport).Clone()
	// A POST is not sent again if the server has just closed its connection, which uvicorn does after five idle seconds.
	p.transport.IdleConnTimeout, p.transport.MaxIdleConnsPerHost = 2*time.Second, 32
	p.HTTP = &http.Client{Transport: roundTripper(p.exchange)}
	return p, nil
}

// Close drops its idle connections.
func (p *Peer) Close() { p.transport.CloseIdleConnections() }

// Key returns the bearer token, or "".
func (p *Peer) Key() string { return os.Getenv(p.KeyVariable) }

func origin(u *url.URL) string {
	port := cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
	return u.Scheme + "://" + net.JoinHostPort(strings.ToLower(u.Hostname()), port)
}

// Resolve returns the address that a document at base refers to, if that is on an origin that the user named.
func (p *Peer) Resolve(base *url.URL, reference string) (*url.URL, error) {
	u, err := base.Parse(reference)
	if err != nil || reference == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, usage.Errorf("%.200q is not an HTTP address", reference)
	}
	return u, p.admit(u)
}

func (p *Peer) admit(u *url.URL) error {
	if slices.Contains(p.origins, origin(u)) {
		return nil
	}
	return usage.Errorf("%.200s is not an address that you named; if you trust it, write %s:URL#also=%[1]s", origin(u), p.kind)
}

// Read decodes a JSON document, and returns its address after any redirects.
func (p *Peer) Read(ctx context.Context, address *url.URL, document any) (*url.URL, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, documentTimeout, outage(fmt.Errorf("no reply within %v", documentTimeout)))
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, err
	}
	response, err := p.HTTP.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, usage.Errorf("%.200s answers %.50s", address, response.Status)
	}
	body, _ := io.ReadAll(response.Body) // it is in memory
	if err := json.Unmarshal(body, document); err != nil {
		return nil, usage.Errorf("%.200s is not the JSON that %s describes: %w", address, strings.ToUpper(p.kind), err)
	}
	return response.Request.URL, nil
}

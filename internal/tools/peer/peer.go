// Package peer reaches another agent or a tool's server over HTTP, and gives its key to no other.
package peer

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/rltool/rltool/internal/base/secret"
	"github.com/rltool/rltool/internal/base/usage"
)

const documentTimeout = 30 * time.Second

// A Peer is an agent at an address.
type Peer struct {
	Address
	// HTTP sends the key, refuses every origin that was not named, and marks an outage as rollout.ErrUnavailable.
	HTTP *http.Client

	transport *http.Transport
}

// New reads what follows the colon. It contacts nothing, and the peer is to be closed after use.
func New(kind, argument string) (*Peer, error) {
	address, err := ParseAddress(kind, argument)
	if err != nil {
		return nil, err
	}
	if err := address.CheckVariables(); err != nil {
		return nil, err
	}
	p := &Peer{Address: address, transport: http.DefaultTransport.(*http.Transport).Clone()}
	// A POST is not sent again if the server has just closed its connection, which uvicorn does after five idle
	// seconds. So idle connections are dropped before that.
	p.transport.IdleConnTimeout = 2 * time.Second
	p.transport.MaxIdleConnsPerHost = 32
	p.HTTP = &http.Client{Transport: roundTripper(p.roundTrip)}
	return p, nil
}

// Close drops its idle connections.
func (p *Peer) Close() { p.transport.CloseIdleConnections() }

// Resolve returns the address that a document at base refers to, if that is on an origin that the user named.
func (p *Peer) Resolve(base *url.URL, reference string) (*url.URL, error) {
	u, err := base.Parse(reference)
	if err != nil || reference == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, usage.Errorf("%.200q is not an HTTP address", reference)
	}
	return u, p.checkOrigin(u)
}

func (p *Peer) checkOrigin(u *url.URL) error {
	origin := secret.Origin(u)
	if slices.Contains(p.origins, origin) {
		return nil
	}
	return usage.Errorf("%.200s is not an address that you named; if you trust it, write %s:URL#also=%[1]s",
		origin, p.kind)
}

// Read decodes a JSON document, and returns its address after any redirects.
func (p *Peer) Read(ctx context.Context, address *url.URL, document any) (*url.URL, error) {
	timedOut := outage(fmt.Errorf("no reply within %v", documentTimeout))
	ctx, cancel := context.WithTimeoutCause(ctx, documentTimeout, timedOut)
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

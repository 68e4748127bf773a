package peer

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"

	"github.com/rltool/rltool/rollout"
)

const maxReplyBytes = 8 << 20

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

func outage(cause error) error { return fmt.Errorf("%w: %w", rollout.ErrUnavailable, cause) }

// roundTrip sends each request, including those of redirects. It reads the whole reply, so that one that breaks off
// counts as an outage.
func (p *Peer) roundTrip(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	if err := p.checkOrigin(request.URL); err != nil {
		return nil, outage(err)
	}
	response, err := p.Send(p.transport, request)
	if err != nil { // a missing key counts too: no call could succeed, so the model is not to blame
		return nil, cmp.Or(context.Cause(ctx), outage(err))
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes+1))
	switch {
	case err != nil:
		return nil, cmp.Or(context.Cause(ctx), outage(err))
	case len(body) > maxReplyBytes:
		return nil, fmt.Errorf("the reply is over %d MB", maxReplyBytes>>20)
	case isDown(request.Method, response.StatusCode, body):
		return nil, outage(fmt.Errorf("the agent answers %.50s", response.Status))
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, nil
}

// isDown reports whether a response means that the agent is unavailable, and not that one call failed.
func isDown(method string, status int, body []byte) bool {
	// A GET that finds nothing is no outage, since the document may be looked for elsewhere.
	noRoute := status == http.StatusNotFound || status == http.StatusMethodNotAllowed
	if status == http.StatusInternalServerError || noRoute && method == http.MethodPost {
		return !json.Valid(body) // JSON is the agent's own report on the call
	}
	return status > http.StatusNotImplemented ||
		status == http.StatusTooManyRequests ||
		status == http.StatusRequestTimeout
}

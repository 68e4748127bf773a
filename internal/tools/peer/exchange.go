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

const mostReplyBytes = 8 << 20

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

func outage(cause error) error { return fmt.Errorf("%w: %w", rollout.ErrUnavailable, cause) }

// exchange sees each redirect too. It reads the whole reply, so that one that breaks off is known for an outage.
func (p *Peer) exchange(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	if err := p.admit(request.URL); err != nil {
		return nil, outage(err)
	}
	response, err := p.Send(p.transport, request)
	if err != nil { // also for want of a key: no call could succeed, so the model is not to blame
		return nil, cmp.Or(context.Cause(ctx), outage(err))
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, mostReplyBytes+1))
	switch {
	case err != nil:
		return nil, cmp.Or(context.Cause(ctx), outage(err))
	case len(body) > mostReplyBytes:
		return nil, fmt.Errorf("the reply is over %d MB", mostReplyBytes>>20)
	case isDown(request.Method, response.StatusCode, body):
		return nil, outage(fmt.Errorf("the agent answers %.50s", response.Status))
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, nil
}

// isDown takes an error with JSON for the agent's own report on one call. A document that is not found may be looked for elsewhere.
func isDown(method string, status int, body []byte) bool {
	if noRoute := status == http.StatusNotFound || status == http.StatusMethodNotAllowed; status == http.StatusInternalServerError || noRoute && method == http.MethodPost {
		return !json.Valid(body)
	}
	return status > http.StatusNotImplemented || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout
}

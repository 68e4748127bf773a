package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/segmentio/encoding/json"

	"github.com/rltool/rltool/rollout"
)

// An httpError is a status other than 200, with the server's own message.
type httpError struct {
	status     int
	message    string
	retryAfter time.Duration
}

func (r httpError) Error() string { return fmt.Sprintf("%.500s (HTTP %d)", r.message, r.status) }

// withKeyAdvice adds the way to give a key to the error of a server that wants one.
func (c *Client) withKeyAdvice(err error) error {
	refused, _ := errors.AsType[httpError](err)
	if refused.status != http.StatusUnauthorized || strings.HasSuffix(err.Error(), c.config.KeyAdvice) {
		return err
	}
	return fmt.Errorf("%w; %s", err, c.config.KeyAdvice)
}

func (r httpError) Status() int { return r.status }

func (r httpError) Is(target error) bool { return target == rollout.ErrContextFull && r.contextFull() }

func newHTTPError(response *http.Response, body []byte) httpError {
	var nested struct{ Error struct{ Message string } }
	_ = json.Unmarshal(body, &nested) // any other shape is quoted whole
	r := httpError{
		status:  response.StatusCode,
		message: cmp.Or(nested.Error.Message, strings.TrimSpace(string(body)), response.Status),
	}
	r.message = redactKey(r.message, strings.TrimPrefix(response.Request.Header.Get("Authorization"), "Bearer "))
	r.message = redactKey(r.message, response.Request.Header.Get("X-Api-Key"))
	after := response.Header.Get("Retry-After")
	if date, err := http.ParseTime(after); err == nil {
		r.retryAfter = time.Until(date)
	} else {
		r.retryAfter, _ = time.ParseDuration(after + "s")
	}
	return r
}

// redactKey hides the key in a server's message. Some servers echo it, and errors are stored.
func redactKey(text, key string) string {
	if len(key) < 8 {
		return text
	}
	return strings.ReplaceAll(text, key, "[the key]")
}

func (r httpError) temporary() bool {
	return r.status >= 500 || r.status == http.StatusTooManyRequests || r.status == http.StatusRequestTimeout
}

// contextFull matches on words, since the servers share no code for it.
func (r httpError) contextFull() bool {
	words := []string{"context length", "context size", "max_model_len", "maximum allowed length", "prompt is too long"}
	mentions := func(word string) bool { return strings.Contains(r.message, word) }
	return r.status == http.StatusBadRequest && slices.ContainsFunc(words, mentions)
}

// A server's Retry-After is honoured beyond Config.RetryFor, but for no longer than this in one call.
const maxRetryAfter = 2 * time.Minute

// retry repeats a failed attempt, unless the server has refused it with an error that will not pass.
func retry[T any](ctx context.Context, c *Client, attempt func(context.Context) (T, error)) (T, error) {
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval = 100 * time.Millisecond
	pauses.MaxInterval = 3 * time.Second
	var failingSince time.Time
	var askedToWait time.Duration // the sum of the server's Retry-After headers
	result, err := backoff.Retry(ctx, func() (T, error) {
		ctx := ctx
		if limit := c.config.Timeout; limit > 0 {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeoutCause(ctx, limit, fmt.Errorf("no reply within %v", limit))
			defer cancel()
		}
		result, err := attempt(ctx)
		failingSince = cmp.Or(failingSince, time.Now())
		refused, isHTTP := errors.AsType[httpError](err)
		outOfTime := time.Since(failingSince)-askedToWait >= c.config.RetryFor
		waitsTooLong := askedToWait+refused.retryAfter > maxRetryAfter
		switch {
		case err == nil:
			return result, nil
		case refused.contextFull():
			return result, backoff.Permanent(fmt.Errorf("%w: %w", rollout.ErrContextFull, refused))
		case isHTTP && !refused.temporary(), outOfTime, waitsTooLong:
			return result, backoff.Permanent(err)
		case refused.retryAfter > 0:
			askedToWait += refused.retryAfter
			return result, &backoff.RetryAfterError{Duration: refused.retryAfter}
		}
		return result, err
	}, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(0))
	if err != nil {
		if request, ok := errors.AsType[*url.Error](err); ok {
			err = request.Err
		}
		return result, fmt.Errorf("server %s: %w", c.root, c.withKeyAdvice(err))
	}
	return result, nil
}

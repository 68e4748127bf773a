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

// A refusal is an HTTP error in the server's own words.
type refusal struct {
	status     int
	message    string
	retryAfter time.Duration
}

func (r refusal) Error() string { return fmt.Sprintf("%.500s (HTTP %d)", r.message, r.status) }

// advised adds the way to give a key to the error of a server that wants one.
func (c *Client) advised(err error) error {
	refused, _ := errors.AsType[refusal](err)
	if refused.status != http.StatusUnauthorized || strings.HasSuffix(err.Error(), c.config.KeyAdvice) {
		return err
	}
	return fmt.Errorf("%w; %s", err, c.config.KeyAdvice)
}

func (r refusal) Status() int { return r.status }

func (r refusal) Is(target error) bool { return target == rollout.ErrContextFull && r.contextFull() }

func refusalOf(response *http.Response, body []byte) refusal {
	var nested struct{ Error struct{ Message string } }
	_ = json.Unmarshal(body, &nested) // any other shape is quoted whole
	r := refusal{status: response.StatusCode, message: cmp.Or(nested.Error.Message, strings.TrimSpace(string(body)), response.Status)}
	r.message = withoutKey(r.message, strings.TrimPrefix(response.Request.Header.Get("Authorization"), "Bearer "))
	r.message = withoutKey(r.message, response.Request.Header.Get("X-Api-Key"))
	after := response.Header.Get("Retry-After")
	if date, err := http.ParseTime(after); err == nil {
		r.retryAfter = time.Until(date)
	} else {
		r.retryAfter, _ = time.ParseDuration(after + "s")
	}
	return r
}

// withoutKey is for a server's words, since some echo the key, and errors are stored.
func withoutKey(text, key string) string {
	if len(key) < 8 {
		return text
	}
	return strings.ReplaceAll(text, key, "[the key]")
}

func (r refusal) passing() bool {
	return r.status >= 500 || r.status == http.StatusTooManyRequests || r.status == http.StatusRequestTimeout
}

// contextFull matches on words, since the servers share no code for it.
func (r refusal) contextFull() bool {
	words := []string{"context length", "context size", "max_model_len", "maximum allowed length", "prompt is too long"}
	return r.status == http.StatusBadRequest && slices.ContainsFunc(words, func(w string) bool { return strings.Contains(r.message, w) })
}

// A server's Retry-After is honoured beyond Config.RetryFor, but for no longer than this in one call.
const mostRetryAfter = 2 * time.Minute

// retry repeats an attempt that may succeed later: anything but the server's considered refusal.
func retry[T any](ctx context.Context, c *Client, attempt func(context.Context) (T, error)) (T, error) {
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.MaxInterval = 100*time.Millisecond, 3*time.Second
	var failingSince time.Time
	var asked time.Duration
	result, err := backoff.Retry(ctx, func() (T, error) {
		ctx := ctx
		if limit := c.config.Timeout; limit > 0 {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeoutCause(ctx, limit, fmt.Errorf("no reply within %v", limit))
			defer cancel()
		}
		result, err := attempt(ctx)
		failingSince = cmp.Or(failingSince, time.Now())
		switch refused, isRefusal := errors.AsType[refusal](err); {
		case err == nil:
			return result, nil
		case refused.contextFull():
			return result, backoff.Permanent(fmt.Errorf("%w: %w", rollout.ErrContextFull, refused))
		case isRefusal && !refused.passing(), time.Since(failingSince)-asked >= c.config.RetryFor, asked+refused.retryAfter > mostRetryAfter:
			return result, backoff.Permanent(err)
		case refused.retryAfter > 0:
			asked += refused.retryAfter
			return result, &backoff.RetryAfterError{Duration: refused.retryAfter}
		}
		return result, err
	}, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(0))
	if err != nil {
		if request, ok := errors.AsType[*url.Error](err); ok {
			err = request.Err
		}
		return result, fmt.Errorf("server %s: %w", c.root, c.advised(err))
	}
	return result, nil
}

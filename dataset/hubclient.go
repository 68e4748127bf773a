package dataset

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/rltool/rltool/internal/base/usage"
)

const (
	// The pauses between so many tries come to about 8 seconds.
	hubTries = 5
	// A connection that fails at once is tried again for this long, in case it is only a blip.
	connectPatience = time.Second
	// A Retry-After is waited out if the call then takes no longer than this.
	retryAfterPatience = 15 * time.Second
)

// An unreachableError says that the Hub cannot be reached from here at all, unlike a temporary failure.
type unreachableError struct{ error }

// A hubClient downloads the files of one data set.
type hubClient struct {
	offline bool
	// reached is set once the Hub has answered, if only that it is busy. No later fault makes it unreachable.
	reached bool
	// token is HF_TOKEN, or else the one that `hf auth login` saved, which tokenIsSaved tells.
	token        string
	tokenIsSaved bool
}

// newHubClient takes its settings from where Hugging Face's own tools do.
func newHubClient() *hubClient {
	h := &hubClient{offline: isSwitchedOn("HF_HUB_OFFLINE")}
	h.token = strings.TrimSpace(cmp.Or(os.Getenv("HF_TOKEN"), os.Getenv("HUGGING_FACE_HUB_TOKEN")))
	if h.token == "" && !isSwitchedOn("HF_HUB_DISABLE_IMPLICIT_TOKEN") {
		path := cmp.Or(os.Getenv("HF_TOKEN_PATH"), filepath.Join(huggingFaceHome(), "token"))
		saved, _ := os.ReadFile(path) // without one, public sets can still be had
		h.token = strings.TrimSpace(string(saved))
		h.tokenIsSaved = h.token != ""
	}
	return h
}

func isSwitchedOn(variable string) bool {
	return slices.Contains([]string{"1", "true", "yes", "on"}, strings.ToLower(os.Getenv(variable)))
}

// get returns the content at a route, and tries again after a fault that may pass.
func (h *hubClient) get(ctx context.Context, route string) ([]byte, error) {
	if h.offline {
		return nil, unreachableError{errors.New("HF_HUB_OFFLINE is set, and no copy is cached")}
	}
	endpoint := strings.TrimSuffix(cmp.Or(os.Getenv("HF_ENDPOINT"), "https://huggingface.co"), "/")
	if !strings.HasPrefix(endpoint, "http://") && !strings.HasPrefix(endpoint, "https://") {
		return nil, usage.Errorf("HF_ENDPOINT must begin with https:// or http://")
	}
	pauses := backoff.NewExponentialBackOff()
	pauses.Multiplier = 2
	pauses.RandomizationFactor = 0.2
	start := time.Now()
	return backoff.Retry(ctx, func() ([]byte, error) {
		content, err := download(ctx, endpoint+route, h.token)
		if status, _ := errors.AsType[statusError](err); status.code == http.StatusUnauthorized && h.tokenIsSaved {
			// A login that has expired must not stand in the way of a public set.
			h.token = ""
			h.tokenIsSaved = false
			content, err = download(ctx, endpoint+route, "")
		}
		return content, h.classifyError(err, time.Since(start))
	}, backoff.WithBackOff(pauses), backoff.WithMaxTries(hubTries), backoff.WithMaxElapsedTime(0))
}

// classifyError turns the outcome of one try into an error that tells backoff what to do, and the user too.
func (h *hubClient) classifyError(err error, elapsed time.Duration) error {
	status, answered := errors.AsType[statusError](err)
	switch {
	case err == nil:
		h.reached = true
		return nil
	case status.code == http.StatusUnauthorized && h.token != "":
		return backoff.Permanent(fmt.Errorf("%w; renew HF_TOKEN, or unset it", err))
	case answered && !status.temporary():
		if !h.reached {
			err = unreachableError{err}
		}
		return backoff.Permanent(err)
	case !answered && errors.Is(err, errNoConnection) && !h.reached:
		if elapsed > connectPatience {
			return backoff.Permanent(unreachableError{err})
		}
		return unreachableError{err}
	}
	h.reached = true
	if status.retryAfter <= 0 {
		return fmt.Errorf("%w; this may pass, so try again later", err)
	}
	err = fmt.Errorf("%w; it asks to try again in %v", err, status.retryAfter.Round(time.Second))
	if elapsed+status.retryAfter > retryAfterPatience {
		return backoff.Permanent(err)
	}
	return pausedError{err, &backoff.RetryAfterError{Duration: status.retryAfter}}
}

// A pausedError gives backoff a pause, and keeps the words of the fault in case it was the last try.
type pausedError struct {
	error
	pause *backoff.RetryAfterError
}

func (e pausedError) Unwrap() error { return e.pause }

// A statusError is an answer other than 200, from the Hub, a mirror or a proxy.
type statusError struct {
	host       string
	code       int
	retryAfter time.Duration
}

func (e statusError) Error() string {
	return fmt.Sprintf("%s answered %d %s", e.host, e.code, http.StatusText(e.code))
}

func (e statusError) temporary() bool {
	return e.code >= 500 || e.code == http.StatusTooManyRequests || e.code == http.StatusRequestTimeout
}

func checkStatus(host string, response *http.Response) error {
	if response.StatusCode == http.StatusOK {
		return nil
	}
	status := statusError{host: host, code: response.StatusCode}
	after := response.Header.Get("Retry-After")
	if date, err := http.ParseTime(after); err == nil {
		status.retryAfter = time.Until(date)
	} else {
		status.retryAfter, _ = time.ParseDuration(after + "s") // anything else asks for no pause
	}
	return status
}

var errNoConnection = errors.New("no connection")

// download tries once.
func download(ctx context.Context, address, token string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Minute)
	defer cancel()
	var connected atomic.Bool
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}
	request, err := http.NewRequestWithContext(httptrace.WithClientTrace(ctx, trace), http.MethodGet, address, nil)
	if err != nil {
		return nil, backoff.Permanent(err)
	}
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.ResponseHeaderTimeout = 30 * time.Second
	transport.OnProxyConnectResponse = func(
		_ context.Context, proxy *url.URL, _ *http.Request, r *http.Response,
	) error {
		return checkStatus(proxy.Host, r)
	}
	defer transport.CloseIdleConnections()
	response, err := (&http.Client{Transport: transport}).Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err // the rest is the address, which after a redirect is signed
	}
	if err != nil && !connected.Load() {
		return nil, fmt.Errorf("%w to %s: %w", errNoConnection, request.URL.Host, err)
	} else if err != nil {
		return nil, fmt.Errorf("the request to %s failed: %w", request.URL.Host, err)
	}
	defer response.Body.Close()
	if err := checkStatus(request.URL.Host, response); err != nil {
		return nil, err
	}
	content, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, fmt.Errorf("the download from %s broke off: %w", request.URL.Host, err)
	}
	return content, nil
}

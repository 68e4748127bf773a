// Package server holds the clients of model servers: OpenAI's and Anthropic's chat APIs, and the completion APIs
// that take and return token ids.
package server

import (
	"bytes"
	"context"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/sashabaranov/go-openai"
	"github.com/segmentio/encoding/json" // encoding/json takes half of an episode's time over lists of ids

	"github.com/rltool/rltool/internal/base/secret"
	"github.com/rltool/rltool/internal/base/usage"
)

const maxReplyBytes = 64 << 20

// versioned matches a path that already names the API's version, as Gemini's /v1beta/openai does.
var versioned = regexp.MustCompile(`/v\d+(?:(?:alpha|beta)\d*)?(?:/|$)`)

// Config says how to reach a server.
type Config struct {
	// URL is the server's address, with or without /v1. One that has a version in its path is used as given.
	URL    string
	APIKey string
	// Socket is the path of a Unix socket at which the server listens, in place of the URL's host.
	Socket string
	// KeyAdvice follows the error of a server that wants another key. It says how to give one.
	KeyAdvice string
	// RetryFor is how long a failing call is tried again. Zero tries once.
	RetryFor time.Duration
	// Timeout bounds one attempt. Zero waits for as long as the context does.
	Timeout time.Duration
}

// A Client talks to one server.
type Client struct {
	config Config
	root   string
	http   *http.Client
	openai *openai.Client
}

// New returns a client, without contacting the server.
func New(config Config) (*Client, error) {
	address, err := url.Parse(config.URL)
	if err != nil || address.Host == "" || (address.Scheme != "http" && address.Scheme != "https") {
		return nil, usage.Errorf("the server %q is not a URL such as http://localhost:8000", config.URL)
	}
	if address.User != nil || address.RawQuery != "" {
		return nil, usage.Errorf("a server's URL is stored and shown, so it may hold no password or query; " +
			"put the key in a variable, and name that with --key-env, or with key_env in the config file")
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConns = 1024
	transport.MaxIdleConnsPerHost = 1024
	transport.IdleConnTimeout = 4 * time.Second // uvicorn closes at 5 s, and a POST that meets that is not replayed
	if config.Socket != "" {
		transport.Proxy = nil
		transport.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", config.Socket)
		}
	}
	c := &Client{
		config: config,
		root:   strings.TrimSuffix(strings.TrimRight(config.URL, "/"), "/v1"),
		http:   &http.Client{Transport: transport, CheckRedirect: withinOrigin},
	}
	settings := openai.DefaultConfig(config.APIKey)
	settings.BaseURL = c.root + "/v1"
	if versioned.MatchString(address.Path) {
		settings.BaseURL = strings.TrimRight(config.URL, "/")
	}
	settings.HTTPClient = exchangeDoer{c.http}
	c.openai = openai.NewClientWithConfig(settings)
	return c, nil
}

// withinOrigin refuses a redirect to another service, which would get the key too.
func withinOrigin(next *http.Request, earlier []*http.Request) error {
	first := earlier[0].URL
	toHTTPS := first.Port() == "" && next.URL.Scheme == "https" && next.URL.Host == first.Host
	sameService := toHTTPS || secret.Origin(next.URL) == secret.Origin(first)
	if len(earlier) >= 10 || !sameService {
		return http.ErrUseLastResponse
	}
	return nil
}

// Close drops the idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// Models lists the names that the server offers.
func (c *Client) Models(ctx context.Context) ([]string, error) {
	return retry(ctx, c, func(ctx context.Context) (names []string, err error) {
		list, err := c.openai.ListModels(ctx)
		for _, model := range list.Models {
			names = append(names, model.ID)
		}
		return names, err
	})
}

// OnlyModel returns the name of the server's model, if it offers just one.
func (c *Client) OnlyModel(ctx context.Context) (string, error) {
	names, err := c.Models(ctx)
	if err != nil {
		return "", err
	}
	if len(names) != 1 {
		return "", usage.Errorf("the server offers %d models, so name one; choose from: %s",
			len(names), strings.Join(names, ", "))
	}
	return names[0], nil
}

// Post sends JSON that go-openai does not cover, such as /tokenize's, and decodes the reply unless it is nil.
// It tries once, since such a route may change the server's state.
func (c *Client) Post(ctx context.Context, route string, request, reply any) error {
	return c.call(ctx, http.MethodPost, route, request, reply)
}

// Get is Post for a route that takes nothing.
func (c *Client) Get(ctx context.Context, route string, reply any) error {
	return c.call(ctx, http.MethodGet, route, nil, reply)
}

func (c *Client) call(ctx context.Context, method, route string, request, reply any) error {
	response, err := c.send(ctx, method, route, request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes))
	if err != nil || reply == nil {
		return err
	}
	return json.Unmarshal(body, reply)
}

// send returns a successful response, with its body still to be read. Any other status is an [httpError].
func (c *Client) send(ctx context.Context, method, route string, request any) (_ *http.Response, err error) {
	var body []byte
	if method != http.MethodGet {
		if body, err = json.Marshal(request); err != nil {
			return nil, err
		}
	}
	post, err := http.NewRequestWithContext(ctx, method, c.root+route, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	post.Header.Set("Content-Type", "application/json")
	if c.config.APIKey != "" {
		post.Header.Set("Authorization", "Bearer "+c.config.APIKey)
	}
	response, err := c.http.Do(post)
	if err != nil || response.StatusCode == http.StatusOK {
		return response, err
	}
	defer response.Body.Close()
	if body, err = io.ReadAll(io.LimitReader(response.Body, maxReplyBytes)); err != nil {
		return nil, err
	}
	return nil, c.withKeyAdvice(newHTTPError(response, body))
}

// An exchange carries what go-openai cannot: request fields that it lacks or drops at zero, such
// as temperature 0, and the reply as it came.
type exchange struct {
	fields map[string]any
	reply  []byte
}

type exchangeKey struct{}

// in returns a context that carries the exchange to the [exchangeDoer].
func (e *exchange) in(ctx context.Context) context.Context {
	return context.WithValue(ctx, exchangeKey{}, e)
}

// An exchangeDoer sits between an SDK and the network. It adds an [exchange]'s fields to the request, and keeps the
// reply there.
type exchangeDoer struct{ client *http.Client }

func (o exchangeDoer) Do(request *http.Request) (*http.Response, error) {
	e, ok := request.Context().Value(exchangeKey{}).(*exchange)
	if !ok {
		e = new(exchange)
	} else if err := e.overlay(request); err != nil {
		return nil, err
	}
	response, err := o.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if e.reply, err = io.ReadAll(io.LimitReader(response.Body, maxReplyBytes)); err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		return nil, newHTTPError(response, e.reply)
	}
	response.Body = io.NopCloser(bytes.NewReader(e.reply))
	return response, nil
}

// overlay rewrites the request's JSON body with the exchange's fields.
func (e *exchange) overlay(request *http.Request) error {
	var own map[string]json.RawMessage // raw, since the order of a tool schema's keys reaches the prompt
	if err := json.NewDecoder(request.Body).Decode(&own); err != nil {
		return err
	}
	fields := map[string]any{}
	for name, value := range own {
		fields[name] = value
	}
	maps.Copy(fields, e.fields)
	body, err := json.Marshal(fields)
	request.Body = io.NopCloser(bytes.NewReader(body))
	request.ContentLength = int64(len(body))
	request.GetBody = nil
	return err
}

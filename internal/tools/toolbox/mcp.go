package toolbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/rltool/rltool/internal/base/python"
	"github.com/rltool/rltool/internal/base/secret"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/tools/peer"
	"github.com/rltool/rltool/rollout"
)

// A server may install itself on its first start, as under uvx or npx.
const startTimeout = 5 * time.Minute

// A server is an MCP server's session, which is opened again after it has been lost.
type server struct {
	// address is the command line, or the URL without its options.
	address string
	// argv is nil for a URL, and remote is zero for a command.
	argv    []string
	remote  peer.Address
	secrets secret.Filter

	mu        sync.Mutex
	session   *mcp.ClientSession
	process   *python.Process
	transport *http.Transport
}

func newServer(argument string, secrets secret.Filter) (*server, error) {
	if peer.IsAddress("mcp", argument) {
		remote, err := peer.ParseAddress("mcp", argument)
		if err != nil {
			return nil, err
		}
		return &server{address: remote.URL.String(), remote: remote}, nil
	}
	argv, err := python.Words(argument)
	if err != nil {
		return nil, usage.Errorf("--tools mcp:%s: %w", argument, err)
	}
	return &server{address: argument, argv: argv, secrets: secrets}, nil
}

func (s *server) connect(ctx context.Context) (*mcp.ClientSession, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.session != nil {
		return s.session, nil
	}
	transport, err := s.dial()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	client := mcp.NewClient(&mcp.Implementation{Name: "rltool"}, nil)
	if s.session, err = client.Connect(ctx, transport, nil); err != nil {
		return nil, s.hangUp(err)
	}
	return s.session, nil
}

func (s *server) dial() (mcp.Transport, error) {
	if s.argv == nil {
		return s.dialURL(), nil
	}
	return s.startProcess()
}

func (s *server) dialURL() mcp.Transport {
	s.transport = http.DefaultTransport.(*http.Transport).Clone()
	client := &http.Client{Transport: keyedTransport{address: s.remote, transport: s.transport}}
	// A redirect to another host would take the calls elsewhere.
	client.CheckRedirect = func(r *http.Request, via []*http.Request) error {
		if r.URL.Host != via[0].URL.Host || len(via) > 5 {
			return http.ErrUseLastResponse
		}
		return nil
	}
	if strings.HasSuffix(s.address, "/sse") {
		return detachedTransport{&mcp.SSEClientTransport{Endpoint: s.address, HTTPClient: client}}
	}
	return &mcp.StreamableClientTransport{Endpoint: s.address, HTTPClient: client, DisableStandaloneSSE: true}
}

// startProcess runs the server's command, and talks to it over its standard input and output.
func (s *server) startProcess() (_ mcp.Transport, err error) {
	if s.process, err = python.Start("its process", childCommand(s.argv, s.secrets), io.Discard); err != nil {
		return nil, err
	}
	replies, writer := io.Pipe()
	go func(lines <-chan []byte) {
		defer writer.Close()
		for line := range lines {
			if json.Valid(line) && line[0] == '{' { // many servers also print a banner there
				_, _ = writer.Write(line) // after a hang-up, the rest is only drained
			}
		}
	}(s.process.Lines())
	return &mcp.IOTransport{Reader: replies, Writer: s.process.Input()}, nil
}

// A detachedTransport's stream outlives the context that opened it.
type detachedTransport struct{ mcp.Transport }

func (d detachedTransport) Connect(ctx context.Context) (mcp.Connection, error) {
	return d.Transport.Connect(context.WithoutCancel(ctx))
}

// A keyedTransport gives each request its server's key.
type keyedTransport struct {
	address   peer.Address
	transport http.RoundTripper
}

func (k keyedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	return k.address.Send(k.transport, request)
}

// hangUp ends the session, and returns the cause with the last output of the server's process. The caller must hold
// the lock.
func (s *server) hangUp(cause error) error {
	if s.process != nil {
		s.process.Stop()
		cause = fmt.Errorf("%w; %w", cause, s.process.Failure("has ended"))
	}
	if s.session != nil {
		_ = s.session.Close() // it may be lost already
	}
	if s.transport != nil {
		s.transport.CloseIdleConnections()
	}
	s.session, s.process = nil, nil
	return fmt.Errorf("the MCP server %s: %w", s.address, cause)
}

func (s *server) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.hangUp(io.EOF)
}

// list calls put for each of the server's tools.
func (s *server) list(ctx context.Context, put func(t rollout.Tool, highRisk bool) error) error {
	session, err := s.connect(ctx)
	if err != nil {
		return err
	}
	count := 0
	for listed, err := range session.Tools(ctx, nil) {
		count++
		if err != nil {
			return fmt.Errorf("the MCP server %s: %w", s.address, err)
		}
		parameters, _ := json.Marshal(listed.InputSchema) // it was read from JSON
		spec := rollout.ToolSpec{Name: listed.Name, Description: listed.Description, Parameters: parameters}
		t, err := newCheckedTool(spec, func(ctx context.Context, arguments json.RawMessage) (string, error) {
			return s.call(ctx, listed.Name, arguments)
		})
		if err != nil {
			return err
		}
		if err := put(t, isDestructive(listed.Annotations)); err != nil {
			return err
		}
	}
	if count == 0 {
		return usage.Errorf("the MCP server %s has no tools", s.address)
	}
	return nil
}

// isDestructive reports whether the server says outright that a tool may destroy something.
func isDestructive(hints *mcp.ToolAnnotations) bool {
	return hints != nil && hints.DestructiveHint != nil && *hints.DestructiveHint && !hints.ReadOnlyHint
}

func (s *server) call(ctx context.Context, name string, arguments json.RawMessage) (string, error) {
	session, err := s.connect(ctx)
	if err != nil {
		return "", fmt.Errorf("%w: %w", rollout.ErrUnavailable, err)
	}
	result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: name, Arguments: arguments})
	if err != nil && ctx.Err() == nil && !s.isAlive(ctx, session) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.session == session {
			err = s.hangUp(err)
		}
		return "", fmt.Errorf("%w: %w", rollout.ErrUnavailable, err)
	}
	if err != nil {
		return "", err
	}
	if result.IsError {
		return "", errors.New(textOf(result))
	}
	return textOf(result), nil
}

// isAlive reports whether the server still answers, which tells a call that it refused from a lost session.
func (s *server) isAlive(ctx context.Context, session *mcp.ClientSession) bool {
	_, err := session.ListTools(ctx, nil)
	return err == nil
}

func textOf(result *mcp.CallToolResult) string {
	var parts []string
	for _, content := range result.Content {
		switch c := content.(type) {
		case *mcp.TextContent:
			parts = append(parts, c.Text)
		case *mcp.ResourceLink:
			parts = append(parts, c.URI)
		case *mcp.EmbeddedResource:
			if c.Resource != nil {
				parts = append(parts, c.Resource.Text)
			}
		default:
			parts = append(parts, "[content that is not text]")
		}
	}
	if parts == nil && result.StructuredContent != nil {
		text, _ := json.Marshal(result.StructuredContent) // it was read from JSON
		return string(text)
	}
	return strings.Join(parts, "\n")
}

package toolbox

import (
	"cmp"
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
	"github.com/rltool/rltool/internal/tools/workspace"
	"github.com/rltool/rltool/rollout"
)

// A server may install itself on its first start, as under uvx or npx.
const startTimeout = 5 * time.Minute

// A server says how to start or reach an MCP server.
type server struct {
	// address is the command line, or the URL without its options.
	address string
	// argv is nil for a URL, and remote is zero for a command.
	argv    []string
	remote  peer.Address
	secrets secret.Filter
}

// A session is one connection to a server, and the process behind it if the server is a command.
type session struct {
	*server
	workspace *workspace.Workspace
	// reopens is true of a shared session. An episode's own stays lost, since its state has gone with it.
	reopens bool

	mu sync.Mutex
	// ended says why the session cannot be opened again.
	ended     error
	client    *mcp.ClientSession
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

func (s *session) connect(ctx context.Context) (*mcp.ClientSession, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.client != nil || s.ended != nil {
		return s.client, s.ended
	}
	if s.argv != nil {
		select {
		case startSlots <- struct{}{}:
			defer func() { <-startSlots }()
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	transport, err := s.dial()
	if err != nil {
		return nil, s.hangUp(err)
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	client := mcp.NewClient(&mcp.Implementation{Name: "rltool"}, nil)
	if s.client, err = client.Connect(ctx, transport, nil); err != nil {
		return nil, s.hangUp(err)
	}
	return s.client, nil
}

func (s *session) dial() (mcp.Transport, error) {
	if s.argv == nil {
		return s.dialURL(), nil
	}
	return s.startProcess()
}

func (s *session) dialURL() mcp.Transport {
	s.transport = http.DefaultTransport.(*http.Transport).Clone()
	client := &http.Client{Transport: s.remote.Transport(s.transport)}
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
func (s *session) startProcess() (_ mcp.Transport, err error) {
	cmd := childCommand(s.argv, s.secrets, s.workspace)
	if s.process, err = python.Start("its process", cmd, io.Discard); err != nil {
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

// hangUp ends the session, and returns the cause with the last output of the server's process. The caller must hold
// the lock.
func (s *session) hangUp(cause error) error {
	if s.process != nil {
		s.process.Stop()
		cause = fmt.Errorf("%w; %w", cause, s.process.Failure("has ended"))
	}
	if s.client != nil {
		_ = s.client.Close() // it may be lost already
	}
	if s.transport != nil {
		s.transport.CloseIdleConnections()
	}
	s.client, s.process = nil, nil
	err := fmt.Errorf("the MCP server %s: %w", s.address, cause)
	if !s.reopens {
		s.ended = err
	}
	return err
}

func (s *session) disconnect() {
	s.mu.Lock()
	defer s.mu.Unlock()
	_ = s.hangUp(io.EOF) // it only words the cause
}

// close ends the session for good, so that a call which comes late starts no process.
func (s *session) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ended = s.hangUp(io.EOF)
}

// listTools adds each of a server's tools to the box.
func (b *Box) listTools(ctx context.Context, s *session) error {
	client, err := s.connect(ctx)
	if err != nil {
		return err
	}
	count := 0
	for listed, err := range client.Tools(ctx, nil) {
		count++
		if err != nil {
			return fmt.Errorf("the MCP server %s: %w", s.address, err)
		}
		parameters, _ := json.Marshal(listed.InputSchema) // it was read from JSON
		spec := rollout.ToolSpec{Name: listed.Name, Description: listed.Description, Parameters: parameters}
		t, err := newCheckedTool(spec, func(ctx context.Context, arguments json.RawMessage) (string, error) {
			return b.sessionOf(ctx, s.server).call(ctx, listed.Name, arguments, b.instanceOf(ctx).workspace)
		})
		if err != nil {
			return err
		}
		// By the protocol, a tool may destroy something unless its server says otherwise.
		hints := cmp.Or(listed.Annotations, &mcp.ToolAnnotations{})
		isHarmless := hints.ReadOnlyHint || hints.DestructiveHint != nil && !*hints.DestructiveHint
		if err := b.put(t, !isHarmless); err != nil {
			return err
		}
		if !isHarmless && hints.DestructiveHint == nil {
			b.Unmarked = append(b.Unmarked, listed.Name)
		}
	}
	if count == 0 {
		return usage.Errorf("the MCP server %s has no tools", s.address)
	}
	return nil
}

// describe tells a server which episode a call belongs to, for one that serves many.
// A server at a URL may be anybody's, so it gets the row only if the user says so.
func (s *session) describe(w *workspace.Workspace) mcp.Meta {
	episode := map[string]any{"id": w.ID, "seed": w.Seed}
	if s.argv != nil {
		episode["dir"] = w.Dir()
	}
	if s.argv != nil || s.remote.SendsRow() {
		episode["row"] = w.Row
	}
	return mcp.Meta{"rltool/episode": episode}
}

func (s *session) call(
	ctx context.Context, name string, arguments json.RawMessage, w *workspace.Workspace,
) (string, error) {
	client, err := s.connect(ctx)
	if err != nil {
		return "", fmt.Errorf("%w: %w", rollout.ErrUnavailable, err)
	}
	result, err := client.CallTool(ctx, &mcp.CallToolParams{Meta: s.describe(w), Name: name, Arguments: arguments})
	if err != nil && ctx.Err() == nil && !isAlive(ctx, client) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.client == client {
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
func isAlive(ctx context.Context, client *mcp.ClientSession) bool {
	_, err := client.ListTools(ctx, nil)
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

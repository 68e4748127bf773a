package openenv

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
)

const (
	// An observation may hold an image, which is far over the library's limit of 32 KB.
	maxMessageBytes = 32 << 20
	// briefWait bounds a ping, and the server's part in closing.
	briefWait = 5 * time.Second
)

// A message is what either side sends.
type message struct {
	Type string          `json:"type"`
	Data json.RawMessage `json:"data,omitempty"`
}

// A serverError is the server's own report of what went wrong. It shows that the server is alive.
type serverError struct {
	Code, Message string
	// Errors are Pydantic's, about an action that does not fit its type.
	Errors []struct {
		Loc []any
		Msg string
	}
}

// These codes end the connection.
const (
	codeFull         = "CAPACITY_REACHED"
	codeSessionError = "SESSION_ERROR"
)

func (e *serverError) Error() string {
	text := e.Message
	for _, fault := range e.Errors {
		text += fmt.Sprintf("; %v: %s", fault.Loc, fault.Msg)
	}
	return text
}

func hasCode(err error, code string) bool {
	reported, ok := errors.AsType[*serverError](err)
	return ok && reported.Code == code
}

// A connection has one instance of the environment to itself. It takes one request at a time.
type connection struct {
	socket *websocket.Conn
	// replies is closed when the connection is lost, and lost then says why.
	replies chan message
	lost    error
}

func dial(ctx context.Context, client *http.Client, url string) (*connection, error) {
	options := &websocket.DialOptions{HTTPClient: client}
	socket, _, err := websocket.Dial(ctx, url, options) //nolint:bodyclose // Dial closes it
	if err != nil {
		return nil, err
	}
	socket.SetReadLimit(maxMessageBytes)
	c := &connection{socket: socket, replies: make(chan message, 1)}
	go c.listen()
	return c, nil
}

// listen reads all the time, because only a reader answers pings. Without that, the server would hang up
// while the model writes a long reply.
func (c *connection) listen() {
	defer close(c.replies)
	for {
		var reply message
		if c.lost = wsjson.Read(context.Background(), c.socket, &reply); c.lost != nil {
			return
		}
		c.replies <- reply
	}
}

// request sends a message, and decodes the data of the reply into result.
func (c *connection) request(ctx context.Context, kind string, data, result any) error {
	encoded, err := json.Marshal(data)
	if err != nil {
		return err
	}
	// A full server says so and hangs up at once. So a write that fails is left to the reader, which has the reason.
	_ = wsjson.Write(ctx, c.socket, message{Type: kind, Data: encoded})
	select {
	case reply, open := <-c.replies:
		if !open {
			return fmt.Errorf("the connection is lost: %w", c.lost)
		}
		return decode(reply, result)
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func decode(reply message, result any) error {
	reported := &serverError{}
	if reply.Type == "error" {
		result = reported
	}
	if err := json.Unmarshal(reply.Data, result); err != nil {
		return fmt.Errorf("the reply is not in OpenEnv's format: %w", err)
	}
	if reply.Type == "error" {
		return reported
	}
	return nil
}

func (c *connection) answersPing(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, briefWait)
	defer cancel()
	return c.socket.Ping(ctx) == nil
}

// close lets the server hang up first, which it does once the environment's place is free again.
func (c *connection) close() {
	ctx, cancel := context.WithTimeout(context.Background(), briefWait)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = c.socket.CloseNow() })
	_ = wsjson.Write(ctx, c.socket, message{Type: "close"}) // it may be lost already
	for range c.replies {                                   // until the reader has ended
	}
}

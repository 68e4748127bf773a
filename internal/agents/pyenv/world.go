package pyenv

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/base/python"
	"github.com/rltool/rltool/rollout"
	"github.com/rltool/rltool/rollout/wire"
)

// closeTimeout is how long an instance has for its finalizers.
const closeTimeout = 2 * time.Second

// A world is an instance of the class, in a process of its own. It answers each JSON line with one.
type world struct {
	importer *python.Process
	// key names the process to the importer, and admits it at the door.
	key     string
	timeout time.Duration
	conn    net.Conn
	replies *json.Decoder

	prompt []rollout.Message
	start  startReply
}

// A startReply is the answer to a reset.
type startReply struct {
	Observation string
	Tools       []rollout.ToolSpec
	// Pays is true if the class has step or get_reward.
	Pays    bool
	Address string
	Error   string
}

func (w *world) connect(ctx context.Context, d *door) error {
	arrival := make(chan net.Conn, 1)
	d.awaited.Store(w.key, arrival)
	defer d.awaited.Delete(w.key)
	if err := w.importer.Send(map[string]any{"start": w.key, "port": d.port()}); err != nil {
		return err
	}
	select {
	case w.conn = <-arrival:
		w.replies = json.NewDecoder(w.conn)
		return nil
	case <-w.importer.Exited():
		return w.importer.Ended()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (w *world) reset(ctx context.Context, problem dataset.Problem, seed uint64, inspected bool) error {
	request := map[string]any{"row": rowOf(problem, seed), "seed": seed, "inspected": inspected}
	if err := w.exchange(ctx, request, &w.start); err != nil {
		return err
	}
	if w.start.Error != "" {
		return errors.New(w.start.Error)
	}
	w.prompt = rollout.Opening(problem, w.start.Observation)
	return nil
}

// rowOf returns what reset is given. A problem that was not read for an environment, as one of a built-in set,
// has its question and its gold apart from its columns.
func rowOf(problem dataset.Problem, seed uint64) map[string]any {
	row := map[string]any{}
	if problem.Columns.Get("seed") == nil {
		row["prompt"] = wire.Messages(problem.Prompt(""))
		row["question"] = problem.Question
		row["answer"] = problem.Gold
	}
	for _, column := range problem.Columns {
		row[column.Name] = column.Value
	}
	if row["seed"] == nil || row["seed"] == fmt.Sprint(seed) { // a table's cells are all text
		row["seed"] = seed
	}
	return row
}

// exchange sends a request and reads its reply. If ctx ends first, so does the process.
func (w *world) exchange(ctx context.Context, request, reply any) error {
	defer context.AfterFunc(ctx, w.kill)()
	err := json.NewEncoder(w.conn).Encode(request)
	if err == nil {
		err = w.replies.Decode(reply)
	}
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	}
	return fmt.Errorf("%w: %w", rollout.ErrUnavailable, w.importer.Failure("has died"))
}

// act is exchange for an action. An exception in the class is an error for the model to read.
func (w *world) act(ctx context.Context, request map[string]any) (rollout.Outcome, error) {
	var reply struct {
		rollout.Outcome
		Error string
	}
	if err := w.exchange(ctx, request, &reply); err != nil {
		return rollout.Outcome{}, err
	}
	if reply.Error != "" {
		return rollout.Outcome{}, errors.New(reply.Error)
	}
	return reply.Outcome, nil
}

// actInTime is for the actions whose time the runner does not bound.
func (w *world) actInTime(ctx context.Context, request map[string]any) (rollout.Outcome, error) {
	limit := cmp.Or(w.timeout, time.Minute)
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("%w within %v", rollout.ErrStuck, limit))
	defer cancel()
	return w.act(ctx, request)
}

func (w *world) Prompt() []rollout.Message { return w.prompt }

func (w *world) Tools() (tools []rollout.Tool) {
	for _, spec := range w.start.Tools {
		tools = append(tools, method{spec: spec, world: w})
	}
	return tools
}

func (w *world) Step(ctx context.Context, reply rollout.Message) (rollout.Outcome, error) {
	return w.actInTime(ctx, map[string]any{"do": "step", "reply": reply.Content})
}

// Score implements [rollout.ScoredWorld].
func (w *world) Score(ctx context.Context) (float64, error) {
	outcome, err := w.actInTime(ctx, map[string]any{"do": "score"})
	return outcome.Reward, err
}

// Address implements [rollout.InspectedWorld].
func (w *world) Address() string { return w.start.Address }

// Pays reports whether the class gives any reward.
func (w *world) Pays() bool { return w.start.Pays }

// Close lets the process drop its instance, which may have a temporary folder to remove, and then ends it.
func (w *world) Close() error {
	defer w.kill()
	if w.conn.SetDeadline(time.Now().Add(closeTimeout)) == nil && w.conn.(*net.TCPConn).CloseWrite() == nil {
		_, _ = io.Copy(io.Discard, w.conn) // until the process closes its end
	}
	return nil
}

// kill may be called at any time, and more than once.
func (w *world) kill() {
	_ = w.importer.Send(map[string]any{"end": w.key}) // which is JSON
	if w.conn != nil {
		_ = w.conn.Close()
	}
}

// A method is one of the instance's tools.
type method struct {
	spec  rollout.ToolSpec
	world *world
}

func (m method) Spec() rollout.ToolSpec { return m.spec }

func (m method) Call(ctx context.Context, arguments json.RawMessage) (string, error) {
	// They go as text, since a line that is not JSON would look like the end of the process.
	request := map[string]any{"do": "call", "name": m.spec.Name, "arguments": string(arguments)}
	outcome, err := m.world.act(ctx, request)
	return outcome.Observation, err
}

// Package program makes a user's own program an agent. It reaches its episode's model through a gateway on loopback.
package program

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rltool/rltool/internal/backend/chatapi"
	"github.com/rltool/rltool/internal/base/loopback"
	"github.com/rltool/rltool/internal/base/secret"
	"github.com/rltool/rltool/rollout"
)

// A program that loops must not hold up a step for good.
const mostCalls = 200

// Options bound a program.
type Options struct {
	// MaxTurns bounds the replies in one conversation, and Timeout the time with no call to the model.
	MaxTurns int
	Timeout  time.Duration
	// Screen sees each tool call before the program does, and may change or refuse it.
	Screen func(context.Context, rollout.ToolCall) (rollout.ToolCall, error)
	// Secrets says which variables it inherits.
	Secrets secret.Filter
}

// A gateway serves OpenAI's chat API. A request's key says which episode it belongs to.
type gateway struct {
	Options
	url      string
	sessions sync.Map
	stop     func()
}

func openGateway(options Options) (*gateway, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	g := &gateway{Options: options, url: fmt.Sprintf("http://%s/v1", listener.Addr())}
	ctx, cancel := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	serving.Go(func() { _ = loopback.Serve(ctx, listener, g) }) // programs then fail, with their own words
	g.stop = func() { cancel(); serving.Wait() }
	return g, nil
}

func (g *gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if s, open := g.sessions.Load(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")); open {
		s.(*session).handler.ServeHTTP(w, r)
	} else {
		chatapi.Handler(chatapi.Model{}, rand.Text()).ServeHTTP(w, r) // which refuses any key, in OpenAI's shape
	}
}

// A session is one episode's use of the gateway.
type session struct {
	Options
	key     string
	model   rollout.Model
	handler http.Handler
	// ctx ends with the episode, or with the reason why the program is given up.
	ctx  context.Context
	fail context.CancelCauseFunc
	// system is the problem's system prompt, for a conversation that has none.
	system  []rollout.Message
	calling sync.WaitGroup

	mu              sync.Mutex
	calls, inFlight int
	silence         *time.Timer
	// whole has the marks of the replies so far, and says if each was finished.
	whole map[string]bool
}

type hang time.Duration

func (h hang) Error() string {
	return fmt.Sprintf("the program neither called the model nor answered for %v (--agent-timeout)", time.Duration(h))
}

// solve calls run, which gets the reply from the program, while the session's key is valid.
func (g *gateway) solve(ctx context.Context, model rollout.Model, prompt []rollout.Message, run func(*session) (string, error)) (rollout.Reply, error) {
	s := &session{Options: g.Options, key: rand.Text(), model: model, whole: map[string]bool{}}
	s.ctx, s.fail = context.WithCancelCause(ctx)
	s.silence = time.AfterFunc(g.Timeout, func() { s.fail(hang(g.Timeout)) })
	if prompt[0].Role == rollout.RoleSystem {
		s.system = prompt[:1]
	}
	s.handler = chatapi.Handler(chatapi.Model{Name: "rltool", AnyName: true, Policy: s}, s.key)
	g.sessions.Store(s.key, s)
	text, err := run(s)
	g.sessions.Delete(s.key)

	s.mu.Lock()
	s.fail(context.Canceled)
	s.mu.Unlock()
	s.calling.Wait()
	s.silence.Stop()
	if cause := context.Cause(s.ctx); errors.Is(cause, rollout.ErrOutOfTurns) || errors.Is(cause, rollout.ErrContextFull) {
		err = cause // however the program took it
	}
	reply := rollout.Reply{Message: rollout.Message{Role: rollout.RoleAssistant, Content: strings.TrimSpace(text)}}
	whole, sampled := s.whole[mark(reply.Message)]
	reply.CutOff = sampled && !whole
	return reply, err
}

// mark is what a reply is known by when it comes back.
func mark(m rollout.Message) string {
	if len(m.ToolCalls) > 0 {
		return m.ToolCalls[0].ID
	}
	return strings.TrimSpace(m.Content)
}

// ownReplies leaves out those that the program has written itself, as examples. It needs the lock to be held.
func (s *session) ownReplies(messages []rollout.Message) (count int) {
	for _, m := range messages {
		if _, sampled := s.whole[mark(m)]; sampled && m.Role == rollout.RoleAssistant {
			count++
		}
	}
	return count
}

// Stream answers a call whole. The run's own sampling settings apply, so that the turn can be trained.
func (s *session) Stream(asked context.Context, call rollout.Call, write func(string)) (rollout.Turn, error) {
	request := call.Request
	// Some frameworks always send one, though it be empty.
	request.Messages = slices.DeleteFunc(request.Messages, func(m rollout.Message) bool { return m.Role == rollout.RoleSystem && m.Content == "" })
	if request.Limit = call.MaxTokens; !slices.ContainsFunc(request.Messages, func(m rollout.Message) bool { return m.Role == rollout.RoleSystem }) {
		request.Messages = slices.Concat(s.system, request.Messages)
	}
	for {
		reply, err := s.chat(asked, request)
		if err != nil {
			return rollout.Turn{}, err
		}
		passed, refusals, err := s.screen(reply)
		if err != nil {
			s.fail(err)
			return rollout.Turn{}, chatapi.Refusal(err)
		}
		if refusals == nil {
			write(passed.Content)
			return rollout.Turn{Reply: passed}, nil
		}
		// The program would run the call, so it never sees one that is refused.
		request.Messages = slices.Concat(request.Messages, []rollout.Message{reply.Message}, refusals)
	}
}

func (s *session) chat(asked context.Context, request rollout.Request) (reply rollout.Reply, err error) {
	s.mu.Lock()
	if s.calls++; s.calls > mostCalls || s.ownReplies(request.Messages) >= s.MaxTurns {
		s.fail(rollout.ErrOutOfTurns)
	}
	if s.ctx.Err() != nil {
		s.mu.Unlock()
		return reply, chatapi.Refusal(context.Cause(s.ctx))
	}
	s.calling.Add(1)
	defer s.calling.Done()
	s.inFlight++
	s.silence.Stop()
	s.mu.Unlock()

	// A call that the program has given up is not recorded.
	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel()
	defer context.AfterFunc(asked, cancel)()
	reply, err = s.model.Chat(ctx, request)

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.inFlight--; s.inFlight == 0 {
		s.silence.Reset(s.Timeout)
	}
	if err != nil {
		if asked.Err() == nil {
			s.fail(err) // the model has been retried already, and its outage must not become a wrong answer
		}
		return reply, chatapi.Refusal(err)
	}
	s.whole[mark(reply.Message)] = s.whole[mark(reply.Message)] || !reply.CutOff
	return reply, nil
}

// screen returns the reply for the program, or else a result for each call that tells the model why none was run.
func (s *session) screen(reply rollout.Reply) (passed rollout.Reply, refusals []rollout.Message, err error) {
	passed, passed.ToolCalls = reply, nil
	refused := false
	for _, call := range reply.ToolCalls {
		result := rollout.Message{Role: rollout.RoleTool, ToolCallID: call.ID, Content: "Not run, because another call was refused."}
		if call.Malformed != "" {
			err = errors.New(call.Malformed)
		} else if call, err = s.Screen(s.ctx, call); errors.Is(err, rollout.ErrUnavailable) {
			return passed, nil, err
		}
		if err != nil {
			refused, result.Content, result.ToolFailed = true, "Error: "+err.Error(), true
		}
		passed.ToolCalls, refusals = append(passed.ToolCalls, call), append(refusals, result)
	}
	if !refused {
		refusals = nil
	}
	return passed, refusals, nil
}

func (o Options) withDefaults() Options {
	if o.Timeout = cmp.Or(o.Timeout, 5*time.Minute); o.Screen == nil {
		o.Screen = func(_ context.Context, call rollout.ToolCall) (rollout.ToolCall, error) { return call, nil }
	}
	return o
}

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

// maxCalls bounds an episode's calls to the model, so that a program that loops cannot hold up a step for good.
const maxCalls = 200

// timeToJudge is how long a program has, once its episode has reached a limit, to report what that has earned.
const timeToJudge = 30 * time.Second

// Options bound a program.
type Options struct {
	// MaxTurns bounds the replies in one conversation, and Timeout the time with no call to the model.
	MaxTurns int
	Timeout  time.Duration
	// Screen sees each tool call before the program does, and may change or refuse it.
	Screen func(context.Context, rollout.ToolCall) (rollout.ToolCall, error)
	// Secrets says which variables it inherits.
	Secrets secret.Filter
	// User answers the calls that ask for the model [rollout.UserModel].
	User rollout.Policy
}

// A gateway serves OpenAI's chat API. A request's key says which episode it belongs to.
type gateway struct {
	Options
	url      string
	sessions sync.Map // from a key to its *session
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
	serving.Go(func() { _ = loopback.Serve(ctx, listener, g) }) // if this fails, each program reports its own error
	g.stop = func() {
		cancel()
		serving.Wait()
	}
	return g, nil
}

func (g *gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	key := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	if s, found := g.sessions.Load(key); found {
		s.(*session).handler.ServeHTTP(w, r)
		return
	}
	// A handler with a random key refuses the request, with an error in OpenAI's format.
	chatapi.Handler(chatapi.Model{}, rand.Text()).ServeHTTP(w, r)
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
	system      []rollout.Message
	activeCalls sync.WaitGroup

	mu              sync.Mutex
	calls, inFlight int
	// limit is set once the episode has run out of turns or of context. Every later call is refused.
	limit error
	// idleTimer fails the session after Timeout with no call in flight, or soon after a limit.
	idleTimer *time.Timer
	// finished has the replyKey of each sampled reply, and is false for one that was cut off.
	finished map[string]bool
	// rewardsTurns is true once the program has paid a turn.
	rewardsTurns bool
}

// A hangError says that the program was idle for this long.
type hangError time.Duration

func (h hangError) Error() string {
	return fmt.Sprintf("the program neither called the model nor answered for %v (--agent-timeout)", time.Duration(h))
}

// solve calls run, which gets the reply from the program, while the session's key is valid.
func (g *gateway) solve(
	ctx context.Context, model rollout.Model, prompt []rollout.Message, run func(*session) (string, error),
) (rollout.Reply, error) {
	s := &session{Options: g.Options, key: rand.Text(), model: model, finished: map[string]bool{}}
	s.ctx, s.fail = context.WithCancelCause(ctx)
	s.idleTimer = time.AfterFunc(g.Timeout, func() { s.fail(cmp.Or[error](s.reachedLimit(), hangError(g.Timeout))) })
	if prompt[0].Role == rollout.RoleSystem {
		s.system = prompt[:1]
	}
	served := chatapi.Model{Name: "rltool", AnyName: true, Policy: s}
	if g.User != nil {
		served.Others = map[string]chatapi.Policy{rollout.UserModel: userCalls{s}}
	}
	s.handler = chatapi.Handler(served, s.key, chatapi.Endpoint("/v1/reward", http.HandlerFunc(s.rewardTurn)))
	g.sessions.Store(s.key, s)
	text, err := run(s)
	g.sessions.Delete(s.key)
	s.end()

	// A limit that was reached ends the episode, whatever the program made of the refusal.
	cause := context.Cause(s.ctx)
	if limit := s.reachedLimit(); limit != nil {
		err = limit
	} else if err == nil && !errors.Is(cause, context.Canceled) {
		err = cause // the program has answered just as its session failed
	}
	reply := rollout.Reply{Message: rollout.Message{Role: rollout.RoleAssistant, Content: strings.TrimSpace(text)}}
	finished, sampled := s.finished[replyKey(reply.Message)]
	reply.CutOff = sampled && !finished
	return reply, err
}

// reach ends the model's part in the episode. The program goes on for a while, since it may have yet to judge the
// turns so far. The caller must hold the lock.
func (s *session) reach(limit error) {
	if s.limit == nil && s.ctx.Err() == nil {
		s.limit = limit
		s.idleTimer.Reset(min(s.Timeout, timeToJudge))
	}
}

func (s *session) reachedLimit() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.limit
}

// end cancels the calls in flight and waits for them. It cancels under the lock, so that no new call can begin.
func (s *session) end() {
	s.mu.Lock()
	s.fail(context.Canceled)
	s.mu.Unlock()
	s.activeCalls.Wait()
	s.idleTimer.Stop()
}

// replyKey identifies a reply when the program sends it back, in a later request or as its answer.
func replyKey(m rollout.Message) string {
	if len(m.ToolCalls) > 0 {
		return m.ToolCalls[0].ID
	}
	return strings.TrimSpace(m.Content)
}

// countSampledReplies counts the model's replies among the messages, and not those that the program has written
// itself as examples. The caller must hold the lock.
func (s *session) countSampledReplies(messages []rollout.Message) (count int) {
	for _, m := range messages {
		if _, sampled := s.finished[replyKey(m)]; sampled && m.Role == rollout.RoleAssistant {
			count++
		}
	}
	return count
}

// Stream answers a call in one piece. The run's own sampling settings apply, so that the turn can be trained.
func (s *session) Stream(requestCtx context.Context, call rollout.Call, write func(string)) (rollout.Turn, error) {
	request := call.Request
	request.Limit = call.MaxTokens
	isSystem := func(m rollout.Message) bool { return m.Role == rollout.RoleSystem }
	// Some frameworks always send a system message, even an empty one.
	request.Messages = slices.DeleteFunc(request.Messages, func(m rollout.Message) bool {
		return isSystem(m) && m.Content == ""
	})
	if !slices.ContainsFunc(request.Messages, isSystem) {
		request.Messages = slices.Concat(s.system, request.Messages)
	}
	for {
		reply, err := s.chat(requestCtx, request)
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

// userCalls are a session's calls to the simulated user. The run's system prompt and guards are not for those.
type userCalls struct{ session *session }

func (u userCalls) Stream(requestCtx context.Context, call rollout.Call, write func(string)) (rollout.Turn, error) {
	request := call.Request
	request.Limit = call.MaxTokens
	request.Outside = u.session.User
	reply, err := u.session.chat(requestCtx, request)
	if err == nil {
		write(reply.Content)
	}
	return rollout.Turn{Reply: reply}, err
}

// chat makes one call to the model, within the session's limits.
func (s *session) chat(requestCtx context.Context, request rollout.Request) (reply rollout.Reply, err error) {
	s.mu.Lock()
	s.calls++
	asksPolicy := request.Outside == nil
	if s.calls > maxCalls || asksPolicy && s.countSampledReplies(request.Messages) >= s.MaxTurns {
		s.reach(rollout.ErrOutOfTurns)
	}
	if over := cmp.Or(s.limit, context.Cause(s.ctx)); over != nil {
		s.mu.Unlock()
		return reply, chatapi.Refusal(over)
	}
	s.activeCalls.Add(1)
	defer s.activeCalls.Done()
	s.inFlight++
	s.idleTimer.Stop()
	s.mu.Unlock()

	// A call that the program has given up is not recorded.
	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel()
	defer context.AfterFunc(requestCtx, cancel)()
	reply, err = s.model.Chat(ctx, request)

	s.mu.Lock()
	defer s.mu.Unlock()
	s.inFlight--
	if s.inFlight == 0 && s.limit == nil {
		s.idleTimer.Reset(s.Timeout)
	}
	if err != nil {
		if errors.Is(err, rollout.ErrContextFull) {
			s.reach(err)
		} else if requestCtx.Err() == nil {
			s.fail(err) // the model has been retried already, and its outage must not become a wrong answer
		}
		return reply, chatapi.Refusal(err)
	}
	if key := replyKey(reply.Message); asksPolicy {
		s.finished[key] = s.finished[key] || !reply.CutOff
	}
	return reply, nil
}

// screen returns the reply for the program, or else a result for each call that tells the model why none was run.
func (s *session) screen(reply rollout.Reply) (passed rollout.Reply, refusals []rollout.Message, err error) {
	passed = reply
	passed.ToolCalls = nil
	refused := false
	for _, call := range reply.ToolCalls {
		result := rollout.Message{
			Role:       rollout.RoleTool,
			ToolCallID: call.ID,
			Content:    "Not run, because another call was refused.",
		}
		if call.Malformed != "" {
			err = errors.New(call.Malformed)
		} else {
			call, err = s.Screen(s.ctx, call)
		}
		if errors.Is(err, rollout.ErrUnavailable) {
			return passed, nil, err
		}
		if err != nil {
			refused = true
			result.Content = "Error: " + err.Error()
			result.ToolFailed = true
		}
		passed.ToolCalls = append(passed.ToolCalls, call)
		refusals = append(refusals, result)
	}
	if !refused {
		refusals = nil
	}
	return passed, refusals, nil
}

func (o Options) withDefaults() Options {
	o.Timeout = cmp.Or(o.Timeout, 5*time.Minute)
	if o.Screen == nil {
		o.Screen = func(_ context.Context, call rollout.ToolCall) (rollout.ToolCall, error) { return call, nil }
	}
	return o
}

package program

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"

	"github.com/rltool/rltool/internal/base/python"
	"github.com/rltool/rltool/rollout"
	"github.com/rltool/rltool/rollout/wire"
)

// A resident is a program that stays alive, and takes episodes as JSON lines. After a crash or a hang it is started again.
type resident struct {
	*gateway
	words []string
	given atomic.Int64

	mu   sync.Mutex
	life *life
}

// A life is one process of a resident. ended is closed once all its lines have been read.
type life struct {
	*python.Process
	waiting sync.Map
	ended   chan struct{}
	stop    func()
}

type episodeLine struct {
	ID       string         `json:"id"`
	Question string         `json:"question"`
	Messages []wire.Message `json:"messages"`
	BaseURL  string         `json:"base_url"`
	APIKey   string         `json:"api_key"`
}

type replyLine struct {
	ID, Error string
	Reply     *string
	Reward    json.RawMessage
}

func writeMessages(path string, prompt []rollout.Message) error {
	text, _ := json.Marshal(wire.Messages(prompt)) // they are text
	return os.WriteFile(path, text, 0o600)
}

func (a *resident) Solve(ctx context.Context, model rollout.Model, prompt []rollout.Message) (rollout.Reply, error) {
	return a.solve(ctx, model, prompt, func(s *session) (string, error) {
		l, err := a.alive()
		if err != nil {
			return "", err
		}
		id, answered := fmt.Sprint(a.given.Add(1)), make(chan replyLine, 1)
		l.waiting.Store(id, answered)
		defer l.waiting.Delete(id)
		if err := l.Send(episodeLine{id, prompt[len(prompt)-1].Content, wire.Messages(prompt), a.url, s.key}); err != nil {
			return "", err
		}
		select {
		case line := <-answered:
			return line.read(ctx)
		case <-l.ended:
			if l.stop(); len(answered) > 0 { // its children go too
				return (<-answered).read(ctx)
			}
			return "", l.Ended()
		case <-s.ctx.Done():
			if errors.As(context.Cause(s.ctx), new(hang)) {
				l.stop()
			}
			return "", fmt.Errorf("%w; %w", context.Cause(s.ctx), l.Failure("was given up"))
		}
	})
}

func (line replyLine) read(ctx context.Context) (string, error) {
	switch {
	case line.Error != "":
		return "", fmt.Errorf("the program reports: %.2000s", line.Error)
	case line.Reply == nil:
		return "", errors.New(`the program's line has neither a "reply" that is text nor an "error"`)
	case line.Reward == nil || string(line.Reward) == "null":
		return *line.Reply, nil
	}
	return *line.Reply, noteReward(ctx, string(line.Reward))
}

func (a *resident) alive() (*life, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.life != nil {
		select {
		case <-a.life.ended:
			a.life.stop()
		default:
			return a.life, nil
		}
	}
	process, err := python.Start("the program", a.command(a.words, "each-episode-has-its-own"), io.Discard)
	if err != nil {
		return nil, err
	}
	l := &life{Process: process, ended: make(chan struct{})}
	l.stop = sync.OnceFunc(func() { process.Stop(); <-l.ended })
	go l.listen()
	a.life = l
	return l, nil
}

// listen passes over any line that is no reply, as libraries print many.
func (l *life) listen() {
	defer close(l.ended)
	for text := range l.Lines() {
		var line replyLine
		_ = json.Unmarshal(text, &line) // a field of the wrong type stays empty
		if answered, waits := l.waiting.LoadAndDelete(line.ID); waits {
			answered.(chan replyLine) <- line
		} else {
			l.Remember(text)
		}
	}
	<-l.Exited()
}

func (a *resident) Close() {
	if a.life != nil {
		a.life.stop()
	}
	a.stop()
}

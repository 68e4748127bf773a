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

	"github.com/rltool/rltool/dataset/problem"
	"github.com/rltool/rltool/internal/base/python"
	"github.com/rltool/rltool/internal/tools/workspace"
	"github.com/rltool/rltool/rollout"
	"github.com/rltool/rltool/rollout/wire"
)

// A resident is a program that stays alive, and takes episodes as JSON lines. After a crash or a hang it is started
// again.
type resident struct {
	*gateway
	argv   []string
	lastID atomic.Int64

	mu       sync.Mutex
	instance *instance
}

// An instance is one process of a resident. ended is closed once all its lines have been read.
type instance struct {
	*python.Process
	waiting sync.Map // from an episode's id to the channel for its replyLine
	ended   chan struct{}
	stop    func()
}

// An episodeLine is what the program is sent for each episode.
type episodeLine struct {
	ID       string          `json:"id"`
	Question string          `json:"question"`
	Messages []wire.Message  `json:"messages"`
	BaseURL  string          `json:"base_url"`
	APIKey   string          `json:"api_key"`
	Row      problem.Columns `json:"row"`
	Seed     uint64          `json:"seed"`
	Dir      string          `json:"dir"`
}

// A replyLine is the program's answer to the episodeLine with the same id.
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
	w, err := workspace.New(ctx)
	if err != nil {
		return rollout.Reply{}, err
	}
	defer w.Close()
	return a.solve(ctx, model, prompt, func(s *session) (string, error) {
		running, err := a.ensureRunning()
		if err != nil {
			return "", err
		}
		id := fmt.Sprint(a.lastID.Add(1))
		answered := make(chan replyLine, 1)
		running.waiting.Store(id, answered)
		defer running.waiting.Delete(id)
		episode := episodeLine{
			ID:       id,
			Question: prompt[len(prompt)-1].Content,
			Messages: wire.Messages(prompt),
			BaseURL:  a.url,
			APIKey:   s.key,
			Row:      w.Row,
			Seed:     w.Seed,
			Dir:      w.Dir(),
		}
		if err := running.Send(episode); err != nil {
			return "", err
		}
		select {
		case line := <-answered:
			return line.read(s)
		case <-running.ended:
			running.stop() // this ends its children too
			if len(answered) > 0 {
				return (<-answered).read(s)
			}
			return "", running.Ended()
		case <-s.ctx.Done():
			if errors.As(context.Cause(s.ctx), new(hangError)) {
				running.stop()
			}
			return "", fmt.Errorf("%w; %w", context.Cause(s.ctx), running.Failure("was given up"))
		}
	})
}

func (line replyLine) read(s *session) (string, error) {
	hasReward := line.Reward != nil && string(line.Reward) != "null"
	switch {
	case hasReward && s.reachedLimit() != nil: // the episode has no answer, and the error may be the refusal
		return "", s.rewardEnd(string(line.Reward))
	case line.Error != "":
		return "", fmt.Errorf("the program reports: %.2000s", line.Error)
	case line.Reply == nil:
		return "", errors.New(`the program's line has neither a "reply" that is text nor an "error"`)
	case !hasReward:
		return *line.Reply, nil
	}
	return *line.Reply, s.rewardEnd(string(line.Reward))
}

// ensureRunning returns the running process, and starts one if there is none.
func (a *resident) ensureRunning() (*instance, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.instance != nil {
		select {
		case <-a.instance.ended:
			a.instance.stop()
		default:
			return a.instance, nil
		}
	}
	process, err := python.Start("the program", a.command(a.argv, "each-episode-has-its-own"), io.Discard)
	if err != nil {
		return nil, err
	}
	running := &instance{Process: process, ended: make(chan struct{})}
	running.stop = sync.OnceFunc(func() {
		process.Stop()
		<-running.ended
	})
	go running.listen()
	a.instance = running
	return running, nil
}

// listen hands each reply to the episode that waits for it. It skips other lines, of which libraries print many.
func (p *instance) listen() {
	defer close(p.ended)
	for text := range p.Lines() {
		var line replyLine
		_ = json.Unmarshal(text, &line) // a field of the wrong type stays empty
		if answered, isAwaited := p.waiting.LoadAndDelete(line.ID); isAwaited {
			answered.(chan replyLine) <- line
		} else {
			p.Remember(text)
		}
	}
	<-p.Exited()
}

func (a *resident) Close() {
	if a.instance != nil {
		a.instance.stop()
	}
	a.stop()
}

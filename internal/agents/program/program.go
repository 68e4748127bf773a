package program

import (
	"context"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/rltool/rltool/internal/base/python"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/rollout"
)

// An Agent is a program. It is to be closed after use.
type Agent interface {
	rollout.Agent
	Close()
}

// Is reports whether an agent's name is a program's.
func Is(name string) bool {
	return strings.HasPrefix(name, "cmd:") || strings.HasPrefix(name, "lines:")
}

// Open returns the agent of "cmd:COMMAND", which runs once for each episode, or of "lines:COMMAND", which stays alive.
// It starts no process.
func Open(name string, options Options) (Agent, error) {
	if !Is(name) {
		return nil, usage.Unknown("kind of program", name, "cmd:PROGRAM", "lines:PROGRAM")
	}
	kind, line, _ := strings.Cut(name, ":")
	words, err := python.Words(line)
	if err != nil {
		return nil, usage.Errorf("--agent %s: %w", name, err)
	}
	g, err := openGateway(options.withDefaults())
	if err != nil {
		return nil, err
	}
	if kind == "lines" {
		return &resident{gateway: g, words: words}, nil
	}
	return oneShot{g, words}, nil
}

// command never hands a program the user's own key as the gateway's.
func (g *gateway) command(words []string, key string) *exec.Cmd {
	cmd := exec.Command(words[0], words[1:]...)
	direct := strings.Trim(os.Getenv("NO_PROXY")+","+os.Getenv("no_proxy"), ",") + ",127.0.0.1"
	cmd.Env = append(g.Secrets.Environ(), "OPENAI_BASE_URL="+g.url, "OPENAI_API_BASE="+g.url, "OPENAI_API_KEY="+key,
		"NO_PROXY="+strings.Trim(direct, ","), "no_proxy="+strings.Trim(direct, ","), "PYTHONUTF8=1", "PYTHONUNBUFFERED=1")
	return cmd
}

type oneShot struct {
	*gateway
	words []string
}

func (a oneShot) Close() { a.stop() }

func (a oneShot) Solve(ctx context.Context, model rollout.Model, prompt []rollout.Message) (rollout.Reply, error) {
	folder, err := os.MkdirTemp("", "rltool-episode-")
	if err != nil {
		return rollout.Reply{}, err
	}
	defer os.RemoveAll(folder)
	// The reward has a file, since the model's own text could forge a line of the output.
	rewardFile, promptFile := filepath.Join(folder, "reward"), filepath.Join(folder, "messages.json")
	if err := writeMessages(promptFile, prompt); err != nil {
		return rollout.Reply{}, err
	}
	return a.solve(ctx, model, prompt, func(s *session) (string, error) {
		cmd := a.command(a.words, s.key)
		cmd.Env = append(cmd.Env, "RLTOOL_REWARD_FILE="+rewardFile, "RLTOOL_MESSAGES_FILE="+promptFile)
		reply, err := python.Run(s.ctx, "the program", cmd, prompt[len(prompt)-1].Content)
		if written, absent := os.ReadFile(rewardFile); err == nil && absent == nil {
			err = noteReward(ctx, strings.TrimSpace(string(written)))
		}
		return reply, err
	})
}

func noteReward(ctx context.Context, written string) error {
	reward, err := strconv.ParseFloat(written, 64)
	if err != nil || math.IsNaN(reward) || math.IsInf(reward, 0) {
		return fmt.Errorf("the program's reward is %.50q, and must be a finite number", written)
	}
	rollout.Note(ctx, func(n *rollout.Notes) { n.OwnReward = &reward })
	return nil
}

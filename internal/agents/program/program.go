package program

import (
	"context"
	"os"
	"os/exec"
	"strings"

	"github.com/rltool/rltool/internal/base/python"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/config"
	"github.com/rltool/rltool/internal/tools/workspace"
	"github.com/rltool/rltool/rollout"
)

// An Agent is a program. It is to be closed after use.
type Agent interface {
	rollout.Agent
	Close()
}

// Open returns the agent of "cmd:COMMAND", which runs once for each episode, or of "lines:COMMAND", which stays alive.
// It starts no process.
func Open(name string, options Options) (Agent, error) {
	if !config.IsProgram(name) {
		return nil, usage.Unknown("kind of program", name, "cmd:PROGRAM", "lines:PROGRAM")
	}
	kind, line, _ := strings.Cut(name, ":")
	argv, err := python.Words(line)
	if err != nil {
		return nil, usage.Errorf("--agent %s: %w", name, err)
	}
	g, err := openGateway(options.withDefaults())
	if err != nil {
		return nil, err
	}
	if kind == "lines" {
		return &resident{gateway: g, argv: argv}, nil
	}
	return oneShot{gateway: g, argv: argv}, nil
}

// command returns the program's command, with variables that point OpenAI's clients at the gateway. The program gets
// the given key, and never the user's own.
func (g *gateway) command(argv []string, key string) *exec.Cmd {
	cmd := exec.Command(argv[0], argv[1:]...)
	noProxy := strings.Trim(os.Getenv("NO_PROXY")+","+os.Getenv("no_proxy"), ",") + ",127.0.0.1"
	noProxy = strings.Trim(noProxy, ",")
	cmd.Env = append(g.Secrets.Environ(),
		"OPENAI_BASE_URL="+g.url,
		"OPENAI_API_BASE="+g.url,
		"OPENAI_API_KEY="+key,
		"NO_PROXY="+noProxy,
		"no_proxy="+noProxy,
		"PYTHONUTF8=1",
		"PYTHONUNBUFFERED=1",
	)
	return cmd
}

// A oneShot is a program that is started anew for each episode.
type oneShot struct {
	*gateway
	argv []string
}

func (a oneShot) Close() { a.stop() }

func (a oneShot) Solve(ctx context.Context, model rollout.Model, prompt []rollout.Message) (rollout.Reply, error) {
	w, err := workspace.New(ctx)
	if err != nil {
		return rollout.Reply{}, err
	}
	defer w.Close()
	// The reward has a file, since the model's own text could forge a line of the output.
	rewardFile := w.File("reward")
	promptFile := w.File("messages.json")
	if err := writeMessages(promptFile, prompt); err != nil {
		return rollout.Reply{}, err
	}
	return a.solve(ctx, model, prompt, func(s *session) (string, error) {
		cmd := a.command(a.argv, s.key)
		cmd.Env = append(cmd.Env, w.Environ()...)
		cmd.Env = append(cmd.Env, "RLTOOL_REWARD_FILE="+rewardFile, "RLTOOL_MESSAGES_FILE="+promptFile)
		reply, err := python.Run(s.ctx, "the program", cmd, prompt[len(prompt)-1].Content)
		// After a limit the reward stands however the program has ended, since it may let the refusal end it.
		isJudged := err == nil || s.reachedLimit() != nil
		if written, readErr := os.ReadFile(rewardFile); isJudged && readErr == nil {
			err = s.rewardEnd(strings.TrimSpace(string(written)))
		}
		return reply, err
	})
}

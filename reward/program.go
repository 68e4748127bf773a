package reward

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/base/python"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/rollout"
)

// A program is a user's reward in another process.
type program struct {
	*python.Helper
	words []string
}

const timeoutRemedy = "flush each line that it writes, or raise --reward-timeout"

func pythonHelper(name string, options Options, module string, args ...string) *python.Helper {
	helper := python.ModuleHelper(name, options.Python, options.status, options.secrets(), module, args...)
	helper.Timeout, helper.Remedy = options.Timeout, timeoutRemedy
	return helper
}

// commandPart reads a command line. It is split as a shell would split it, but no shell runs it.
func commandPart(argument string, options Options) (Part, error) {
	words, err := python.Words(argument)
	if err != nil {
		return Part{}, usage.Errorf("reward cmd:%s: %w", argument, err)
	}
	name := words[0]
	// The reward is named after its script rather than the interpreter. Names appear in reports, so no other
	// argument is used: it might be a secret.
	if len(words) > 1 && filepath.Ext(words[1]) != "" && isFile(words[1]) {
		name = words[1]
	}
	name = strings.TrimSuffix(filepath.Base(name), filepath.Ext(name))
	helper := &python.Helper{
		Name:    "the program",
		Timeout: options.Timeout,
		Remedy:  timeoutRemedy,
		Command: func(context.Context) (*exec.Cmd, error) {
			cmd := exec.Command(words[0], words[1:]...)
			cmd.Env = options.secrets().Environ()
			return cmd, nil
		},
	}
	return Part{Name: name, Reward: program{helper, words}}, nil
}

// Programs returns the command line of each part that is a user's program, and for a Python function its files.
// Those of a module are known once it has scored a group.
func (m Mix) Programs() (commands [][]string) {
	for _, part := range m {
		switch p := part.Reward.(type) {
		case program:
			commands = append(commands, p.words)
		case *Function:
			commands = append(commands, p.files())
		}
	}
	return commands
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir()
}

type programEpisode struct {
	Output string       `json:"output"`
	Stop   rollout.Stop `json:"stop"`
	// Messages is what followed the prompt.
	Messages []rollout.Message `json:"messages"`
	TokenIDs []int             `json:"token_ids"`
	Correct  bool              `json:"correct"`
	Answer   string            `json:"answer"`
	// Return is what it earned in an environment, and Address is where a function reaches its instance.
	Return  *float64 `json:"return,omitempty"`
	Address string   `json:"address,omitempty"`
}

func programRequest(ctx context.Context, problem dataset.Problem, attempts []Attempt) map[string]any {
	episodes := make([]programEpisode, len(attempts))
	for i, a := range attempts {
		e := programEpisode{
			Output:   a.Output,
			Stop:     a.Stop,
			Messages: []rollout.Message{{Role: rollout.RoleAssistant}},
			TokenIDs: []int{},
			Correct:  a.Correct,
			Answer:   a.Answer,
		}
		if a.World != nil {
			e.Return = new(a.Return())
			e.Address = a.World.Address
		}
		if len(a.Turns) > 0 {
			last := len(a.Turns) - 1
			prompt := a.Turns[a.Path(last)[0]].Input
			e.Messages = a.Messages(last)[len(prompt):]
		}
		for _, turn := range a.Turns {
			e.TokenIDs = append(e.TokenIDs, turn.SampledIDs...)
		}
		episodes[i] = e
	}
	return map[string]any{
		"problem":       problem,
		"prompt":        problem.Prompt(""),
		"episodes":      episodes,
		"trainer_state": trainerStateOf(ctx),
	}
}

func (p program) Score(ctx context.Context, problem dataset.Problem, attempts []Attempt) ([]float64, error) {
	t, err := p.tally(ctx, problem, attempts)
	return t.values, err
}

func (p program) tally(ctx context.Context, problem dataset.Problem, attempts []Attempt) (tally, error) {
	var reply programReply
	if err := p.Call(ctx, programRequest(ctx, problem, attempts), &reply); err != nil {
		return tally{}, err
	}
	if reply.Error != "" {
		return tally{}, errors.New(reply.Error)
	}
	return reply.tally()
}

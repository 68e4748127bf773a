package doubles

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// A command is an engine's "serve" command line.
type command struct {
	*pflag.FlagSet
	choices map[string][]string
	key     string
}

// newCommand declares the flags that both engines spell alike.
func newCommand(e *Engine, host string, port int) *command {
	c := &command{FlagSet: pflag.NewFlagSet("serve", pflag.ContinueOnError), choices: map[string][]string{}}
	c.SetOutput(io.Discard)
	c.StringVar(&e.Host, "host", host, "")
	c.IntVar(&e.Port, "port", port, "")
	c.StringVar(&e.model, "model", "", "")
	c.StringVar(&e.name, "served-model-name", "", "")
	c.StringVar(&c.key, "api-key", "", "")
	c.BoolVar(&e.lora, "enable-lora", false, "")
	c.Int("tensor-parallel-size", 1, "")
	c.choice("dtype", "auto", "half", "float16", "bfloat16", "float", "float32")
	c.stringFlags("revision", "tool-call-parser", "reasoning-parser")
	c.boolFlags("trust-remote-code")
	return c
}

func (c *command) choice(name string, allowed ...string) {
	c.stringFlags(name)
	c.choices[name] = allowed
}

func (c *command) stringFlags(names ...string) {
	for _, name := range names {
		c.String(name, "", "")
	}
}

func (c *command) boolFlags(names ...string) {
	for _, name := range names {
		c.Bool(name, false, "")
	}
}

// parse reads the command line into the engine, and checks what both engines check.
func (c *command) parse(e *Engine, args []string) error {
	if len(args) == 0 || args[0] != "serve" {
		return errors.New("the command must be serve")
	}
	flat, err := c.toPflag(args[1:])
	if err != nil {
		return err
	}
	if err := c.Parse(flat); err != nil {
		return err
	}
	for name, allowed := range c.choices {
		if flag := c.Lookup(name); flag.Changed && !slices.Contains(allowed, flag.Value.String()) {
			return fmt.Errorf("argument --%s: invalid choice: %s (choose from %v)", name, flag.Value, allowed)
		}
	}
	switch {
	case c.NArg() > 0:
		return fmt.Errorf("unrecognized arguments: %v", c.Args())
	case e.model == "":
		return errors.New("a model is required")
	case e.context < 1:
		return errors.New("the context length must be positive")
	case e.name == "":
		e.name = e.model
	}
	return nil
}

// toPflag rewrites arguments so that pflag reads them as Python's argparse would: the first may be the model,
// a switch takes no value, and a list runs to the next flag.
func (c *command) toPflag(args []string) (flat []string, err error) {
	openList := "" // the flag whose list is being read
	for i, arg := range args {
		isFlag := strings.HasPrefix(arg, "--")
		name, _, hasValue := strings.Cut(arg, "=")
		flag := c.Lookup(strings.TrimPrefix(name, "--"))
		switch {
		case !isFlag && i == 0:
			arg = "--model=" + arg
		case !isFlag && openList != "":
			arg = openList + "=" + arg
		case !isFlag || flag == nil: // pflag takes it as it is, or refuses it
		case hasValue && flag.Value.Type() == "bool":
			return nil, fmt.Errorf("argument %s takes no value", name)
		case !hasValue && flag.Value.Type() == "stringArray":
			openList = name
			continue
		default:
			openList = ""
		}
		flat = append(flat, arg)
	}
	return flat, nil
}

// getenv returns the last value of name, which is the one that os/exec passes on.
func getenv(env []string, name string) (value string) {
	for _, entry := range env {
		if v, ok := strings.CutPrefix(entry, name+"="); ok {
			value = v
		}
	}
	return value
}

// Command rltool trains language-model agents by reinforcement learning.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/rltool/rltool/internal/base/display"
	"github.com/rltool/rltool/internal/base/python"
	"github.com/rltool/rltool/internal/base/usage"
)

const (
	exitFailed      = 1
	exitUsage       = 2
	exitInterrupted = 130
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second Ctrl-C ends the process at once
	os.Exit(execute(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}

// Help lists the commands in the order in which a user needs them, and not alphabetically.
func init() { cobra.EnableCommandSorting = false }

func rootCommand() *cobra.Command {
	root := group("rltool", "Train language-model agents by reinforcement learning",
		newCommand(), trainCommand(), evalCommand(), compareCommand(), curvesCommand(), uiCommand(), doctorCommand(),
		sweepCommand(), runsCommand(), askCommand(), serveCommand(), exportCommand(),
		dataCommand(), indexCommand(), gradeCommand(),
		rescoreCommand(), workerCommand(), mcpCommand())
	root.Long = root.Short + `.

Results go to standard output, and progress to standard error.
Exit codes: 0 done, 1 failed, 2 wrong usage or input, 130 interrupted.`
	root.Example = "  rltool train --algo grpo --gen 4\n  rltool eval\n  rltool curves"
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetFlagErrorFunc(flagError)
	if build, ok := debug.ReadBuildInfo(); ok {
		root.Version = fmt.Sprintf("%s (%s/%s, TRL %s)",
			build.Main.Version, runtime.GOOS, runtime.GOARCH, python.LockedVersion("trl"))
	}
	addCompletions(root)
	return root
}

func execute(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) (exitCode int) {
	// All output leaves here, so no command can hand a model's or a file's control characters to a terminal.
	stdout = display.Escaping(stdout)
	stderr = display.Escaping(stderr)
	root := rootCommand()
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)

	err := root.ExecuteContext(ctx)
	switch {
	case err == nil:
		return 0
	case ctx.Err() != nil:
		fmt.Fprintln(stderr, "rltool: interrupted")
		return exitInterrupted
	}
	fmt.Fprintln(stderr, "rltool:", display.Plain(err.Error()))
	if usage.Is(err) {
		return exitUsage
	}
	return exitFailed
}

// group returns a command that only holds others.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, Args: cobra.ArbitraryArgs}
	cmd.AddCommand(commands...)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return cmd.Help()
		}
		var names []string
		for _, command := range commands {
			names = append(names, command.Name())
		}
		return usage.Unknown("command", args[0], names...)
	}
	return cmd
}

// arguments is a check on a command's arguments whose error is wrong usage.
func arguments(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) > most {
			return usage.Errorf("unexpected argument %q; the usage is: %s", args[most], cmd.UseLine())
		}
		if len(args) < least {
			return usage.Errorf("an argument is missing; the usage is: %s", cmd.UseLine())
		}
		return nil
	}
}

// printJSON also escapes the control characters that JSON allows as they are.
func printJSON(out io.Writer, value any) error {
	encoder := json.NewEncoder(display.Escaping(out))
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/base/display"
	"github.com/rltool/rltool/rollout"
)

// chat asks the agent each line of standard input, within one conversation.
func chat(
	ctx context.Context, cmd *cobra.Command, lines *bufio.Reader, runner rollout.Runner,
	row dataset.Columns, seed uint64, asJSON bool,
) error {
	fmt.Fprintln(cmd.ErrOrStderr(), "Type a question. /new starts another conversation, and /exit or Ctrl-D ends.")
	var history []rollout.Message
	for {
		if display.Width(cmd.ErrOrStderr()) > 0 {
			fmt.Fprintf(cmd.ErrOrStderr(), "\n%-10s ", rollout.RoleUser)
		}
		line, err := readLine(ctx, lines)
		question := strings.TrimSpace(line)
		switch {
		case err != nil && !errors.Is(err, io.EOF):
			return err
		case question == "/exit", question == "" && err != nil:
			return nil
		case question == "/new":
			history = nil
		case question != "":
			problem := dataset.Problem{Context: history, Question: question, Columns: row}
			episode := runner.Episode(ctx, problem, seed)
			if err := printEpisode(ctx, cmd.OutOrStdout(), episode, problem.Prompt(runner.System), asJSON); err != nil {
				return err
			}
			if episode.Stop == rollout.StopAnswer {
				history = episode.Continued(problem.Prompt(runner.System))
			}
		}
	}
}

// approver returns a function that asks the user for approval, one question at a time.
// Anything but a yes denies, and so does the end of the input.
func approver(typed *bufio.Reader, out io.Writer) func(context.Context, string) bool {
	var asking sync.Mutex
	return func(ctx context.Context, question string) bool {
		asking.Lock()
		defer asking.Unlock()
		fmt.Fprintf(out, "%s\nAllow it? [y/N] ", display.Plain(question))
		line, _ := readLine(ctx, typed)
		fmt.Fprintln(out)
		return slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(line)))
	}
}

// readLine gives up when the context ends, which a read from a terminal does not.
func readLine(ctx context.Context, lines *bufio.Reader) (string, error) {
	var line string
	read := make(chan error, 1)
	go func() {
		var err error
		line, err = lines.ReadString('\n')
		read <- err
	}()
	select {
	case err := <-read:
		return line, err
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
}

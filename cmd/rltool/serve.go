package main

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"

	"github.com/spf13/cobra"

	"github.com/rltool/rltool/internal/display"
	"github.com/rltool/rltool/internal/loopback"
	"github.com/rltool/rltool/internal/serve"
	"github.com/rltool/rltool/internal/usage"
	"github.com/rltool/rltool/rollout"
	"github.com/rltool/rltool/trainer"
)

func serveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve [RUN]",
		Short: "Serve a run or a model through OpenAI's chat API",
		Long: `Serve a run or a --model through OpenAI's chat API, with streaming, tool calls and stop strings.

With neither it serves the newest run, or else the default model. The run's system prompt and
token limit apply where a request has none. If $RLTOOL_API_KEY is set, every call must bear it.`,
		Example: `  rltool serve
  rltool serve runs/mine --port 8080
  RLTOOL_API_KEY=a-long-secret rltool serve --host 0.0.0.0`,
		Args: arguments(0, 1),
	}
	f := cmd.Flags()
	host := f.String("host", "127.0.0.1", "the address to listen on; any but this machine's own needs $RLTOOL_API_KEY")
	port := f.Uint16("port", 8000, "the port; 0 takes a free one")
	s := &subject{Options: trainer.Defaults(), flags: f}
	modelFlags(f, &s.Options)
	replyFlags(f, &s.Options)
	configFlag(cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		key := os.Getenv("RLTOOL_API_KEY")
		if key == "" && !loopback.IsHost(*host) {
			return usage.Errorf("--host %s would let other machines in; set RLTOOL_API_KEY to a long secret first", *host)
		}
		if err := s.choose(append(args, "")[0]); err != nil {
			return err
		}
		tools := s.Tools
		s.Agent, s.Tools, s.Agents, s.Guards, s.Shots = "direct", "", nil, nil, 0 // it serves the model, and runs no agent
		listener, err := listen(*host, *port)
		if err != nil {
			return err
		}
		defer listener.Close()
		show := display.New(cmd.ErrOrStderr())
		return s.use(cmd.Context(), show, func(ctx context.Context, _ rollout.Runner) error {
			model := serve.Model{Name: s.Model, System: cmp.Or(s.System, s.dataSystem), MaxTokens: s.MaxTokens, Think: s.Think, Policy: s.fleet.BuiltIn()}
			if s.run != "" {
				model.Name = s.run.Name()
			}
			if show.Printf("Serving the model %q. Ctrl-C stops.", model.Name); tools != "" {
				show.Notice(fmt.Sprintf("It was trained with tools (%s), which a client must offer and run.", tools))
			}
			fmt.Fprintf(cmd.OutOrStdout(), "http://%s/v1\n", listener.Addr())
			return cmp.Or(loopback.Serve(ctx, listener, serve.Handler(model, key)), context.Cause(ctx))
		})
	}
	return cmd
}

func listen(host string, port uint16) (net.Listener, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort(host, fmt.Sprint(port)))
	if err != nil {
		return nil, usage.Errorf("%w; give another --port or --host", err)
	}
	return listener, nil
}

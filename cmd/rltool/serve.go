package main

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"

	"github.com/spf13/cobra"

	"github.com/rltool/rltool/internal/base/loopback"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/config"
	"github.com/rltool/rltool/internal/serve/modelserver"
	"github.com/rltool/rltool/internal/session"
	"github.com/rltool/rltool/rollout"
)

func serveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve [RUN]",
		Short: "Serve a run or a model through OpenAI's chat API, and to other agents",
		Long: `Serve a run or a --model through OpenAI's chat API, with streaming, tool calls and stop strings.

With neither it serves the newest run, or else the default model. The run's system prompt and
token limit apply where a request has none, and so do the tools of its environment, which the
client runs. If $RLTOOL_API_KEY is set, every call must bear it.

It also publishes an ANP description. With --a2a it publishes an A2A card too, and both protocols
then run the whole agent, with its pattern, tools and guards.`,
		Example: `  rltool serve
  rltool serve runs/mine --port 8080
  rltool serve runs/mine --a2a
  RLTOOL_API_KEY=a-long-secret rltool serve --host 0.0.0.0`,
		Args: arguments(0, 1),
	}
	f := cmd.Flags()
	host := f.String("host", "127.0.0.1", "the address to listen on; any but this machine's own needs $RLTOOL_API_KEY")
	port := f.Uint16("port", 8000, "the port; 0 takes a free one")
	asAgent := f.Bool("a2a", false, "also run the whole agent, and publish it over A2A")
	o := optionFlags(cmd, "serve")
	configFlag(cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		key := os.Getenv("RLTOOL_API_KEY")
		if key == "" && !loopback.IsHost(*host) {
			return usage.Errorf("--host %s would let other machines in; "+
				"set RLTOOL_API_KEY to a long secret first", *host)
		}
		s := newSession(cmd, o)
		if err := s.ChooseRun(optionalArgument(args)); err != nil {
			return err
		}
		tools := s.Options.Tools
		if err := completeServeFlags(cmd, s, *asAgent); err != nil {
			return err
		}
		listener, err := listen(*host, *port)
		if err != nil {
			return err
		}
		defer listener.Close()
		return s.Use(cmd.Context(), func(ctx context.Context, runner rollout.Runner) error {
			handler := modelserver.Handler(s, runner, key, *asAgent)
			s.Show.Printf("Serving the model %q. Ctrl-C stops.", modelserver.ModelName(s))
			if *asAgent {
				s.Show.Printf("Its agent is at a2a:http://%s and anp:http://%[1]s", listener.Addr())
			} else if s.Run != nil && s.Run.Options.Env != "" {
				s.Show.Notice("It was trained in an environment, whose actions a client must carry out. " +
					"GET /v1/models gives the prompt and the tools that it has learned.")
			} else if tools != "" {
				s.Show.Notice(fmt.Sprintf("It was trained with tools (%s), which a client must offer and run. "+
					"--a2a runs them here.", tools))
			}
			fmt.Fprintf(cmd.OutOrStdout(), "http://%s/v1\n", listener.Addr())
			return cmp.Or(loopback.Serve(ctx, listener, handler), context.Cause(ctx))
		})
	}
	return cmd
}

// completeServeFlags leaves only the bare model in the session, unless the whole agent is served.
func completeServeFlags(cmd *cobra.Command, s *session.Session, asAgent bool) error {
	o := &s.Options
	if s.OverChat() {
		return usage.Errorf("the model %s is on another server; give --model a Hugging Face name or a folder", o.Model)
	}
	if asAgent {
		o.User = "" // whoever calls is the user
		return checkExamplesFlag(cmd, o)
	}
	err := refuseUnused(cmd, "is for the agent, which serve runs only with --a2a", config.Names(config.ForAgent)...)
	o.Inherit(config.Defaults(), config.ForAgent, session.NothingGiven)
	o.Agent, o.Models = "direct", nil
	return err
}

func listen(host string, port uint16) (net.Listener, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort(host, fmt.Sprint(port)))
	if err != nil {
		return nil, usage.Errorf("%w; give another --port or --host", err)
	}
	return listener, nil
}

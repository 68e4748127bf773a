package main

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/rltool/rltool/internal/backend/chatapi"
	"github.com/rltool/rltool/internal/base/display"
	"github.com/rltool/rltool/internal/base/loopback"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/tools/a2a"
	"github.com/rltool/rltool/internal/tools/anp"
	"github.com/rltool/rltool/rollout"
	"github.com/rltool/rltool/trainer"
)

func serveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve [RUN]",
		Short: "Serve a run or a model through OpenAI's chat API, and to other agents",
		Long: `Serve a run or a --model through OpenAI's chat API, with streaming, tool calls and stop strings.

With neither it serves the newest run, or else the default model. The run's system prompt and
token limit apply where a request has none. If $RLTOOL_API_KEY is set, every call must bear it.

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
	s := &subject{Options: trainer.Defaults(), flags: f, command: cmd}
	modelFlags(f, &s.Options)
	sectionFlag(f, "models", &s.Models)
	agentFlags(f, &s.Options)
	f.StringVar(&s.Data, "data", "", "the source of the examples of --shots (default: the run's, else gsm8k)")
	configFlag(cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		key := os.Getenv("RLTOOL_API_KEY")
		if key == "" && !loopback.IsHost(*host) {
			return usage.Errorf("--host %s would let other machines in; set RLTOOL_API_KEY to a long secret first", *host)
		}
		if err := s.choose(append(args, "")[0]); err != nil {
			return err
		}
		if s.overChat() {
			return usage.Errorf("the model %s is on another server; give --model a Hugging Face name or a folder", s.Model)
		}
		tools := s.Tools
		if *asAgent {
			if err := s.checkExamplesFlag(cmd); err != nil {
				return err
			}
		} else {
			if err := refuseUnused(cmd, "is for the agent, which serve runs only with --a2a", flagsOfA2A...); err != nil {
				return err
			}
			s.Models, s.PassEnv = nil, nil
			s.Agent, s.Tools, s.Agents, s.Guards, s.Shots, s.ContextBudget, s.Data = "direct", "", nil, nil, 0, 0, ""
		}
		listener, err := listen(*host, *port)
		if err != nil {
			return err
		}
		defer listener.Close()
		show := display.New(cmd.ErrOrStderr())
		return s.use(cmd.Context(), show, func(ctx context.Context, runner rollout.Runner) error {
			runner.System = cmp.Or(s.System, s.dataSystem)
			model := chatapi.Model{Name: s.Model, System: runner.System, MaxTokens: s.MaxTokens, Think: s.Think, Policy: s.fleet.BuiltIn()}
			if s.run != "" {
				model.Name = s.run.Name()
			}
			// The last part alone, since anyone may read the name, and a model's can be a path.
			agent := chatapi.Agent{Name: filepath.Base(model.Name), Description: describeAgent(s.tools), NeedsKey: key != "", Answer: answering(runner, s.Seed)}
			routes := anp.Routes(agent)
			if show.Printf("Serving the model %q. Ctrl-C stops.", model.Name); *asAgent {
				routes = append(routes, a2a.Routes(agent)...)
				show.Printf("Its agent is at a2a:http://%s and anp:http://%[1]s", listener.Addr())
			} else if tools != "" {
				show.Notice(fmt.Sprintf("It was trained with tools (%s), which a client must offer and run. --a2a runs them here.", tools))
			}
			fmt.Fprintf(cmd.OutOrStdout(), "http://%s/v1\n", listener.Addr())
			return cmp.Or(loopback.Serve(ctx, listener, chatapi.Handler(model, key, routes...)), context.Cause(ctx))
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

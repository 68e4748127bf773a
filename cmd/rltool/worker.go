package main

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/rltool/rltool/internal/backend/worker"
	"github.com/rltool/rltool/internal/base/display"
	"github.com/rltool/rltool/internal/base/loopback"
	"github.com/rltool/rltool/internal/base/usage"
)

const shortestToken = 16

func workerCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "worker",
		Short: "Run the learner here, for train --learner on another machine",
		Long: `Run the learner here, for train --learner on another machine.

Both need the same secret in $RLTOOL_WORKER_TOKEN. It serves one run at a time, and keeps nothing:
checkpoints go back to the run's folder. With --nodes, start it on every node, and train through node 0.`,
		Example: `  RLTOOL_WORKER_TOKEN=a-long-random-secret rltool worker --host 0.0.0.0`,
		Args:    arguments(0, 0),
	}
	f := cmd.Flags()
	address := f.String("host", "127.0.0.1", "the address to listen on")
	port := f.Uint16("port", 8100, "the port; 0 takes a free one")
	var host worker.Host
	o := optionFlags(cmd, "worker")
	f.IntVar(&host.Ranks.Nodes, "nodes", 1, "the machines that learn together")
	f.IntVar(&host.Ranks.Node, "node-rank", 0, "this machine's place among them, from 0")
	f.StringVar(&host.Ranks.Rendezvous, "rendezvous", "", "HOST:PORT on node 0, at which torchrun's nodes meet")
	configFlag(cmd)

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		host.Ranks.NProc, host.Ranks.FSDP = o.NProc, o.FSDP
		host.TrustRemoteCode, host.Python = o.TrustRemoteCode, o.Python
		if err := cmp.Or(refuseZeros(f), host.Ranks.Check()); err != nil {
			return err
		}
		host.Show = display.New(cmd.ErrOrStderr())
		if host.Ranks.Node > 0 {
			noteUnused(cmd, "is for node 0, which alone listens", "host", "port", "trust-remote-code")
			return host.Follow(cmd.Context())
		}
		host.Token = os.Getenv(worker.TokenVariable)
		if len(host.Token) < shortestToken {
			return usage.Errorf("set %s to a secret of %d or more characters, here and where train runs",
				worker.TokenVariable, shortestToken)
		}
		listener, err := listen(*address, *port)
		if err != nil {
			return err
		}
		host.Show.Printf("Waiting for a run. Ctrl-C stops.")
		fmt.Fprintf(cmd.OutOrStdout(), "http://%s\n", listener.Addr())
		handler := host.Handler()
		defer host.Wait()
		return cmp.Or(loopback.Serve(cmd.Context(), listener, handler), context.Cause(cmd.Context()))
	}
	return cmd
}

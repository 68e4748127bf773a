package main

import (
	"context"
	"io"
	"os"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"

	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/serve/mcpserver"
)

type unclosed struct{ io.Writer }

func (unclosed) Close() error { return nil }

func mcpCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "mcp",
		Short: "Offer training as a tool to an MCP client",
		Long: `Offer training as the tool rl_training to an MCP client, over standard input and output.

Its actions are train, evaluate, load_dataset and create_reward. Every path stays under --root.`,
		Example: "  rltool mcp --root .",
		Args:    arguments(0, 0),
	}
	root := cmd.Flags().String("root", ".", "the folder that holds the data and the runs")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := os.Chdir(*root); err != nil {
			return usage.Errorf("--root must name a folder: %w", err)
		}
		server := mcpserver.New(func(ctx context.Context, args []string, stdout, stderr io.Writer) int {
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			defer context.AfterFunc(cmd.Context(), cancel)()
			return execute(ctx, args, strings.NewReader(""), stdout, stderr)
		}, cmd.Root().Version)
		transport := &mcp.IOTransport{Reader: io.NopCloser(cmd.InOrStdin()), Writer: unclosed{cmd.OutOrStdout()}}
		return server.Run(cmd.Context(), transport)
	}
	return cmd
}

package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rltool/rltool/internal/base/display"
	"github.com/rltool/rltool/internal/job/export"
	"github.com/rltool/rltool/internal/run"
)

func exportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "export [RUN]",
		Short: "Write a run's result for transformers, llama.cpp or Ollama",
		Long: `Write the result of a run, or of the newest, for transformers, llama.cpp or Ollama.
RUN@STEP and RUN@best name one of its checkpoints.

The export is loaded back and compared with the trained model, and is kept only if they agree.`,
		Example: `  rltool export runs/mine --out mine-adapter
  rltool export runs/mine --format merged --out mine-merged
  rltool export runs/mine --format ollama --gguf-type q8_0 --out mine-ollama`,
		Args: arguments(0, 1),
	}
	var o export.Options
	f := cmd.Flags()
	f.StringVar(&o.Format, "format", export.Formats[0], "adapter (a PEFT folder), merged, gguf or ollama")
	f.StringVar(&o.GGUFType, "gguf-type", "", "f16, q8_0 or q4_k_m, which needs llama-quantize (default f16)")
	f.StringVar(&o.Out, "out", "", "a new folder (default: one under exports/)")
	shared := optionFlags(cmd, "export")
	asJSON := jsonFlag(f)
	configFlag(cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		o.TrustRemoteCode, o.Python = shared.TrustRemoteCode, shared.Python
		refs, err := findRuns(cmd, args)
		if err != nil {
			return err
		}
		if o.Out == "" {
			o.Out = run.NewName("exports", o.Format)
		}
		result, err := export.Run(cmd.Context(), refs[0], o, display.New(cmd.ErrOrStderr()))
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(cmd.OutOrStdout(), result)
		}
		printExport(cmd.OutOrStdout(), refs[0], result)
		return nil
	}
	return cmd
}

func printExport(out io.Writer, from run.Ref, r export.Result) {
	format := strings.TrimSpace(r.Format + " " + r.GGUFType)
	fmt.Fprintf(out, "Exported %s to %s (%s, %.0f MB).\n",
		display.Line(from.String()), display.Line(r.Out), format, float64(r.Bytes)/1e6)
	if r.RatingGap != nil {
		fmt.Fprintf(out, "Loaded back, its ratings are within %.2g of the trained model's.\n", *r.RatingGap)
	} else {
		fmt.Fprintf(out, "Loaded back, it is %.2g nats a token from the trained model. "+
			"The base model is %.2g from it.\n", r.ExportKL, r.BaseKL)
	}
	if r.ExportKL > 0.1 {
		fmt.Fprintln(out, "Warning: that is a large loss, at which a small model's tool calls can break altogether. "+
			"Prefer --gguf-type q8_0.")
	} else if r.ExportKL > r.BaseKL/2 {
		fmt.Fprintln(out, "Its rounding is about as large as what the run changed, or larger, "+
			"so score it with: rltool eval --server URL")
	}
	_, usage := r.Usage()
	fmt.Fprintf(out, "To use it, from that folder:\n  %s\n", strings.ReplaceAll(usage, "\n", "\n  "))
}

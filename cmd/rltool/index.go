package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/rltool/rltool/internal/backend/embedding"
	"github.com/rltool/rltool/internal/base/display"
	"github.com/rltool/rltool/internal/job/index"
	"github.com/rltool/rltool/internal/tools/retrieval"
)

func indexCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "index [DIR]",
		Short: "Index a folder of documents for --tools search:INDEX, or try a query",
		Long: `Index a folder of Markdown, text, HTML, Word and PDF files for --tools search:INDEX, or try a query.

Indexing again reads only the files that have changed. The index remembers its embedder; without one it uses BM25 alone.
Without DIR, --embed-server tells an index or a memory where its embedding model is served.`,
		Example: `  rltool index handbook --out handbook.db --embed
  rltool index --out handbook.db --query "How long is parental leave?"`,
		Args: arguments(0, 1),
	}
	var o index.Options
	f := cmd.Flags()
	f.StringVar(&o.Out, "out", "index.db", "the index's file")
	f.BoolVar(&o.Embed, "embed", false, "add embeddings, by "+embedding.DefaultModel+" in the worker")
	f.StringVar(&o.Embedder.Model, "embed-model", "",
		"another embedding model: a Hugging Face name or a folder; with --embed-server, the name that it serves")
	f.StringVar(&o.Embedder.Server, "embed-server", "", "the URL of a /v1/embeddings server")
	f.StringVar(&o.Embedder.KeyEnv, "key-env", "", "the variable that holds the key of --embed-server")
	f.StringVar(&o.Query, "query", "", "print what the search tool finds for this; without DIR no file is indexed")
	f.IntVar(&o.Top, "top", retrieval.DefaultTop, "the passages that --query prints")
	f.BoolVar(&o.Rerank, "rerank", false, "order the passages of --query by a cross-encoder in the worker")
	shared := optionFlags(cmd, "index")
	asJSON := jsonFlag(f)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		o.Encoding, o.Python = shared.Encoding, shared.Python
		if len(args) > 0 {
			o.Dir = args[0]
		}
		result, err := index.Run(cmd.Context(), o, f.Changed, display.New(cmd.ErrOrStderr()))
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(cmd.OutOrStdout(), result)
		}
		printIndex(cmd.OutOrStdout(), result)
		return nil
	}
	return cmd
}

func printIndex(out io.Writer, r index.Result) {
	if r.Report != nil {
		fmt.Fprintf(out, "Files: %d indexed, %d unchanged, %d removed, %d skipped, %d of other kinds.\n",
			r.Indexed, r.Unchanged, r.Removed, len(r.Skipped), r.Ignored)
		fmt.Fprintf(out, "%s holds %d passages in %d chunks.\n", display.Line(r.Index), r.Passages, r.Chunks)
	}
	if r.Server.Server != "" {
		fmt.Fprintf(out, "The file now embeds with %s at %s.\n", display.Line(r.Server.Model), r.Server.Server)
	}
	if r.Results != nil {
		fmt.Fprintln(out, display.Plain(retrieval.Format(r.Results)))
	}
}

package main

import (
	"cmp"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/rltool/rltool/internal/backend/embedding"
	"github.com/rltool/rltool/internal/base/display"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/tools/retrieval"
)

type indexOptions struct {
	retrieval.Job
	query         string
	top           int
	embed, rerank bool
}

type indexResult struct {
	*retrieval.Report
	// Server is what the file has been told, if no folder was indexed.
	Server  embedding.Source    `json:"server,omitzero"`
	Results []retrieval.Passage `json:"results,omitzero"`
}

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
	var o indexOptions
	f := cmd.Flags()
	f.StringVar(&o.Out, "out", "index.db", "the index's file")
	f.BoolVar(&o.embed, "embed", false, "add embeddings, by "+embedding.DefaultModel+" in the worker")
	f.StringVar(&o.Embedder.Model, "embed-model", "", "another embedding model: a Hugging Face name or a folder; with --embed-server, the name that it serves")
	f.StringVar(&o.Embedder.Server, "embed-server", "", "the URL of a /v1/embeddings server")
	f.StringVar(&o.Embedder.KeyEnv, "key-env", "", "the variable that holds the key of --embed-server")
	f.StringVar(&o.query, "query", "", "print what the search tool finds for this; without DIR no file is indexed")
	f.IntVar(&o.top, "top", retrieval.DefaultTop, "the passages that --query prints")
	f.BoolVar(&o.rerank, "rerank", false, "order the passages of --query by a cross-encoder in the worker")
	shared := optionFlags(cmd, "index")
	asJSON := jsonFlag(f)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		o.Encoding, o.Python = shared.Encoding, shared.Python
		if len(args) > 0 {
			o.Dir = args[0]
		}
		if o.embed && o.Embedder.Server == "" {
			o.Embedder.Model = cmp.Or(o.Embedder.Model, embedding.DefaultModel)
		}
		if err := o.check(f.Changed); err != nil {
			return err
		}
		result, err := o.run(cmd)
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(cmd.OutOrStdout(), result)
		}
		result.print(cmd.OutOrStdout())
		return nil
	}
	return cmd
}

func (o indexOptions) check(given func(flag string) bool) error {
	switch {
	case o.Embedder.KeyEnv != "" && o.Embedder.Server == "":
		return usage.Errorf("--key-env names the key of --embed-server; give that too, or leave it out")
	case o.Dir == "" && !given("query") && o.Embedder.Server == "":
		return usage.Errorf("name a folder to index, or give --query")
	case o.Dir == "" && (o.Embedder.Model != "" || o.Encoding != ""):
		return usage.Errorf("--encoding, --embed and --embed-model are for indexing; name the folder too, or leave them out")
	case o.top < 1 || o.top > retrieval.MostTop:
		return usage.Errorf("--top %d is out of range; use 1 to %d", o.top, retrieval.MostTop)
	case given("query"):
		return retrieval.CheckQuery(o.query)
	case given("top") || o.rerank:
		return usage.Errorf("--top and --rerank need --query; the tool takes them as in \"search:%s?top=2&rerank\"", o.Out)
	}
	return nil
}

func (o indexOptions) run(cmd *cobra.Command) (result indexResult, err error) {
	ctx, screen := cmd.Context(), display.New(cmd.ErrOrStderr())
	notice := screen.Notice
	if o.Dir != "" {
		report, err := retrieval.Update(ctx, o.Job, screen)
		if result.Report = &report; err != nil || o.query == "" {
			return result, err
		}
		notice = screen.Status // indexing has named the embedder already
	} else if o.Embedder.Server != "" {
		result.Server, err = retrieval.SetServer(ctx, o.Out, o.Embedder.Server, o.Embedder.KeyEnv)
		if err != nil || o.query == "" {
			return result, err
		}
	}
	defer screen.Clear()
	index, err := retrieval.Open(ctx, o.Out, o.rerank, o.Python, notice)
	if err != nil {
		return result, err
	}
	defer index.Close()
	result.Results, err = index.Search(ctx, o.query, o.top)
	return result, err
}

func (r indexResult) print(out io.Writer) {
	if r.Report != nil {
		fmt.Fprintf(out, "Files: %d indexed, %d unchanged, %d removed, %d skipped, %d of other kinds.\n", r.Indexed, r.Unchanged, r.Removed, len(r.Skipped), r.Ignored)
		fmt.Fprintf(out, "%s holds %d passages in %d chunks.\n", display.Line(r.Index), r.Passages, r.Chunks)
	}
	if r.Server.Server != "" {
		fmt.Fprintf(out, "The file now embeds with %s at %s.\n", display.Line(r.Server.Model), r.Server.Server)
	}
	if r.Results != nil {
		fmt.Fprintln(out, display.Plain(retrieval.Format(r.Results)))
	}
}

// Package index builds a search index from a folder of documents, and tries queries on it.
package index

import (
	"cmp"
	"context"

	"github.com/rltool/rltool/internal/backend/embedding"
	"github.com/rltool/rltool/internal/base/display"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/tools/retrieval"
)

// Options are the argument and the flags of "rltool index".
type Options struct {
	retrieval.Job
	Query string
	// Top is the number of passages that the query returns.
	Top int
	// Embed asks for embeddings by the default model, unless the job names another.
	Embed  bool
	Rerank bool
}

// A Result is what was indexed, and what the query found.
type Result struct {
	*retrieval.Report
	// Server is the embedding server that was stored in the index, if no folder was indexed.
	Server  embedding.Source    `json:"server,omitzero"`
	Results []retrieval.Passage `json:"results,omitzero"`
}

// Run indexes the folder, or without one stores the embedding server in the index. Then it runs any query.
// given reports whether the user gave a flag.
func Run(ctx context.Context, o Options, given func(flag string) bool, show *display.Display) (Result, error) {
	if o.Embed && o.Embedder.Server == "" {
		o.Embedder.Model = cmp.Or(o.Embedder.Model, embedding.DefaultModel)
	}
	var result Result
	err := o.check(given)
	if err != nil {
		return result, err
	}
	notice := show.Notice
	if o.Dir != "" {
		report, err := retrieval.Update(ctx, o.Job, show)
		result.Report = &report
		if err != nil || o.Query == "" {
			return result, err
		}
		notice = show.Status // indexing has named the embedder already
	} else if o.Embedder.Server != "" {
		result.Server, err = retrieval.SetServer(ctx, o.Out, o.Embedder.Server, o.Embedder.KeyEnv)
		if err != nil || o.Query == "" {
			return result, err
		}
	}
	defer show.Clear()
	index, err := retrieval.Open(ctx, o.Out, o.Rerank, o.Python, notice)
	if err != nil {
		return result, err
	}
	defer index.Close()
	result.Results, err = index.Search(ctx, o.Query, o.Top)
	return result, err
}

func (o Options) check(given func(flag string) bool) error {
	switch {
	case o.Embedder.KeyEnv != "" && o.Embedder.Server == "":
		return usage.Errorf("--key-env names the key of --embed-server; give that too, or leave it out")
	case o.Dir == "" && !given("query") && o.Embedder.Server == "":
		return usage.Errorf("name a folder to index, or give --query")
	case o.Dir == "" && (o.Embedder.Model != "" || o.Encoding != ""):
		return usage.Errorf("--encoding, --embed and --embed-model are for indexing; " +
			"name the folder too, or leave them out")
	case o.Top < 1 || o.Top > retrieval.MostTop:
		return usage.Errorf("--top %d is out of range; use 1 to %d", o.Top, retrieval.MostTop)
	case given("query"):
		return retrieval.CheckQuery(o.Query)
	case given("top") || o.Rerank:
		return usage.Errorf("--top and --rerank need --query; "+
			"the tool takes them as in \"search:%s?top=2&rerank\"", o.Out)
	}
	return nil
}

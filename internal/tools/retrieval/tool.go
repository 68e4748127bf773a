package retrieval

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/rltool/rltool/internal/tools/document"
	"github.com/rltool/rltool/internal/tools/kit"
	"github.com/rltool/rltool/rollout"
)

// Toolmaker opens "search:INDEX".
var Toolmaker = kit.Maker{Argument: "INDEX", Open: openTool}

type searchTool struct {
	index              *Index
	top, queries, hyde int
}

func openTool(ctx context.Context, argument string, setting kit.Setting) (kit.Kit, error) {
	t := searchTool{top: DefaultTop, queries: 1}
	rerank := 0
	path, err := kit.Options(argument,
		kit.Option{Name: "top", Value: &t.top, Least: 1, Most: MostTop},
		kit.Option{Name: "rerank", Value: &rerank, Most: 1},
		kit.Option{Name: "queries", Value: &t.queries, Least: 1, Most: 8},
		kit.Option{Name: "hyde", Value: &t.hyde, Most: 1},
	)
	if err != nil {
		return kit.Kit{}, err
	}
	if t.index, err = Open(ctx, path, rerank == 1, setting.Python, setting.Notice); err != nil {
		return kit.Kit{}, err
	}
	if err := t.index.refusePrivate(ctx, setting.Private); err != nil {
		t.index.Close()
		return kit.Kit{}, fmt.Errorf("%s: %w", path, err)
	}
	tool := kit.NewTool("search", "Searches the documents, and returns passages with their sources.",
		`{"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]}`, t.search)
	// All episodes queue for one reranker, as they do for the model.
	callsModel := t.queries > 1 || t.hyde == 1 || rerank == 1
	return kit.Kit{Tools: []rollout.Tool{tool}, CallsModel: callsModel, Close: t.index.Close}, nil
}

func (t searchTool) search(ctx context.Context, arguments struct{ Query string }) (string, error) {
	if err := CheckQuery(arguments.Query); err != nil {
		return "", err
	}
	variants, err := t.expand(ctx, arguments.Query)
	if err != nil {
		return "", unavailable(err)
	}
	passages, err := t.index.Search(ctx, arguments.Query, t.top, variants...)
	return Format(passages), unavailable(err)
}

// unavailable marks an error as none of the model's doing, since any query that passes the check can be searched for.
func unavailable(err error) error {
	if err == nil || errors.Is(err, rollout.ErrUnavailable) {
		return err
	}
	return fmt.Errorf("search is %w: %w", rollout.ErrUnavailable, err)
}

var listMark = regexp.MustCompile(`^\s*(\d+[.)]|[-*•])\s+`)

const (
	rephrasePrompt = "Write %d other search queries that mean the same, one on each line, and nothing else." +
		"\n\nQuery: %s"
	hydePrompt = "Write a short passage that answers this, as a document would.\n\nQuery: "

	tokensPerQuery = 32
	hydeTokens     = 96
)

// expand has the model word the query in other ways. For HyDE (hypothetical document embeddings) it also has the
// model write a passage that would answer the query.
func (t searchTool) expand(ctx context.Context, query string) (variants []string, err error) {
	if more := t.queries - 1; more > 0 {
		reply, err := kit.Ask(ctx, kit.Model(ctx), fmt.Sprintf(rephrasePrompt, more, query), tokensPerQuery*more)
		if err != nil {
			return nil, err
		}
		for line := range strings.Lines(reply) {
			line = strings.TrimSpace(listMark.ReplaceAllString(line, ""))
			isPreamble := strings.HasSuffix(line, ":")
			if !isPreamble && CheckQuery(line) == nil && len(variants) < more {
				variants = append(variants, line)
			}
		}
	}
	if t.hyde == 1 {
		reply, err := kit.Ask(ctx, kit.Model(ctx), hydePrompt+query, hydeTokens)
		if err != nil {
			return nil, err
		}
		if reply != "" {
			variants = append(variants, reply[:document.Fitting(reply, maxQueryLength)])
		}
	}
	return variants, nil
}

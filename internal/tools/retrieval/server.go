package retrieval

import (
	"context"
	"os"

	"github.com/rltool/rltool/internal/backend/embedding"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/tools/store"
)

// SetServer tells an index or a memory which server has its embedding model, and with which key. Its vectors stay.
func SetServer(ctx context.Context, path, server, keyEnv string) (embedding.Source, error) {
	if _, err := os.Stat(path); err != nil {
		return embedding.Source{}, usage.Errorf("%w; name a folder to index", err)
	}
	file, err := store.Create(ctx, path)
	if err != nil {
		return embedding.Source{}, err
	}
	defer file.Close()
	model, dimensions, err := file.EmbeddingModel(ctx)
	if err != nil {
		return embedding.Source{}, err
	}
	if dimensions == 0 {
		return embedding.Source{}, usage.Errorf("%s has no embeddings; name its folder too, to add them", path)
	}
	source := embedding.Source{Server: server, Model: model, KeyEnv: keyEnv}
	embedder, err := embedding.Open(ctx, source, dimensions, "", nil) // only the worker needs Python and has a status
	if err != nil {
		return embedding.Source{}, err
	}
	embedder.Close()
	return source, file.SetEmbedder(ctx, source, dimensions)
}

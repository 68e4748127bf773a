// Package embedding turns texts into vectors, on a server or in the Python worker, and reranks them.
package embedding

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/rltool/rltool/internal/base/secret"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/rollout"
	"github.com/rltool/rltool/rollout/server"
)

// DefaultModel is the worker's.
const DefaultModel = "sentence-transformers/all-MiniLM-L6-v2"

// batchSize is the most that Hugging Face's embedding server takes by default.
const batchSize = 32

// A Source is a model on a server, or without one in the worker. The zero Source stands for no embeddings.
type Source struct {
	Server string `json:"server,omitempty"`
	Model  string `json:"model"`
	// KeyEnv is the variable that holds the server's key.
	KeyEnv string `json:"key_env,omitempty"`
}

// An Embedder is safe for concurrent use, and is to be closed after it.
type Embedder struct {
	Source
	Dimensions int
	Close      func()
	batch      func(ctx context.Context, texts []string) ([][]float32, error)
}

// Open proves that a source works, so that a wrong one fails before any work, and no tool's call waits for a model to load.
// Unless dimensions is 0, its vectors must be that long.
func Open(ctx context.Context, source Source, dimensions int, python string, status func(string)) (*Embedder, error) {
	e := &Embedder{Source: source}
	if source.Server == "" {
		e.useWorker(python, status)
	} else if err := e.useServer(ctx); err != nil {
		return nil, err
	}
	probe, err := e.batch(ctx, []string{"probe"})
	switch {
	case err != nil:
	case len(probe[0]) == 0:
		err = usage.Errorf("it gave an empty vector; name an embedding model")
	case dimensions != 0 && len(probe[0]) != dimensions:
		err = usage.Errorf("it gives %d dimensions, and the stored vectors have %d; run rltool index again", len(probe[0]), dimensions)
	default:
		e.Dimensions = len(probe[0])
		return e, nil
	}
	e.Close()
	return nil, fmt.Errorf("embedding with %s: %w", e.Model, err)
}

func (e *Embedder) useServer(ctx context.Context) error {
	key, unset := secret.Key("openai", e.Server, e.KeyEnv)
	const keyAdvice = "to give this server its key, name the variable that holds it: rltool index --out FILE --embed-server URL --key-env NAME"
	client, err := server.New(server.Config{URL: e.Server, APIKey: key, KeyAdvice: keyAdvice, RetryFor: 3 * time.Second, Timeout: 2 * time.Minute})
	// A wrong URL comes first, since the other error would show a key that is in it.
	if err = cmp.Or(err, unset); err != nil {
		return err
	}
	if e.Model == "" {
		if e.Model, err = client.OnlyModel(ctx); err != nil {
			client.Close()
			return fmt.Errorf("without --embed-model: %w", err)
		}
	}
	e.Close = client.Close
	e.batch = func(ctx context.Context, texts []string) ([][]float32, error) {
		return client.Embeddings(ctx, e.Model, texts)
	}
	return nil
}

// Embed returns a vector for each text. Its errors are [rollout.ErrUnavailable].
func (e *Embedder) Embed(ctx context.Context, texts ...string) ([]Vector, error) {
	vectors := make([]Vector, 0, len(texts))
	for some := range slices.Chunk(texts, batchSize) {
		raw, err := e.batch(ctx, some)
		if err == nil && slices.ContainsFunc(raw, func(v []float32) bool { return len(v) != e.Dimensions }) {
			err = fmt.Errorf("its vectors no longer have %d dimensions", e.Dimensions)
		}
		if err != nil {
			return nil, fmt.Errorf("the embedder %s is %w: %w", e.Model, rollout.ErrUnavailable, err)
		}
		for _, v := range raw {
			vectors = append(vectors, unit(v))
		}
	}
	return vectors, nil
}

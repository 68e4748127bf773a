// Package embedding turns texts into vectors, on a server or in the Python worker, and reranks them.
package embedding

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/rltool/rltool/internal/base/secret"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/rollout"
	"github.com/rltool/rltool/rollout/server"
)

// DefaultModel is the model that the worker embeds with, unless another is named.
const DefaultModel = "sentence-transformers/all-MiniLM-L6-v2"

// batchSize is the most that Hugging Face's embedding server takes by default.
const batchSize = 32

// A Source names an embedding model: on a server, or with no server in the worker.
// The zero Source stands for no embeddings.
type Source struct {
	Server string `json:"server,omitempty"`
	Model  string `json:"model"`
	// KeyEnv is the variable that holds the server's key.
	KeyEnv string `json:"key_env,omitempty"`
}

// An Embedder turns texts into vectors. It is safe for concurrent use, and must be closed.
type Embedder struct {
	Source
	Dimensions int
	Close      func()
	embedBatch func(ctx context.Context, texts []string) ([][]float32, error)
}

// Open embeds one text at once, so that a wrong source fails before any work, and no tool call has to wait for the
// model to load. Unless dimensions is 0, the source's vectors must have that many.
func Open(ctx context.Context, source Source, dimensions int, python string, status func(string)) (*Embedder, error) {
	e := &Embedder{Source: source}
	if source.Server == "" {
		e.useWorker(python, status)
	} else if err := e.useServer(ctx); err != nil {
		return nil, err
	}
	if err := e.findDimensions(ctx, dimensions); err != nil {
		e.Close()
		return nil, fmt.Errorf("embedding with %s: %w", e.Model, err)
	}
	return e, nil
}

// findDimensions sets e.Dimensions from a trial vector. Unless want is 0, it must match.
func (e *Embedder) findDimensions(ctx context.Context, want int) error {
	vectors, err := e.embedBatch(ctx, []string{"probe"})
	if err != nil {
		return err
	}
	got := len(vectors[0])
	if got == 0 {
		return usage.Errorf("it gave an empty vector; name an embedding model")
	}
	if want != 0 && got != want {
		return usage.Errorf("it gives %d dimensions, and the stored vectors have %d; run rltool index again", got, want)
	}
	e.Dimensions = got
	return nil
}

const keyAdvice = "to give this server its key, name the variable that holds it: " +
	"rltool index --out FILE --embed-server URL --key-env NAME"

func (e *Embedder) useServer(ctx context.Context) error {
	key, keyErr := secret.Key("openai", e.Server, e.KeyEnv)
	client, err := server.New(server.Config{
		URL:       e.Server,
		APIKey:    key,
		KeyAdvice: keyAdvice,
		RetryFor:  3 * time.Second,
		Timeout:   2 * time.Minute,
	})
	// A wrong URL is reported first, because keyErr quotes the URL, which might contain a key.
	if err != nil {
		return err
	}
	if keyErr != nil {
		return keyErr
	}
	if e.Model == "" {
		if e.Model, err = client.OnlyModel(ctx); err != nil {
			client.Close()
			return fmt.Errorf("without --embed-model: %w", err)
		}
	}
	e.Close = client.Close
	e.embedBatch = func(ctx context.Context, texts []string) ([][]float32, error) {
		return client.Embeddings(ctx, e.Model, texts)
	}
	return nil
}

// Embed returns a vector for each text. Its errors are [rollout.ErrUnavailable].
func (e *Embedder) Embed(ctx context.Context, texts ...string) ([]Vector, error) {
	vectors := make([]Vector, 0, len(texts))
	for batch := range slices.Chunk(texts, batchSize) {
		raw, err := e.embedBatch(ctx, batch)
		if err == nil && slices.ContainsFunc(raw, func(v []float32) bool { return len(v) != e.Dimensions }) {
			err = fmt.Errorf("its vectors no longer have %d dimensions", e.Dimensions)
		}
		if err != nil {
			return nil, fmt.Errorf("the embedder %s is %w: %w", e.Model, rollout.ErrUnavailable, err)
		}
		for _, v := range raw {
			vectors = append(vectors, normalize(v))
		}
	}
	return vectors, nil
}

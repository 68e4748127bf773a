package server

import (
	"context"
	"fmt"
	"slices"

	"github.com/sashabaranov/go-openai"
)

// Embeddings returns a vector for each text, from /v1/embeddings.
func (c *Client) Embeddings(ctx context.Context, model string, texts []string) ([][]float32, error) {
	reply, err := retry(ctx, c, func(ctx context.Context) (openai.EmbeddingResponse, error) {
		request := openai.EmbeddingRequestStrings{Input: texts, Model: openai.EmbeddingModel(model)}
		return c.openai.CreateEmbeddings(ctx, request)
	})
	if err != nil {
		return nil, err
	}
	if len(reply.Data) != len(texts) {
		return nil, fmt.Errorf("server %s gave %d embeddings for %d texts", c.root, len(reply.Data), len(texts))
	}
	slices.SortStableFunc(reply.Data, func(a, b openai.Embedding) int { return a.Index - b.Index })
	vectors := make([][]float32, len(texts))
	for i, item := range reply.Data {
		vectors[i] = item.Embedding
	}
	return vectors, nil
}

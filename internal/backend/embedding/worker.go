package embedding

import (
	"context"
	"fmt"
	"time"

	"github.com/rltool/rltool/internal/base/python"
	"github.com/rltool/rltool/internal/base/secret"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/rollout"
)

const rerankModel = "cross-encoder/ms-marco-MiniLM-L6-v2"

// An encoder is one model in a Python process of its own.
type encoder struct{ *python.Helper }

type encoderReply struct {
	Vectors [][]float32
	Scores  []float64
	Refusal string
}

func newEncoder(task, model, interpreter string, status func(string)) encoder {
	helper := python.ModuleHelper("the worker of "+model, interpreter, status, secret.ForDownloads,
		"rltool_worker.serve.encoders", task, model)
	helper.Timeout = 5 * time.Minute
	helper.Remedy = "the machine may be short of memory"
	return encoder{helper}
}

func (e encoder) encode(ctx context.Context, query string, texts []string) (reply encoderReply, err error) {
	err = e.Call(ctx, map[string]any{"query": query, "texts": texts}, &reply)
	if err == nil && reply.Refusal != "" {
		err = usage.Errorf("%s", reply.Refusal)
	}
	return reply, err
}

func (e *Embedder) useWorker(interpreter string, status func(string)) {
	worker := newEncoder("embed", e.Model, interpreter, status)
	e.Close = func() { _ = worker.Close() } // it cannot fail
	e.embedBatch = func(ctx context.Context, texts []string) ([][]float32, error) {
		reply, err := worker.encode(ctx, "", texts)
		return reply.Vectors, err
	}
}

// A Reranker is a cross-encoder in the worker. It is safe for concurrent use, and must be closed.
type Reranker struct{ encoder }

// OpenReranker returns once the model has loaded.
func OpenReranker(ctx context.Context, interpreter string, status func(string)) (*Reranker, error) {
	r := &Reranker{newEncoder("rerank", rerankModel, interpreter, status)}
	if _, err := r.encode(ctx, "probe", []string{"probe"}); err != nil {
		_ = r.Close() // it cannot fail
		return nil, fmt.Errorf("reranking: %w", err)
	}
	return r, nil
}

// Score says how well each text answers the query, as a logit. Its errors are [rollout.ErrUnavailable].
func (r *Reranker) Score(ctx context.Context, query string, texts []string) ([]float64, error) {
	reply, err := r.encode(ctx, query, texts)
	if err != nil {
		return nil, fmt.Errorf("the reranker is %w: %w", rollout.ErrUnavailable, err)
	}
	return reply.Scores, nil
}

// Package rater runs a reward model in a Python process of its own.
package rater

import (
	"context"
	"encoding/json"
	"time"

	"github.com/rltool/rltool/internal/base/python"
	"github.com/rltool/rltool/internal/base/secret"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/rollout"
	"github.com/rltool/rltool/rollout/wire"
)

// Config says what to load, and where.
type Config struct {
	// Model is a sequence classifier, or else the base of Adapter, which then has the head.
	Model           string `json:"model"`
	Revision        string `json:"revision"`
	Adapter         string `json:"adapter"`
	Device          string `json:"device"`
	Precision       string `json:"precision"`
	TrustRemoteCode bool   `json:"trust_remote_code"`

	Python  string        `json:"-"`
	Timeout time.Duration `json:"-"`
}

// A Rater starts on first use, is safe for concurrent use, and must be closed.
type Rater struct{ *python.Helper }

// New returns a rater. status hears if a Python environment has to be built.
func New(config Config, status func(string)) Rater {
	settings, _ := json.Marshal(config) // it has only strings and truth values
	helper := python.ModuleHelper("the reward model", config.Python, status, secret.ForDownloads,
		"rltool_worker.serve.rater", string(settings))
	helper.Timeout = config.Timeout
	helper.Remedy = "raise --timeout, or use a smaller reward model"
	return Rater{helper}
}

// Rate returns a number for each conversation.
func (r Rater) Rate(ctx context.Context, conversations []rollout.Request, think bool) ([]float64, error) {
	var inputs []map[string]any
	for _, conversation := range conversations {
		inputs = append(inputs, wire.TemplateInput(conversation, rollout.Sampling{Think: think}))
	}
	var reply struct {
		Ratings []float64
		Refusal string
	}
	err := r.Call(ctx, inputs, &reply)
	if err == nil && reply.Refusal != "" {
		err = usage.Errorf("%s", reply.Refusal)
	}
	return reply.Ratings, err
}

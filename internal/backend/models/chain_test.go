package models

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rltool/rltool/internal/config"
	"github.com/rltool/rltool/rollout"
)

type echo struct{}

func (echo) Sample(context.Context, rollout.Call) (rollout.Turn, error) {
	return rollout.Turn{Model: "echo", PromptTokens: 3, Tokens: 2}, nil
}

func TestCallsAreSpacedByTheRateLimitAndCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // on a clock of its own
		models := config.Models{"slow": {Server: "http://127.0.0.1:1", Model: "m", RequestsPerMinute: 6}}
		chain, err := Open(t.Context(), models, Choice{Model: "slow"}, Patience{}, true)
		if err != nil {
			t.Fatal(err)
		}
		chain.models[0][0].policy = echo{}
		start := time.Now()
		for range 4 {
			_, _ = chain.Sample(t.Context(), rollout.Call{})
		}
		took := time.Since(start).Round(time.Second)
		if took != 30*time.Second || chain.Usage().String() != "echo (4 calls, 12 tokens in, 8 out)" {
			t.Errorf("%v took %v", chain.Usage(), took)
		}
	})
}

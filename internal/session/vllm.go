package session

import (
	"context"
	"errors"
	"fmt"

	"github.com/rltool/rltool/internal/backend/fleet"
	"github.com/rltool/rltool/internal/base/python"
)

// mayUseVLLM reports whether vLLM is to be tried in place of the built-in server.
// If the machine has a card and something rules vLLM out, the user is told what.
func (s *Session) mayUseVLLM(ctx context.Context, servers fleet.Config) bool {
	o := &s.Options
	mayBeOnCard := (o.Device == "auto" || o.Device == "cuda") && o.Learner == ""
	if o.Server != "" || !s.SamplesMuch || !mayBeOnCard || s.withoutVLLM {
		return false
	}
	obstacle := python.CheckVLLM(ctx)
	switch {
	case errors.Is(obstacle, python.ErrNoCard):
		return false
	case servers.Rank == 0:
		obstacle = errors.New("it takes adapters, and --lora-rank 0 trains all weights")
	case o.Precision == "fp32":
		obstacle = errors.New("it applies no adapter in fp32")
	}
	if obstacle != nil {
		s.giveUpVLLM(obstacle)
	}
	return obstacle == nil
}

// giveUpVLLM says why, and what that costs.
func (s *Session) giveUpVLLM(cause error) {
	s.withoutVLLM = true
	s.Show.Notice(fmt.Sprintf("vLLM is not used: %v", cause))
	s.Show.Notice("The built-in server samples in its place. Expect steps to be several times slower, " +
		"since it has no CUDA graphs and cannot sample during updates. --server builtin chooses it at once.")
}

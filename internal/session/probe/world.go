package probe

import (
	"context"
	"fmt"
	"slices"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/reward"
	"github.com/rltool/rltool/rollout"
)

// InWorld has the user's programs among some rewards score an episode that has done nothing in its world.
// It takes the place of [Cheats], whose made-up replies say nothing of a task that is done by acting.
func InWorld(ctx context.Context, mix reward.Mix, problem dataset.Problem, visit rollout.Visit) error {
	programs := slices.DeleteFunc(slices.Clone(mix), func(p reward.Part) bool { return !p.IsProgram() })
	idle := reward.Attempt{Episode: madeUp("Done.")}
	idle.World = &visit
	if _, err := programs.Score(ctx, problem, []reward.Attempt{idle}); err != nil {
		return fmt.Errorf("trying the reward on an episode that does nothing, as one that is cut off may: %w", err)
	}
	return nil
}

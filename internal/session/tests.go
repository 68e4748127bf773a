package session

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/config"
)

// SuitRewardToTests is given what reading the data came to. If the rows have tests in place of golds, and the reward
// is only the default, it opens the reward tests in its place. Otherwise it returns readErr.
func (s *Session) SuitRewardToTests(
	ctx context.Context, problems []dataset.Problem, readErr error,
) (changed bool, err error) {
	o := &s.Options
	isOther := func(p dataset.Problem) bool { return p.Tests == nil || p.Gold != "" }
	onlyTests := len(problems) > 0 && !slices.ContainsFunc(problems, isOther)
	onlyTests = onlyTests || errors.Is(readErr, dataset.ErrOnlyTests)
	if !onlyTests || !HasDefaultReward(o) || s.Given("reward") || config.IsProgram(o.Agent) {
		return false, readErr
	}
	o.Reward = strings.Replace(o.Reward, config.DefaultReward, "tests=1", 1)
	err = s.OpenRewards(ctx)
	return err == nil, err
}

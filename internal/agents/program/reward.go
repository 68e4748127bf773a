package program

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"strconv"

	"github.com/rltool/rltool/rollout"
)

// rewardTurn serves POST /v1/reward, by which a program pays the model's latest turn.
// A request that is wrong fails the episode, since the program may not look at the status.
func (s *session) rewardTurn(w http.ResponseWriter, r *http.Request) {
	var body struct{ Reward json.RawMessage }
	_ = json.NewDecoder(r.Body).Decode(&body) // a body of another shape has no reward, which is refused below
	reward, err := parseReward(string(body.Reward))

	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil {
		err = context.Cause(s.ctx)
	}
	if err == nil {
		err = rollout.Earn(s.ctx, reward)
	}
	if err != nil {
		s.fail(fmt.Errorf(`POST /v1/reward takes {"reward": NUMBER} after a call to the model: %w`, err))
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	s.rewardsTurns = true
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintln(w, "{}")
}

// rewardEnd records the reward that a program reports with its reply. It adds to those of the turns.
func (s *session) rewardEnd(written string) error {
	reward, err := parseReward(written)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.rewardsTurns {
		return rollout.Earn(s.ctx, reward)
	}
	rollout.Note(s.ctx, func(n *rollout.Notes) { n.OwnReward = &reward })
	return nil
}

func parseReward(written string) (float64, error) {
	reward, err := strconv.ParseFloat(written, 64)
	if err != nil || math.IsNaN(reward) || math.IsInf(reward, 0) {
		return 0, fmt.Errorf("the program's reward is %.50q, and must be a finite number", written)
	}
	return reward, nil
}

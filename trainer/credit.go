package trainer

import (
	"github.com/rltool/rltool/grpo"
	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/reward"
)

// setAdvantages compares those of a group's episodes that have a reward.
func setAdvantages(algorithm grpo.Algorithm, mix reward.Mix, group run.Group) {
	var scored []*run.Record
	var rewards []float64
	for i := range group {
		if record := &group[i]; record.Score != nil {
			scored = append(scored, record)
			rewards = append(rewards, record.Reward)
		}
	}
	for i, advantage := range algorithm.Compare(rewards) {
		scored[i].Advantage = advantage
	}
	if algorithm.Discount > 0 {
		setTurnAdvantages(algorithm, mix, scored)
	}
}

// setTurnAdvantages compares the policy's own turns. Another model's have the advantage 0, and are never trained.
func setTurnAdvantages(algorithm grpo.Algorithm, mix reward.Mix, scored []*run.Record) {
	var rewards [][]float64
	for _, record := range scored {
		rewards = append(rewards, rewardsByTurn(record, turnWeight(mix, record)))
	}
	for e, advantages := range grpo.TurnAdvantages(rewards, algorithm.Discount, algorithm.Compare) {
		record := scored[e]
		record.TurnAdvantages = make([]float64, len(record.Turns))
		for t, turn := range record.Turns {
			if !turn.Outside {
				record.TurnAdvantages[t] = advantages[0]
				advantages = advantages[1:]
			}
		}
	}
}

// rewardsByTurn parts an episode's reward among the policy's turns. The last has all that was paid for the whole.
func rewardsByTurn(record *run.Record, weight float64) (rewards []float64) {
	rest := record.Reward
	for _, turn := range record.Turns {
		if !turn.Outside {
			rewards = append(rewards, weight*turn.Reward)
			rest -= weight * turn.Reward
		}
	}
	if rewards != nil {
		rewards[len(rewards)-1] += rest
	}
	return rewards
}

// turnWeight is that of the reward which sums an episode's turns: its environment's, or else its agent's own.
func turnWeight(mix reward.Mix, record *run.Record) float64 {
	payer := "agent"
	if record.World != nil {
		payer = "env"
	}
	for _, part := range mix {
		if part.Name == payer {
			return part.Weight
		}
	}
	return 0
}

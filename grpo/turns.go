package grpo

// TurnAdvantages gives each turn credit only for what follows it. rewards[e][t] is what turn t of episode e earned.
//
// A turn's return is G[t] = r[t] + discount · G[t+1]. compare then weighs the returns of the group's turns of the same
// number, and an episode that has ended stands there with the return of its last turn. So at a discount of 1, with
// all reward at the end, every turn has the advantage of its episode.
func TurnAdvantages(rewards [][]float64, discount float64, compare func([]float64) []float64) [][]float64 {
	returns := make([][]float64, len(rewards))
	mostTurns := 0
	for e, earned := range rewards {
		returns[e] = discountedReturns(earned, discount)
		mostTurns = max(mostTurns, len(earned))
	}
	advantages := make([][]float64, len(rewards))
	for t := range mostTurns {
		atTurn := make([]float64, len(returns))
		for e, episode := range returns {
			if len(episode) > 0 {
				atTurn[e] = episode[min(t, len(episode)-1)]
			}
		}
		for e, advantage := range compare(atTurn) {
			if t < len(returns[e]) {
				advantages[e] = append(advantages[e], advantage)
			}
		}
	}
	return advantages
}

func discountedReturns(rewards []float64, discount float64) []float64 {
	returns := make([]float64, len(rewards))
	later := 0.0
	for t := len(rewards) - 1; t >= 0; t-- {
		later = rewards[t] + discount*later
		returns[t] = later
	}
	return returns
}

package eval

// A WinRate is B's record against A, a problem at a time.
type WinRate struct {
	Wins   int `json:"wins"`
	Ties   int `json:"ties"`
	Losses int `json:"losses"`
	// Rate counts a tie as half a win. CI95 is its Wilson interval, which ties make wider than it need be.
	Rate float64    `json:"win_rate"`
	CI95 [2]float64 `json:"ci95"`
	// PValue is from the exact sign test.
	PValue float64 `json:"p_value"`
}

// NewWinRate works out the rate from the counts.
func NewWinRate(wins, ties, losses int) WinRate {
	n := wins + ties + losses
	rate := (float64(wins) + float64(ties)/2) / float64(max(1, n))
	return WinRate{wins, ties, losses, rate, wilson(rate, n), mcNemar(wins, losses)}
}

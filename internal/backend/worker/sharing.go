package worker

import (
	"context"
)

// An Engine is what a server that is to run on the worker's card would like to hold.
type Engine struct {
	KVTokens int `json:"kv_tokens"`
	// Rank and Versions are of its adapters.
	Rank     int `json:"rank"`
	Versions int `json:"versions"`
	// Sleeps says that it can give its memory up for a while.
	Sleeps bool `json:"sleeps"`
}

// A Share is what the worker's plan leaves that engine of the card.
type Share struct {
	TotalBytes int64 `json:"total_bytes"`
	CardBytes  int64 `json:"card_bytes"`
	KVBytes    int64 `json:"kv_bytes"`
	KVTokens   int   `json:"kv_tokens"`
	// TakesTurns says that the card holds only one of the two at a time.
	TakesTurns bool `json:"takes_turns"`
}

// Fraction is the share of the whole card.
func (s Share) Fraction() float64 { return float64(s.TotalBytes) / float64(s.CardBytes) }

// TakesTurns reports whether the learner may use the card only while the engine sleeps.
func (w *Worker) TakesTurns() bool { return w.Share != nil && w.Share.TakesTurns }

// LeaveCard moves the learner's frozen weights off a card that it uses by turns, until it next needs them.
func (w *Worker) LeaveCard(ctx context.Context) error {
	return w.Call(ctx, "/learner/leave", struct{}{}, nil)
}

// A RoomMaker calls work while the engine is off the card.
type RoomMaker func(ctx context.Context, work func() error) error

// onCard calls work, which runs the learner's model, once there is room for it.
func (w *Worker) onCard(ctx context.Context, work func() error) error {
	if w.MakeRoom == nil {
		return work()
	}
	return w.MakeRoom(ctx, work)
}

// callOnCard is Call for a route that runs the learner's model.
func (w *Worker) callOnCard(ctx context.Context, route string, request, reply any) error {
	return w.onCard(ctx, func() error { return w.Call(ctx, route, request, reply) })
}

package demo

import (
	"context"
	"encoding/json"
	"math"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/grpo"
	"github.com/rltool/rltool/internal/base/number"
	"github.com/rltool/rltool/rollout"
	"github.com/rltool/rltool/rollout/server"
)

// As in Schick et al. (2023): a call must lower the weighted loss of the next five tokens by this much.
const leastGain = 0.5

var lossWeights = []float64{5. / 15, 4. / 15, 3. / 15, 2. / 15, 1. / 15}

const (
	placesInAText  = 8
	proposalTokens = 24
)

// A Toolformer lets a model put calculator calls into plain text, and keeps those that help it to go on.
type Toolformer struct {
	Policy     server.TokenPolicy
	Calculator rollout.Tool
	System     string
	// Score returns the logprobs of each row's trained tokens.
	Score func(context.Context, []grpo.Row) ([][]float64, error)
}

// A Tally counts what became of the places where a call might help.
type Tally struct{ Places, Ran, Kept int }

// Annotate returns the problem with the useful calls in its work.
func (t Toolformer) Annotate(ctx context.Context, p dataset.Problem) (dataset.Problem, Tally, error) {
	if p.Work != nil || p.Solution == "" || p.Prefill != "" { // a call might cut the prefill in two
		return p, Tally{}, nil
	}
	text := p.Demonstration()[0].Content
	places := newNumbers(p.Question, text)
	proposed := make([]*call, len(places))
	proposing, proposingCtx := errgroup.WithContext(ctx)
	for i, at := range places {
		proposing.Go(func() (err error) {
			proposed[i], err = t.propose(proposingCtx, p.Question, text, at)
			return err
		})
	}
	if err := proposing.Wait(); err != nil {
		return p, Tally{}, err
	}
	proposed = slices.DeleteFunc(proposed, func(c *call) bool { return c == nil })
	kept, err := t.filter(ctx, p, text, proposed)
	p.Work = interleave(text, kept, t.Calculator.Spec().Name)
	return p, Tally{len(places), len(proposed), len(kept)}, err
}

// newNumbers returns where the text first states a number that the question lacks. Only there can a calculator help.
func newNumbers(question, text string) (places []int) {
	known := map[string]bool{}
	both := question + "\n" + strings.ReplaceAll(text, "/", "|") // 48/2 is two numbers, not a new one
	for m := range number.All(both) {
		if value, ok := m.Value(number.Point); ok && !known[number.Format(value.Abs(value))] {
			known[number.Format(value)] = true
			if at := m.Start - len(question) - 1; at >= 0 && len(places) < placesInAText {
				places = append(places, at)
			}
		}
	}
	return places
}

func asking(question, opening string) rollout.Message {
	return rollout.Message{Role: rollout.RoleUser, Content: question + "\n\n" + opening + "___\n\nWhich calculation gives the number in the blank? Reply with the expression alone."}
}

// propose returns the model's call for the number at a place, or nil if it makes none that runs. It does not see that number.
// It asks for a bare expression, since a small model that is offered the tool mostly works the number out itself.
func (t Toolformer) propose(ctx context.Context, question, text string, at int) (*call, error) {
	request := rollout.Request{Messages: []rollout.Message{
		asking("A tray holds 14 rolls. How many rolls are on 6 trays?", "The trays hold "), {Role: rollout.RoleAssistant, Content: "14*6"},
		asking("Of 90 seats, a third are taken. How many are free?", "90/3 = 30 seats are taken.\nSo 90-30 = "), {Role: rollout.RoleAssistant, Content: "90-30"},
		asking(question, text[:at]),
	}}
	turn, err := t.Policy.Sample(ctx, rollout.Call{Request: request, Sampling: rollout.Sampling{MaxTokens: proposalTokens}})
	if err != nil {
		return nil, err
	}
	expression, _, _ := strings.Cut(turn.Reply.Content, "=")
	arguments, _ := json.Marshal(map[string]string{"expression": strings.TrimSpace(expression)}) // only strings
	c := call{start: at, arguments: string(arguments)}
	// A bare number is the model's own answer, and no calculation.
	if c.result, err = t.Calculator.Call(ctx, arguments); err != nil || !strings.ContainsAny(expression, "+-*/^") {
		return nil, nil
	}
	return &c, nil
}

// filter keeps a call if min(loss with no call, loss with the call but no result) - loss with its result >= leastGain.
// As in the paper the call goes before the whole text, since the model has not yet learned to go on after one.
func (t Toolformer) filter(ctx context.Context, p dataset.Problem, text string, proposed []*call) (kept []call, err error) {
	if len(proposed) == 0 {
		return nil, nil
	}
	var rows []grpo.Row
	for _, c := range proposed {
		name := t.Calculator.Spec().Name
		for _, before := range [][]rollout.Message{exchange("", *c, name, "call"), nil, exchange("", call{arguments: c.arguments}, name, "call")} {
			row, err := t.rowAfter(ctx, append(p.Prompt(t.System), before...), text, c.start)
			if err != nil {
				return nil, err
			}
			rows = append(rows, row)
		}
	}
	logprobs, err := t.Score(ctx, rows)
	if err != nil {
		return nil, err
	}
	for i, c := range proposed {
		if math.Min(weightedLoss(logprobs[3*i+1]), weightedLoss(logprobs[3*i+2]))-weightedLoss(logprobs[3*i]) >= leastGain {
			kept = append(kept, *c)
		}
	}
	return kept, nil
}

func weightedLoss(logprobs []float64) (loss float64) {
	for i, logprob := range logprobs {
		loss -= lossWeights[i] * logprob
	}
	return loss
}

// rowAfter returns the conversation with the text as its reply. Only the first tokens from a place on are trained.
func (t Toolformer) rowAfter(ctx context.Context, conversation []rollout.Message, text string, at int) (grpo.Row, error) {
	var rows [2]grpo.Row
	for i, content := range []string{text, text[:at]} {
		messages := append(slices.Clone(conversation), rollout.Message{Role: rollout.RoleAssistant, Content: content})
		episode, err := t.Policy.Transcribe(ctx, rollout.Request{Messages: messages, Tools: []rollout.ToolSpec{t.Calculator.Spec()}}, rollout.Sampling{})
		if err != nil {
			return grpo.Row{}, err
		}
		var batch grpo.Batch
		batch.Add(episode, 1)
		rows[i] = batch.Rows[0]
	}
	whole, from := rows[0], 1
	for from < min(len(whole.Tokens)-1, len(rows[1].Tokens)) && whole.Tokens[from] == rows[1].Tokens[from] {
		from++
	}
	to := min(len(whole.Tokens), from+len(lossWeights))
	clear(whole.Trained[:from])
	return grpo.Row{Tokens: whole.Tokens[:to], Trained: whole.Trained[:to], Advantages: whole.Advantages[:to], Logprobs: whole.Logprobs[:to]}, nil
}

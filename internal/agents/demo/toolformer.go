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
const minGain = 0.5

var lossWeights = []float64{5. / 15, 4. / 15, 3. / 15, 2. / 15, 1. / 15}

const (
	maxPlacesPerText = 8
	proposalTokens   = 24
)

// A Toolformer lets a model put calculator calls into plain text, and keeps those that help it to predict what follows.
type Toolformer struct {
	Policy     server.TokenPolicy
	Calculator rollout.Tool
	System     string
	// Score returns the logprobs of each row's trained tokens.
	Score func(context.Context, []grpo.Row) ([][]float64, error)
}

// A Tally counts what became of the places where a call might help.
type Tally struct {
	// Places counts all of them, Ran those with a call that the calculator ran, and Kept those with a useful one.
	Places, Ran, Kept int
}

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
	return p, Tally{Places: len(places), Ran: len(proposed), Kept: len(kept)}, err
}

// newNumbers returns where the text first states a number that the question lacks. Only there can a calculator help.
func newNumbers(question, text string) (places []int) {
	known := map[string]bool{}
	both := question + "\n" + strings.ReplaceAll(text, "/", "|") // 48/2 is two numbers, not a new one
	for match := range number.All(both) {
		value, ok := match.Value(number.Point)
		if !ok {
			continue
		}
		magnitude := number.Format(value.Abs(value))
		if known[magnitude] {
			continue
		}
		known[magnitude] = true
		offset := match.Start - len(question) - 1 // negative for a number in the question
		if offset >= 0 && len(places) < maxPlacesPerText {
			places = append(places, offset)
		}
	}
	return places
}

// fillInBlank asks for the calculation of the number that comes after the opening of a solution.
func fillInBlank(question, opening string) rollout.Message {
	const request = "___\n\nWhich calculation gives the number in the blank? Reply with the expression alone."
	return rollout.Message{Role: rollout.RoleUser, Content: question + "\n\n" + opening + request}
}

// propose returns the model's call for the number at a place, or nil if it makes none that runs. The model does not
// see that number. It is asked for a bare expression, since a small model that is offered the tool mostly works the
// number out itself.
func (t Toolformer) propose(ctx context.Context, question, text string, at int) (*call, error) {
	request := rollout.Request{Messages: []rollout.Message{
		fillInBlank("A tray holds 14 rolls. How many rolls are on 6 trays?", "The trays hold "),
		{Role: rollout.RoleAssistant, Content: "14*6"},
		fillInBlank("Of 90 seats, a third are taken. How many are free?", "90/3 = 30 seats are taken.\nSo 90-30 = "),
		{Role: rollout.RoleAssistant, Content: "90-30"},
		fillInBlank(question, text[:at]),
	}}
	sampling := rollout.Sampling{MaxTokens: proposalTokens}
	turn, err := t.Policy.Sample(ctx, rollout.Call{Request: request, Sampling: sampling})
	if err != nil {
		return nil, err
	}
	expression, _, _ := strings.Cut(turn.Reply.Content, "=")
	arguments, _ := json.Marshal(map[string]string{"expression": strings.TrimSpace(expression)}) // only strings
	result, err := t.Calculator.Call(ctx, arguments)
	// A bare number is the model's own answer, and no calculation.
	if err != nil || !strings.ContainsAny(expression, "+-*/^") {
		return nil, nil
	}
	return &call{start: at, arguments: string(arguments), result: result}, nil
}

// filter keeps a call if min(loss with no call, loss with the call but no result) - loss with its result >= minGain.
// As in the paper the call goes before the whole text, since the model has not yet learned to go on after one.
func (t Toolformer) filter(
	ctx context.Context, p dataset.Problem, text string, proposed []*call,
) (kept []call, err error) {
	if len(proposed) == 0 {
		return nil, nil
	}
	var rows []grpo.Row
	for _, c := range proposed {
		name := t.Calculator.Spec().Name
		// Each call has three rows: with its result, with no call, and with the call but no result.
		prefixes := [][]rollout.Message{
			callAndResult("", *c, name, "call"),
			nil,
			callAndResult("", call{arguments: c.arguments}, name, "call"),
		}
		for _, prefix := range prefixes {
			row, err := t.rowAfter(ctx, append(p.Prompt(t.System), prefix...), text, c.start)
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
		withResult := weightedLoss(logprobs[3*i])
		withoutCall := weightedLoss(logprobs[3*i+1])
		withoutResult := weightedLoss(logprobs[3*i+2])
		if math.Min(withoutCall, withoutResult)-withResult >= minGain {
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

// rowAfter returns the conversation with the text as its reply. Only the first few tokens from text[at] on are trained.
func (t Toolformer) rowAfter(
	ctx context.Context, conversation []rollout.Message, text string, at int,
) (grpo.Row, error) {
	whole, err := t.tokenize(ctx, conversation, text)
	if err != nil {
		return grpo.Row{}, err
	}
	opening, err := t.tokenize(ctx, conversation, text[:at])
	if err != nil {
		return grpo.Row{}, err
	}
	// The first token in which the two rows differ is the one at text[at].
	from := 1
	for from < min(len(whole.Tokens)-1, len(opening.Tokens)) && whole.Tokens[from] == opening.Tokens[from] {
		from++
	}
	to := min(len(whole.Tokens), from+len(lossWeights))
	clear(whole.Trained[:from])
	return grpo.Row{
		Tokens:     whole.Tokens[:to],
		Trained:    whole.Trained[:to],
		Advantages: whole.Advantages[:to],
		Logprobs:   whole.Logprobs[:to],
	}, nil
}

// tokenize returns the training row of a conversation that ends with the reply.
func (t Toolformer) tokenize(ctx context.Context, conversation []rollout.Message, reply string) (grpo.Row, error) {
	request := rollout.Request{
		Messages: append(slices.Clone(conversation), rollout.Message{Role: rollout.RoleAssistant, Content: reply}),
		Tools:    []rollout.ToolSpec{t.Calculator.Spec()},
	}
	episode, err := t.Policy.Transcribe(ctx, request, rollout.Sampling{})
	if err != nil {
		return grpo.Row{}, err
	}
	var batch grpo.Batch
	batch.Add(episode, 1)
	return batch.Rows[0], nil
}

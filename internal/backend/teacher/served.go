package teacher

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/rltool/rltool/grpo"
	"github.com/rltool/rltool/internal/backend/models"
	"github.com/rltool/rltool/internal/base/usage"
)

const requestsAtOnce = 32

// OnServer returns a teacher that a server holds. That must echo a prompt of ids with its logprobs, as vLLM does.
func OnServer(chain *models.Chain) *Teacher { return &Teacher{Name: chain.Name, model: served{chain}} }

type served struct{ *models.Chain }

var errNoLogprobs = usage.Errorf("its server does not give the logprobs of a prompt; use one that does, such as " +
	"vLLM, or have it write replies with rltool data build, and learn from those with --algo sft")

// echo returns the server's text of some ids, and a logprob for each but the first.
func (s served) echo(ctx context.Context, ids []int) (text string, logprobs []*float64, err error) {
	var response struct {
		Choices []struct {
			Text     string
			Logprobs struct {
				TokenLogprobs []*float64 `json:"token_logprobs"`
			}
		}
	}
	// Not every server takes a request for no new token, so one is sampled and passed over.
	request := map[string]any{"prompt": ids, "echo": true, "logprobs": 1, "max_tokens": 1, "temperature": 1}
	if err := s.Post(ctx, "/v1/completions", request, &response); err != nil {
		return "", nil, err
	}
	if len(response.Choices) != 1 || len(response.Choices[0].Logprobs.TokenLogprobs) < len(ids) {
		return "", nil, errNoLogprobs
	}
	choice := response.Choices[0]
	return choice.Text, choice.Logprobs.TokenLogprobs[:len(ids)], nil
}

func (s served) score(ctx context.Context, rows []grpo.Row) ([][]float64, error) {
	scores := make([][]float64, len(rows))
	asking, ctx := errgroup.WithContext(ctx)
	asking.SetLimit(requestsAtOnce)
	for r, row := range rows {
		asking.Go(func() error {
			_, logprobs, err := s.echo(ctx, row.Tokens)
			for i, logprob := range logprobs {
				if !row.Trained[i] {
					continue
				}
				if logprob == nil {
					return errNoLogprobs
				}
				scores[r] = append(scores[r], *logprob)
			}
			return err
		})
	}
	return scores, asking.Wait()
}

// spells looks only for the question, since a server may leave the special tokens out of its echo.
func (s served) spells(ctx context.Context, ids []int, _ string) (bool, error) {
	echoed, _, err := s.echo(ctx, ids)
	var reply interface{ Status() int }
	if errors.As(err, &reply) && (reply.Status() == http.StatusBadRequest || reply.Status() == http.StatusNotFound) {
		return false, usage.Errorf("%w. Either its tokenizer is not the student's, or %w", err, errNoLogprobs)
	}
	return strings.Contains(echoed, Probe), err
}

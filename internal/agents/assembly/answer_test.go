package assembly

import "testing"

func TestAVoteCountsOneAnswerHoweverItIsWorded(t *testing.T) {
	for want, replies := range map[string][]string{
		"84":    {`\boxed{84}`, "She spends $84 over 28 days.", "[THINK]28?[/THINK]Answer: eighty-four"},
		"paris": {`\boxed{Paris}`, "Answer: Paris.", "The capital is Paris."},
		"x+2":   {`\boxed{x+2}`},
	} {
		for _, reply := range replies {
			if got := answerIn(reply); got != want {
				t.Errorf("%q votes for %q, want %q", reply, got, want)
			}
		}
	}
}

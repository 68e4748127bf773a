package verdict

import (
	"fmt"
	"io"
	"strings"

	"github.com/rltool/rltool/eval"
	"github.com/rltool/rltool/internal/base/display"
)

// writeSign says what looks gamed, and shows the episodes if the sign has them.
func (f Finding) writeSign(out io.Writer, sign eval.Sign) {
	switch sign.Kind {
	case eval.Divergence:
		fmt.Fprintf(out, "Warning: the reward is being gamed. It rose while %s fell, from %s to %s.\n",
			nameOf(f.Metric), Value(f.Metric, sign.Before), Value(f.Metric, sign.After))
	case eval.Collapse:
		opening := "Warning: the"
		if f.LooksGamed() {
			opening = "Warning: the reward may be gamed. The"
		}
		fmt.Fprintf(out, "%s replies have collapsed onto one text, which %.0f%% of the problems get; "+
			"before, the most common had %.0f%%.\n", opening, 100*sign.After, 100*sign.Before)
	case eval.LengthAlone:
		fmt.Fprintf(out, "Warning: the reward may be gamed. Its gain follows length alone, "+
			"which went from %.0f to %.0f tokens an episode.\n", sign.Before, sign.After)
	}
	for _, example := range sign.Examples {
		figure(out, "problem", "%s: %s", display.Line(example.Problem), display.Line(example.Question))
		figure(out, "  before", "%s", f.describe(example.Before))
		figure(out, "  after", "%s", f.describe(example.After))
	}
	if more := len(sign.Problems) - len(sign.Examples); more > 0 {
		fmt.Fprintf(out, "  and %d more like them; --json has their ids\n", more)
	}
}

func (f Finding) describe(e eval.Excerpt) string {
	var figures []string
	if e.Reward != nil {
		figures = append(figures, fmt.Sprintf("reward %.3g", *e.Reward))
	}
	if e.Score != nil && f.Metric != eval.Reward {
		figures = append(figures, fmt.Sprintf("%s %.3g", display.Line(string(f.Metric)), *e.Score))
	}
	figures = append(figures, fmt.Sprint(e.Tokens, " tokens"))
	return fmt.Sprintf("%s: %q", strings.Join(figures, ", "), e.Reply)
}

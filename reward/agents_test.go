package reward

import (
	"fmt"
	"testing"

	"github.com/rltool/rltool/dataset"
)

func TestAnEpisodeThatReportsNoRewardNeverBeatsOneThatLost(t *testing.T) {
	group := make([]Attempt, 3)
	group[0].OwnReward, group[1].OwnReward = new(-1.0), new(2.0)
	if scores, _ := noted(ownReward).Score(t.Context(), dataset.Problem{}, group); fmt.Sprint(scores) != "[-1 2 -1]" {
		t.Errorf("paid %v", scores)
	}
}

package python

import (
	"context"
	"os"
	"regexp"
	"strings"
)

// CardsVariable is CUDA's own, which says what cards a process may use.
const CardsVariable = "CUDA_VISIBLE_DEVICES"

var cardIndex = regexp.MustCompile(`(?m)^\d+\b`)

// Cards returns the NVIDIA GPUs that this process may use, each as a value for [CardsVariable].
func Cards(ctx context.Context) (cards []string) {
	listing, err := queryCards(ctx, "index")
	if err != nil {
		return nil
	}
	visible, set := os.LookupEnv(CardsVariable)
	if !set {
		return cardIndex.FindAllString(string(listing), -1)
	}
	for name := range strings.SplitSeq(visible, ",") {
		name = strings.TrimSpace(name)
		if name == "" || strings.HasPrefix(name, "-") { // CUDA stops reading there too
			break
		}
		cards = append(cards, name)
	}
	return cards
}

package testkit

import (
	"encoding/json"
	"os"
	"strings"
)

// rating is that of a scripted reward model, which likes sevens.
func rating(text string) float64 { return float64(strings.Count(text, "7")) }

func actAsRater() {
	in, out := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	_ = out.Encode(map[string]bool{"ready": true})
	for {
		var conversations []struct{ Messages []struct{ Content string } }
		if in.Decode(&conversations) != nil {
			os.Exit(0)
		}
		Record("rater was asked %v", conversations)
		var ratings []float64
		for _, c := range conversations {
			ratings = append(ratings, rating(c.Messages[len(c.Messages)-1].Content))
		}
		_ = out.Encode(map[string]any{"ratings": ratings})
	}
}

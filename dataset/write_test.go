package dataset

import (
	"strings"
	"testing"
)

func TestWrittenRows(t *testing.T) {
	problem := Problem{
		ID: "a", Question: "Five stalls take $450 each. Total?", Gold: "2250",
		Solution: "5*450=$<<5*450=2250>>2,250\n#### 2,250",
	}
	const prompt = `{"role":"system","content":"Be brief."},{"role":"user","content":"Five stalls take $450 each. ` +
		`Total?"}`
	for format, want := range map[string]string{
		"rl": `{"id":"a","question":"Five stalls take $450 each. Total?","prompt":[` + prompt +
			`],"ground_truth":"2250"}`,
		"sft": `{"id":"a","messages":[` + prompt + `,{"role":"assistant","content":"5*450=$2,250\n#### 2,250"}]}`,
	} {
		var out strings.Builder
		set := Set{Format: format, System: "Be brief.", Problems: []Problem{problem}}
		if err := set.WriteJSONL(&out); err != nil || out.String() != want+"\n" {
			t.Errorf("%s: got %s (%v), want %s", format, out.String(), err, want)
		}
	}
}

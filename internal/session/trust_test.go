package session

import (
	"encoding/json"
	"testing"

	"github.com/rltool/rltool/internal/config"
	"github.com/rltool/rltool/internal/run"
)

// A change in what is signed would make every stored run look like another's.
func TestWhatASignatureCoversIsFixed(t *testing.T) {
	options := config.Options{Agent: "cmd:a", Python: "p", Server: "s", JudgeServer: "j", PassEnv: []string{"B", "A"}}
	got, err := json.Marshal(signedPart(&run.Description{Options: options, Folder: "f", Project: "g"}))
	const want = `[[{"Flag":"agent","What":"cmd:a"},{"Flag":"judge-server","What":"j"},` +
		`{"Flag":"pass-env","What":"B"},{"Flag":"pass-env","What":"A"},` +
		`{"Flag":"python","What":"p"},{"Flag":"server","What":"s"}],"f","g"]`
	if err != nil || string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
}

package digest

import (
	"os"
	"slices"
	"testing"

	"github.com/rltool/rltool/internal/testkit"
)

func TestAProgramChangesWithWhatItReadsAndNotWithWhatItWrites(t *testing.T) {
	files := map[string]string{
		"real/agent.py": "import helper\nfrom lib import (rules,\n  other as o)\nopen('prompt.txt'); " +
			"open('calls.txt', 'a')",
		"real/helper.py": "", "real/lib/rules.py": "", "real/lib/other.py": "", "real/lib/unused.py": "",
		"real/unused.py": "",
		"prompt.txt":     "", "calls.txt": "", "table.csv": "", "trace.jsonl": "", "run.log": "",
	}
	read := []string{
		"real/agent.py", "real/helper.py", "real/lib/rules.py", "real/lib/other.py", "prompt.txt", "table.csv",
	}
	starts := [][]string{
		{"sh", "real/agent.py"}, {"sh", "link.py"}, {"sh", "-c", "python3 real/agent.py"}, {"sh", "-m", "real.agent"},
	}
	for _, start := range starts {
		t.Chdir(testkit.WriteFolder(t, files))
		if err := os.Symlink("real/agent.py", "link.py"); err != nil {
			t.Skip(err)
		}
		words := append(start, "--table=table.csv", "--trace", "trace.jsonl", "run.log")
		for name, content := range files {
			before := New(t.Context()).Program(words).String()
			if err := os.WriteFile(name, []byte(content+"\n"), 0o644); err != nil {
				t.Fatal(err)
			}
			if changed := New(t.Context()).Program(words).String() != before; changed != slices.Contains(read, name) {
				t.Errorf("%v: after an edit of %s, changed is %v", start, name, changed)
			}
		}
	}
}

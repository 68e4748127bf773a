package toolbox

import "testing"

func TestAURLIsNoProgramInAnyCase(t *testing.T) {
	for _, url := range []string{"http://example.org/mcp", "HTTPS://example.org/mcp"} {
		if source := (Available{}).Sources("mcp:" + url)[0]; source.Program != nil || source.Argument != url {
			t.Errorf("got %+v", source)
		}
	}
}

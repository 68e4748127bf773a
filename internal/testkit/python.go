package testkit

import (
	"testing"

	"github.com/rltool/rltool/internal/base/python"
)

// NeedPython returns the locked environment's interpreter. -short skips the test.
func NeedPython(t testing.TB) string {
	t.Helper()
	if testing.Short() {
		t.Skip("needs the Python environment")
	}
	return Must(python.Find(t.Context(), "", func(status string) { t.Log(status) }))
}

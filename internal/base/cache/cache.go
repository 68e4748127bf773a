// Package cache names the folder for what rltool can fetch or build again.
package cache

import (
	"fmt"
	"os"
	"path/filepath"
)

// Dir returns a folder under $RLTOOL_CACHE, or else under the user's cache folder, and creates it.
func Dir(name string) (string, error) {
	root := os.Getenv("RLTOOL_CACHE")
	if root == "" {
		user, err := os.UserCacheDir()
		if err != nil {
			return "", fmt.Errorf("no cache folder (set RLTOOL_CACHE): %w", err)
		}
		root = filepath.Join(user, "rltool")
	}
	dir, err := filepath.Abs(filepath.Join(root, name))
	if err != nil {
		return "", err
	}
	return dir, os.MkdirAll(dir, 0o755)
}

//go:build unix

package private

import (
	"io/fs"
	"os"
	"syscall"
)

// identities is a set of files, whatever their names.
type identities map[identity]bool

type identity struct{ device, inode uint64 }

func identityOf(info fs.FileInfo) identity {
	stat := info.Sys().(*syscall.Stat_t)
	return identity{uint64(stat.Dev), stat.Ino} //nolint:unconvert // Dev has another type on macOS
}

func (set identities) add(path string) {
	if info, err := os.Stat(path); err == nil {
		set[identityOf(info)] = true
	}
}

func (set identities) has(info fs.FileInfo) bool { return set[identityOf(info)] }

func mayHaveOtherNames(info fs.FileInfo) bool { return info.Sys().(*syscall.Stat_t).Nlink > 1 }

package private

import (
	"io/fs"
	"os"
	"slices"
)

// identities is a set of files, whatever their names. It keeps them by size, since Windows opens two to compare them.
type identities map[int64][]fs.FileInfo

func (set identities) add(path string) {
	if info, err := os.Stat(path); err == nil {
		set[info.Size()] = append(set[info.Size()], info)
	}
}

func (set identities) has(info fs.FileInfo) bool {
	return slices.ContainsFunc(set[info.Size()], func(other fs.FileInfo) bool { return os.SameFile(info, other) })
}

// Windows gives no count of links with a file's details.
func mayHaveOtherNames(fs.FileInfo) bool { return true }

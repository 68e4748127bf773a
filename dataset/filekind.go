package dataset

import (
	"bufio"
	"errors"
	"fmt"
	"strings"
)

// A fileKind is what a file's first bytes say that it is, in the words of an error message.
type fileKind string

const (
	textFile    fileKind = "text"
	parquetFile fileKind = "a Parquet file"
	arrowFile   fileKind = "an Arrow file"
	arrowStream fileKind = "an Arrow stream"
	zipFile     fileKind = "a zip archive or a workbook"
	gzipFile    fileKind = "a gzip file"
	zstdFile    fileKind = "a zstd file"
	bzip2File   fileKind = "a bzip2 file"
)

// signatures also has the kinds that are not read, each with what to do about it.
var signatures = []struct {
	offset int
	bytes  string
	kind   fileKind
	remedy string
}{
	{0, "PAR1", parquetFile, ""},
	{0, "ARROW1\x00\x00", arrowFile, ""},
	{0, "\xff\xff\xff\xff", arrowStream, ""},
	{0, "PK\x03\x04", zipFile, ""},
	{0, "\x1f\x8b\x08", gzipFile, ""},
	{0, "\x28\xb5\x2f\xfd", zstdFile, ""},
	{0, "\x50\x2a\x4d\x18", zstdFile, ""}, // pzstd begins with a frame that is skipped
	{4, "1AY&SY", bzip2File, ""},          // its first block, since "BZh" may begin a text
	{0, "\xd0\xcf\x11\xe0", "an old or encrypted Excel file", "save it as .xlsx or .csv, without a password"},
	{257, "ustar\x00", "a tar archive", "unpack it with `tar -xf`, and name the folder or a file in it"},
	{257, "ustar  \x00", "a GNU tar archive", "unpack it with `tar -xf`, and name the folder or a file in it"},
	{0, "\xfd7zXZ\x00", "an xz file", "unpack it with `xz -dk`"},
	{0, "\x04\x22\x4d\x18", "an LZ4 file", "unpack it with `lz4 -d`"},
	{0, "7z\xbc\xaf\x27\x1c", "a 7z archive", "unpack it with `7z x`"},
	{0, "Rar!\x1a\x07", "a RAR archive", "unpack it with `unrar x`"},
	{0, "FEA1\x00", "a Feather file of version 1", "read it with pandas, and save it with to_feather or to_parquet"},
	{0, "version https://git-lfs", "a Git LFS pointer, not the data", "fetch the data with `git lfs pull`"},
}

func kindOf(in *bufio.Reader) fileKind {
	start, _ := in.Peek(512) // a fault shows at the next read
	for _, s := range signatures {
		if len(start) > s.offset && strings.HasPrefix(string(start[s.offset:]), s.bytes) {
			return s.kind
		}
	}
	return textFile
}

// refusal returns the error for a kind that is never read, or not from within a compressed file.
func (k fileKind) refusal() error {
	for _, s := range signatures {
		if s.kind == k && s.remedy != "" {
			return fmt.Errorf("this is %s; %s", k, s.remedy)
		}
	}
	return errors.New("this is " + string(k) + " within a compressed file; " +
		"unpack it with `gzip -dk`, `zstd -d` or `bzip2 -dk`")
}

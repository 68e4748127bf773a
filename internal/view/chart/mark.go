package chart

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"slices"
	"strings"
)

// An image carries a mark, so that rltool can tell its own from a file that it must not overwrite.
const (
	svgMark = "<!-- Drawn by rltool -->\n"
	// pngMark is a chunk's type, and then its keyword and text.
	pngMark = "tEXtSoftware\x00rltool"
	// A PNG begins with its signature and its header chunk.
	pngHeaderBytes = 33
)

// IsOwn reports, from the start of a file, whether rltool wrote it as a chart, and so may write it again.
func IsOwn(start string) bool {
	return strings.HasPrefix(start, "run,step,") || strings.Contains(start, svgMark) || strings.Contains(start, pngMark)
}

func withMark(image []byte, format string) []byte {
	if format == "svg" {
		return bytes.Replace(image, []byte("<svg"), []byte(svgMark+"<svg"), 1)
	}
	// A PNG chunk is the length of its data, its type, its data and a checksum.
	chunk := binary.BigEndian.AppendUint32(nil, uint32(len(pngMark)-len("tEXt")))
	chunk = append(chunk, pngMark...)
	chunk = binary.BigEndian.AppendUint32(chunk, crc32.ChecksumIEEE([]byte(pngMark)))
	return slices.Insert(image, pngHeaderBytes, chunk...)
}

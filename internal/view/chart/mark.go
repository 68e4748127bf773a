package chart

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"slices"
	"strings"
)

const (
	svgMark = "<!-- Drawn by rltool -->\n"
	// pngMark is a chunk's type, and then its keyword and text.
	pngMark = "tEXtSoftware\x00rltool"
	// A PNG begins with its signature and its header chunk.
	pngHeaderBytes = 33
)

// IsOwn reports whether a file that starts so holds curves of rltool's, and so may be drawn again.
func IsOwn(start string) bool {
	return strings.HasPrefix(start, "run,step,") || strings.Contains(start, svgMark) || strings.Contains(start, pngMark)
}

func marked(image []byte, format string) []byte {
	if format == "svg" {
		return bytes.Replace(image, []byte("<svg"), []byte(svgMark+"<svg"), 1)
	}
	chunk := binary.BigEndian.AppendUint32(nil, uint32(len(pngMark)-len("tEXt")))
	chunk = binary.BigEndian.AppendUint32(append(chunk, pngMark...), crc32.ChecksumIEEE([]byte(pngMark)))
	return slices.Insert(image, pngHeaderBytes, chunk...)
}

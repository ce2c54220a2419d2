package column

import (
	"encoding/binary"
	"slices"
)

// ShortText covers most strings. Copying that many bytes, whatever the length, takes no call and no
// branch that is hard to predict. BenchmarkTexts shows the gain.
const ShortText = 32

// AppendShort is append for values that are mostly short. It may read value's spare capacity, and
// write to dst's.
func AppendShort(dst, value []byte) []byte {
	n := len(dst)
	if len(value) > ShortText || cap(value) < ShortText || cap(dst)-n < ShortText {
		return append(dst, value...)
	}
	block := [ShortText]byte(value[:ShortText])
	*(*[ShortText]byte)(dst[n : n+ShortText]) = block
	return dst[:n+len(value)]
}

// AppendTexts appends to a vector's Data the values that lie between successive offsets in text.
func AppendTexts[T int32 | uint32](data, text []byte, offsets []T) []byte {
	data = slices.Grow(data, 4*len(offsets)+int(offsets[len(offsets)-1]-offsets[0])+ShortText)
	for i, end := range offsets[1:] {
		data = AppendShort(binary.LittleEndian.AppendUint32(data, uint32(end-offsets[i])), text[offsets[i]:end])
	}
	return data
}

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

// textBlock is what the loops below copy at once.
type textBlock [2 * ShortText]byte

// AppendTexts appends to a vector's Data the values that lie between successive offsets in text.
func AppendTexts[T int32 | uint32](data, text []byte, offsets []T) []byte {
	to, from := len(data), int(offsets[0])
	data = slices.Grow(data, 4*len(offsets)+int(offsets[len(offsets)-1])-from+len(textBlock{}))
	data = data[:cap(data)]
	for _, end := range offsets[1:] {
		size := int(end) - from
		binary.LittleEndian.PutUint32(data[to:], uint32(size))
		if to += 4; uint(size) <= uint(len(textBlock{})) && from+len(textBlock{}) <= len(text) {
			block := textBlock(text[from:])
			*(*textBlock)(data[to:]) = block
		} else {
			copy(data[to:], text[from:end])
		}
		to, from = to+size, int(end)
	}
	return data[:to]
}

// CloseUpTexts undoes AppendTexts in place. It returns the text, and fills in where each value ends.
func CloseUpTexts(data []byte, ends []int32) []byte {
	from, to := 0, 0
	for i := range ends {
		size := int(binary.LittleEndian.Uint32(data[from:]))
		// A block must not reach what is still to be read.
		if from += 4; size <= len(textBlock{}) && from-to >= len(textBlock{}) && from+len(textBlock{}) <= len(data) {
			block := textBlock(data[from:])
			*(*textBlock)(data[to:]) = block
		} else {
			copy(data[to:], data[from:from+size])
		}
		from, to = from+size, to+size
		ends[i] = int32(to)
	}
	return data[:to]
}

package parquetfile

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"
)

// Most integers, times and decimals differ from the value before only in their low bytes. In zstd
// each is then the same sequence: k literal bytes, and a match of the rest one value back.
// A block whose sequences are all alike needs no bits for them, so it can be written without a
// search.
const (
	// breakCost is about what a new block takes, in bytes, where the high bytes change.
	breakCost = 20
	// minStrided is the fewest values that are worth it.
	minStrided    = 64
	stridedSample = 4096
	// In a small page, a run of leastCoded values or more gets Huffman's code too. readStrided cannot read that,
	// so in large pages it would slow a replay.
	leastCoded = 512
)

// literalBytes returns the best k for values of 8 bytes, little-endian, or of 16, big-endian. It
// returns 0 if a search would do better: where values differ widely, or often repeat.
func literalBytes(values []byte, width int) (k int) {
	if width == 0 {
		return 0
	}
	var differing [9]int // how many values differ from the one before in that many low bytes
	if len(values) < minStrided*width {
		return 0
	}
	// A sample will do. Its step is odd, so that it does not fall in with a period.
	count, step := 0, len(values)/width/stridedSample|1
	for ; len(values) >= 2*width; values, count = values[min(step*width, len(values)):], count+1 {
		change := binary.LittleEndian.Uint64(values) ^ binary.LittleEndian.Uint64(values[width:])
		if width == 16 {
			change = -min(change, 1) | binary.BigEndian.Uint64(values[8:]) ^ binary.BigEndian.Uint64(values[24:])
		}
		differing[(bits.Len64(change)+7)>>3]++
	}
	if differing[0] > count/4 {
		return 0
	}
	breaks, least := count-differing[0], count*(8-minMatch)+count/2
	for candidate := 1; candidate <= 8-minMatch; candidate++ {
		breaks -= differing[candidate]
		if cost := count*candidate + breaks*breakCost; cost < least {
			k, least = candidate, cost
		}
	}
	return k
}

// appendStrided appends a zstd frame of a page whose values begin at start.
func (c *compressor) appendStrided(dst, page []byte, start, width, k int) []byte {
	dst = appendFrameHeader(dst, len(page))
	at := start + width
	if width == 16 { // the low bytes come last, so a sequence spans two values
		at += width - k
	}
	dst = appendRaw(dst, page[:at], false)
	for run := (sequences{literals: k, match: width - k, offset: width}); at+width <= len(page); {
		header, limit := len(dst), min(len(page), at+min(maxBlock, len(page))-2*width)
		if run.offset > 0 {
			limit = at + width
		}
		dst = slices.Grow(dst, limit-at+32)[:header+6]
		run.count = putLiterals(dst[len(dst):cap(dst)], page[at-width:max(at, limit)], width, k)
		at += run.count * width
		end := min(at+width, len(page))
		if run.count == 0 {
			dst, at = appendRaw(dst[:header], page[at:end], false), end
			continue
		}
		// The value that ended the run follows whole, as the block's last literals.
		dst, at = append(dst[:len(dst)+run.count*k], page[at:end]...), end
		put24(dst[header+3:], (len(dst)-header-6)<<4|rawLiterals)
		if len(page) < smallPage && run.count >= leastCoded {
			c.literals = append(c.literals[:0], dst[header+6:]...)
			dst = appendLiterals(dst[:header+3], c.literals, &c.huffman)
		}
		dst, run.offset = run.endBlock(dst, header), 0
	}
	return appendRaw(dst, page[at:], true)
}

// putLiterals writes the k bytes of each value after the first, for as long as the other bytes stay
// the same. It returns how many values that is.
func putLiterals(out, values []byte, width, k int) (count int) {
	first, last := binary.LittleEndian.Uint64(values), binary.LittleEndian.Uint64(values[width-8:])
	high := ^uint64(0) << (8 * k)
	for at, n := width, 0; at+width <= len(values); at, n, count = at+width, n+k, count+1 {
		word := binary.LittleEndian.Uint64(values[at : at+8])
		if (word^first)&high != 0 || width == 16 && binary.LittleEndian.Uint64(values[at+8:at+16]) != last {
			break
		}
		binary.LittleEndian.PutUint64(out[n:n+8], word)
	}
	return count
}

// readStrided fills a page from a frame of appendStrided's. It reports false for any other frame,
// and for some with k = 1. zstd's decoder takes several times as long, as it waits for each value
// before the next.
func readStrided(page, frame []byte) bool {
	frame, ok := bytes.CutPrefix(frame, appendFrameHeader(nil, len(page)))
	for at, offset := 0, 0; ok && len(frame) >= 3; {
		header := get24(frame)
		size, begin := header>>3, at
		if frame = frame[3:]; size > len(frame) {
			return false
		}
		literals := frame[:size]
		if kind := header >> 1 & 3; kind == blockCompressed {
			literals, at, ok = readSequences(page, literals, at, &offset)
		} else {
			ok = kind == blockRaw
		}
		if at += len(literals); !ok || at > len(page) || max(size, at-begin) > min(maxBlock, len(page)) {
			return false
		}
		copy(page[at-len(literals):], literals)
		if frame = frame[size:]; header&1 == 1 {
			return at == len(page) && len(frame) == 0
		}
	}
	return false
}

// readSequences writes a block's values from at on, and returns its last literals and their place.
func readSequences(page, block []byte, at int, offset *int) (literals []byte, end int, ok bool) {
	const leastHeader = 6
	if len(block) < 3 || block[0]&15 != rawLiterals || len(block) < 3+get24(block)>>4+leastHeader {
		return nil, 0, false
	}
	literals, header := block[3:3+get24(block)>>4], block[3+get24(block)>>4:]
	sequences := int(header[0])
	if header = header[1:]; sequences >= 128 && sequences < 255 {
		sequences, header = (sequences-128)<<8+int(header[0]), header[1:]
	} else if sequences == 255 {
		return nil, 0, false
	}
	if len(header) != leastHeader-1 || header[0] != allRLE || int(header[2]) != bits.Len8(header[4])-1 {
		return nil, 0, false
	}
	k := int(header[1])
	width := k + minMatch + int(header[3])
	if sequences == 1 && int(header[4]) == width+3 {
		*offset = width
	} else if header[4] != 1 {
		return nil, 0, false
	}
	// Each load of literals reads a word, for which the block must have room.
	if end = at + sequences*width; width != *offset || width != 8 && width != 16 || k < 1 || k > 8-minMatch ||
		sequences == 0 || at < width || end > len(page) || sequences*k > len(literals) ||
		3+(sequences-1)*k+8 > len(block) {
		return nil, 0, false
	}
	takeLiterals(page[at-width:end], block[3:], width, k)
	return literals[sequences*k:], end, true
}

// takeLiterals undoes putLiterals: it fills in the values after the first.
func takeLiterals(values, literals []byte, width, k int) {
	low := uint64(1)<<(8*k) - 1
	first, last := binary.LittleEndian.Uint64(values)&^low, binary.LittleEndian.Uint64(values[width-8:])
	for at, n := width, 0; at < len(values); at, n = at+width, n+k {
		binary.LittleEndian.PutUint64(values[at:at+8], first|binary.LittleEndian.Uint64(literals[n:n+8])&low)
		if width == 16 {
			binary.LittleEndian.PutUint64(values[at+8:at+16], last)
		}
	}
}

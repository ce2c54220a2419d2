package parquetfile

import (
	"encoding/binary"
	"math/bits"
	"sort"

	"github.com/klauspost/compress/huff0"
)

// The parts of zstd's format (RFC 8878) that are written here. A frame is a list of blocks. A compressed block has
// literals and then sequences, each of which takes some literals and then repeats some earlier bytes.
const (
	maxBlock = 128 << 10
	minMatch = 3
	maxMatch = minMatch + 31 // the longest whose code needs no further bits

	blockRaw        = 0
	blockCompressed = 2

	// The kinds of literals, each with its longest form of header.
	rawLiterals      = 0b1100
	repeatedLiterals = 0b1101
	codedLiterals    = 0b1110

	// allRLE says that all of a block's sequences have the same codes.
	allRLE = 0b01010100
)

// literalBases has the least number of literals of each code from 16 on, and then the limit of what is written here.
var literalBases = [...]int{16, 18, 20, 22, 24, 28, 32, 40, 48, 64, maxLiterals + 1}

const maxLiterals = 127

// appendFrameHeader begins a frame of one segment, with its size.
func appendFrameHeader(dst []byte, size int) []byte {
	return binary.LittleEndian.AppendUint32(append(dst, 0x28, 0xB5, 0x2F, 0xFD, 0xA0), uint32(size))
}

func appendRaw(dst, data []byte, last bool) []byte {
	for more := true; more; more = len(data) > 0 {
		size := min(len(data), maxBlock)
		header := size<<3 | blockRaw<<1
		if last && size == len(data) {
			header |= 1
		}
		dst, data = append(append24(dst, header), data[:size]...), data[size:]
	}
	return dst
}

// appendLiterals appends a block's literals, in Huffman's code if that shrinks them.
func appendLiterals(dst, literals []byte, huffman *huff0.Scratch) []byte {
	huffman.Reuse, huffman.WantLogLess = huff0.ReusePolicyNone, 4
	coded, _, err := huff0.Compress4X(literals, huffman)
	if err != nil {
		return append(append24(dst, len(literals)<<4|rawLiterals), literals...)
	}
	sizes := codedLiterals | uint64(len(literals))<<4 | uint64(len(coded))<<22
	return append(binary.LittleEndian.AppendUint64(dst, sizes)[:len(dst)+5], coded...)
}

// sequences are all alike, so they take few bits or none. An offset of 0 stands for that of the last sequence. Any
// other needs a block of one sequence.
type sequences struct{ count, literals, match, offset int }

// endBlock appends the sequences after a block's literals, and fills in its header, which lies at some place.
func (s sequences) endBlock(dst []byte, header int) []byte {
	if s.count >= 128 {
		dst = append(dst, byte(s.count>>8+128))
	}
	if dst = append(dst, byte(s.count)); s.count > 0 {
		dst = s.appendCodes(dst)
	}
	put24(dst[header:], (len(dst)-header-3)<<3|blockCompressed<<1)
	return dst
}

func (s sequences) appendCodes(dst []byte) []byte {
	code, extra, width := s.literals, 0, 0
	if i := sort.SearchInts(literalBases[:], s.literals+1) - 1; i >= 0 {
		code, extra = literalBases[0]+i, s.literals-literalBases[i]
		width = bits.Len(uint(literalBases[i+1]-literalBases[i])) - 1
	}
	offset := 1 // its highest bit is also the one that ends the stream
	if s.offset > 0 {
		offset = s.offset + 3
	}
	dst = append(dst, allRLE, byte(code), byte(bits.Len(uint(offset))-1), byte(s.match-minMatch))
	waiting, filled := 0, 0
	for i := 0; width > 0 && i < s.count; i++ {
		if waiting, filled = waiting|extra<<filled, filled+width; filled >= 8 {
			dst, waiting, filled = append(dst, byte(waiting)), waiting>>8, filled-8
		}
	}
	for waiting |= offset << filled; waiting > 0; waiting >>= 8 {
		dst = append(dst, byte(waiting))
	}
	return dst
}

func append24(dst []byte, n int) []byte { return append(dst, byte(n), byte(n>>8), byte(n>>16)) }

func put24(dst []byte, n int) { append24(dst[:0], n) }

func get24(src []byte) int { return int(src[0]) | int(src[1])<<8 | int(src[2])<<16 }

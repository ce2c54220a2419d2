package parquetfile

import (
	"bytes"
	"encoding/binary"
	"runtime"
	"slices"
	"sync"

	"github.com/klauspost/compress/huff0"
	"github.com/klauspost/compress/zstd"
)

const (
	// trialSize is how much of a page is compressed both ways, to choose one.
	trialSize = 8 << 10
	// A small page compresses less well, and is a small part of the time that its file takes. So it gets more effort.
	smallPage = 128 << 10
)

// searchers has an encoder for each of the library's levels but the last, which takes 100 MB.
var searchers = func() (all [zstd.SpeedBestCompression + 1]func() (*zstd.Encoder, error)) {
	for level := zstd.SpeedFastest; level <= zstd.SpeedBestCompression; level++ {
		all[level] = sync.OnceValues(func() (*zstd.Encoder, error) {
			atOnce := runtime.GOMAXPROCS(0)
			if level > zstd.SpeedDefault { // their tables take 4 and 34 MB
				atOnce = min(atOnce, 1+3*int(zstd.SpeedBestCompression-level))
			}
			return zstd.NewWriter(
				nil,
				zstd.WithEncoderLevel(level),
				zstd.WithEncoderCRC(false),
				zstd.WithWindowSize(1<<20),
				zstd.WithAllLitEntropyCompression(true),
				zstd.WithEncoderConcurrency(atOnce),
			)
		})
	}
	return all
}()

// compressor makes a zstd frame of each page. Most of zstd's time goes to the search for matches,
// so it skips that where they are known or few. BenchmarkCompress shows the gain.
type compressor struct {
	// level is zstd's. If it is set, every page is searched.
	level int
	// method is that of the current column chunk, for pages that are not strided.
	method          method
	frame, literals []byte
	huffman         huff0.Scratch
}

type method int

const (
	untried method = iota
	searched
	unsearched
)

// pageLayout says where a page's values begin, and what they are if they all have one width.
type pageLayout struct {
	start int
	// numbers is the width of integers or decimals. texts is that of texts, each with the 4 bytes of its length.
	numbers, texts int
	floats         bool
}

// evenWidth returns the width of some texts if they all have the same, as hashes and UUIDs do, and otherwise 0.
func evenWidth(texts []byte) int {
	const shortest = 4
	if len(texts) == 0 {
		return 0
	}
	length := binary.LittleEndian.Uint32(texts)
	if length < shortest || length > maxLiterals {
		return 0
	}
	for at := 0; at < len(texts); at += 4 + int(length) {
		if binary.LittleEndian.Uint32(texts[at:]) != length {
			return 0
		}
	}
	return 4 + int(length)
}

// sharedStart returns how many bytes all texts of one width begin with, as far as one match can take them. Those are
// the 4 of their length, and any prefix, such as that of INV-0042.
func sharedStart(texts []byte, width int) int {
	size := min(width-1, maxMatch)
	for at := width; at < len(texts) && size > 4; at += width {
		for !bytes.Equal(texts[4:size], texts[at+4:at+size]) {
			size--
		}
	}
	return size
}

// compress returns a frame that is valid until the next call.
func (c *compressor) compress(page []byte, v pageLayout) ([]byte, error) {
	level := min(zstd.EncoderLevelFromZstd(c.level), zstd.SpeedBestCompression)
	if c.level == 0 && v.floats && len(page) < smallPage { // the fastest gives up before the digits begin to recur
		level = zstd.SpeedDefault
	}
	search, err := searchers[level]()
	if err != nil {
		return nil, err
	}
	values := page[v.start:]
	if v.numbers == 8 && mayCount(values) {
		if c.frame = appendCounting(c.frame[:0], page, v.start); len(c.frame) < v.start+len(values)/8 {
			return c.frame, nil
		}
	}
	if k := literalBytes(values, v.numbers); k > 0 {
		c.frame = c.appendStrided(c.frame[:0], page, v.start, v.numbers, k)
		return c.orSearched(search, page), nil
	}
	if c.level > 0 && v.texts > 0 {
		c.frame = c.appendUnsearched(c.frame[:0], page, v)
		return c.orSearched(search, page), nil
	}
	if c.level > 0 {
		c.method = searched
	}
	if c.method == untried && (len(values) >= 8*trialSize || v.texts > 0 && len(values) >= trialSize) {
		unit := max(1, v.texts)
		trial := values[len(values)/2/unit*unit:][:min(trialSize, len(values)/8)/unit*unit]
		c.method = c.try(search, trial, v.texts)
	}
	if c.method == unsearched {
		c.frame = c.appendUnsearched(c.frame[:0], page, v)
	} else {
		c.frame = search.EncodeAll(page, c.frame[:0])
	}
	return c.frame, nil
}

// orSearched returns c.frame, unless a level is set and a search does clearly better.
func (c *compressor) orSearched(search *zstd.Encoder, page []byte) []byte {
	size := len(c.frame)
	if c.level > 0 {
		if c.frame = search.EncodeAll(page, c.frame); len(c.frame)-size < size-size/32 {
			return c.frame[size:]
		}
	}
	return c.frame[:size]
}

// try finds that a search gains little on hashes, random ids and dictionary indexes.
func (c *compressor) try(search *zstd.Encoder, trial []byte, texts int) method {
	c.frame = search.EncodeAll(trial, c.frame[:0])
	size := len(c.frame)
	if c.frame = c.appendUnsearched(c.frame[:0], trial, pageLayout{texts: texts}); len(c.frame) > size+size/6 {
		return searched
	}
	return unsearched
}

// appendUnsearched appends a frame of literals, in Huffman's code where that shrinks them. Its only matches are the
// shared starts of texts that all have one width.
func (c *compressor) appendUnsearched(dst, page []byte, v pageLayout) []byte {
	const blockRoom = maxBlock - 64 // for headers, should the literals not shrink
	dst = appendFrameHeader(dst, len(page))
	literal, match := page, 0
	if v.texts > 0 {
		match = sharedStart(page[v.start:], v.texts)
		literal = page[:v.start+match]
	}
	for block := range slices.Chunk(literal, blockRoom) {
		header := len(dst)
		dst = sequences{}.endBlock(appendLiterals(append24(dst, 0), block, &c.huffman), header)
		if len(dst)-header > len(block) {
			dst = appendRaw(dst[:header], block, false)
		}
	}
	rest := page[len(literal):]
	for run := (sequences{1, v.texts - match, match, v.texts}); v.texts > 0 && len(rest) >= v.texts; {
		c.literals = c.literals[:0]
		for range run.count {
			c.literals, rest = append(c.literals, rest[:run.literals]...), rest[v.texts:]
		}
		dst = run.endBlock(appendLiterals(append24(dst, 0), c.literals, &c.huffman), len(dst))
		run.count, run.offset = min(len(rest), blockRoom)/v.texts, 0
	}
	return appendRaw(dst, rest, true)
}

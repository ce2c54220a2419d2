package parquetfile

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/klauspost/compress/zstd"
)

// walk returns a page of levels and then values that move in random steps.
func walk(seed uint64, levels, count, width int, step uint64) []byte {
	rng := rand.New(rand.NewPCG(seed, 0))
	page, value := bytes.Repeat([]byte{byte(seed)}, levels), int64(seed)
	for range count {
		if value += int64(rng.Uint64N(step)) - int64(step/4); width == 8 {
			page = binary.LittleEndian.AppendUint64(page, uint64(value))
		} else {
			page = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(page, uint64(value>>63)), uint64(value))
		}
	}
	return page
}

// FuzzStrided holds the frames against a zstd decoder, with any k and not just the best.
func FuzzStrided(f *testing.F) {
	for k := range uint8(10) {
		for _, step := range []uint64{1, 300, 1 << 22, 1 << 62} {
			f.Add(uint64(k), uint32(k)*20_000, uint16(1)<<(k+6)-1, k, step)
			f.Add(uint64(k), uint32(k), uint16(5000), k, step)
		}
	}
	decoder, _ := zstd.NewReader(nil)
	f.Fuzz(func(t *testing.T, seed uint64, levels uint32, count uint16, k uint8, step uint64) {
		width, start := 8<<(k%2), int(levels%200_000)
		page := walk(seed, start, minStrided+int(count), width, max(step, 1))
		literal := 1 + int(k/2%5)
		frame := new(compressor).appendStrided(nil, page, start, width, literal)
		got, err := decoder.DecodeAll(frame, nil)
		if err != nil || !bytes.Equal(got, page) {
			t.Fatalf("the frame does not decode to the page: %v", err)
		}
		clear(got)
		mayBeCoded := len(page) < smallPage && minStrided+int(count) > leastCoded
		if read := readStrided(got, frame); read && !bytes.Equal(got, page) || !read && literal > 1 && !mayBeCoded {
			t.Fatal("readStrided does not return the page")
		}
	})
}

// FuzzReadStrided changes a byte of a frame. If readStrided still takes it, a zstd decoder must agree.
func FuzzReadStrided(f *testing.F) {
	for at := range uint16(60) {
		f.Add(uint64(at), uint8(at), at, byte(1<<(at%8)))
		f.Add(uint64(at), uint8(at), -at, byte(at))
	}
	decoder, _ := zstd.NewReader(nil)
	f.Fuzz(func(t *testing.T, seed uint64, k uint8, at uint16, flip byte) {
		width := 8 << (k % 2)
		page := walk(seed, 5, 200, width, 1<<(seed%24))
		frame := new(compressor).appendStrided(nil, page, 5, width, 1+int(k/2%5))
		frame[(len(frame)<<16+int(int16(at)))%len(frame)] ^= flip
		if readStrided(page, frame) {
			if want, err := decoder.DecodeAll(frame, nil); err != nil || !bytes.Equal(page, want) {
				t.Fatalf("zstd reads the frame otherwise: %v", err)
			}
		}
	})
}

// noise returns a page of bytes drawn from an alphabet of some size.
func noise(seed uint64, size, alphabet int) []byte {
	rng, page := rand.New(rand.NewPCG(seed, 0)), make([]byte, size)
	for i := range page {
		page[i] = byte(rng.IntN(alphabet))
	}
	return page
}

// FuzzUnsearched holds the frames against a zstd decoder, for pages that shrink and pages that do not.
func FuzzUnsearched(f *testing.F) {
	for _, size := range []uint32{0, 1, 5, 12, 13, 1000, maxBlock - 1, maxBlock, maxBlock + 1, maxBlock + 40, 3 * maxBlock} {
		for _, alphabet := range []uint8{0, 1, 15, 200, 255} {
			f.Add(uint64(size), size, alphabet, []byte("tail"))
		}
	}
	decoder, _ := zstd.NewReader(nil)
	var c compressor
	f.Fuzz(func(t *testing.T, seed uint64, size uint32, alphabet uint8, tail []byte) {
		page := noise(seed, int(size%(4*maxBlock)), int(alphabet)+1)
		for _, page := range [][]byte{page, append(page, tail...)} {
			got, err := decoder.DecodeAll(c.appendUnsearched(nil, page, pageLayout{}), nil)
			if err != nil || !bytes.Equal(got, page) {
				t.Fatalf("the frame does not decode to the page: %v", err)
			}
		}
	})
}

// FuzzEvenTexts does the same for pages of texts that have one length, and may share a prefix.
func FuzzEvenTexts(f *testing.F) {
	for length := range uint8(maxLiterals) {
		f.Add(uint64(length), uint16(length)*9, uint16(1)<<(length%15), length, []uint8{0, 15, 255}[length%3])
	}
	decoder, _ := zstd.NewReader(nil)
	var c compressor
	f.Fuzz(func(t *testing.T, seed uint64, levels, count uint16, length, alphabet uint8) {
		size, page := 4+int(length)%(maxLiterals-3), noise(seed, int(levels), 4)
		for text := range slices.Chunk(noise(seed, size*(int(count)+1), int(alphabet)+1), size) {
			copy(text, bytes.Repeat([]byte{'p'}, int(seed%41)))
			page = append(binary.LittleEndian.AppendUint32(page, uint32(size)), text...)
		}
		values := pageLayout{start: int(levels), texts: evenWidth(page[levels:])}
		got, err := decoder.DecodeAll(c.appendUnsearched(nil, page, values), nil)
		if err != nil || !bytes.Equal(got, page) || values.texts != 4+size {
			t.Fatalf("the frame of texts %d wide does not decode to the page: %v", values.texts, err)
		}
	})
}

// counter returns a page of levels and then values that rise by one, but for a jump after about every so many.
func counter(first uint64, levels, count int, every uint16) []byte {
	rng, page := rand.New(rand.NewPCG(first, 0)), noise(first, levels, 4)
	for range count {
		page, first = binary.LittleEndian.AppendUint64(page, first), first+1
		if every > 0 && rng.IntN(int(every)) == 0 {
			first += rng.Uint64() >> rng.IntN(64)
		}
	}
	return page
}

// FuzzCounting holds the frames against a zstd decoder, for counters and for values that are none.
func FuzzCounting(f *testing.F) {
	for _, first := range []uint64{0, 255, 1<<16 - 300, 1<<32 - 5000, 1<<64 - 1000} {
		for _, count := range []uint16{0, 256, 257, 258, 600, 65_000} {
			f.Add(first, uint8(first), count, []uint16{0, 1, 700}[count%3])
		}
	}
	decoder, _ := zstd.NewReader(nil)
	f.Fuzz(func(t *testing.T, first uint64, levels uint8, count, every uint16) {
		page := counter(first, int(levels), int(count), every)
		frame := appendCounting(nil, page, int(levels))
		got, err := decoder.DecodeAll(frame, nil)
		if err != nil || !bytes.Equal(got, page) {
			t.Fatalf("the frame does not decode to the page: %v", err)
		}
		if read := readStrided(got, frame); read && !bytes.Equal(got, page) {
			t.Fatal("readStrided takes the frame for another")
		}
		if every == 0 && len(frame) > 3*countingOffset+int(count)/10 {
			t.Errorf("a counter of %d values takes %d bytes", count, len(frame))
		}
	})
}

func TestSmallPagesLeaveOutWhatTheirValuesShare(t *testing.T) {
	const count = 5000
	rng := rand.New(rand.NewPCG(1, 2))
	var numbers, codes []byte
	for range count {
		numbers = binary.LittleEndian.AppendUint64(numbers, rng.Uint64N(100_000))
		codes = fmt.Appendf(binary.LittleEndian.AppendUint32(codes, 12), "INV-000%05d", rng.IntN(100_000))
	}
	// Each value has about 17 bits of information.
	for _, c := range []struct {
		page   []byte
		layout pageLayout
	}{{numbers, pageLayout{numbers: 8}}, {codes, pageLayout{texts: 16}}} {
		frame, err := new(compressor).compress(c.page, c.layout)
		if bits := 8 * len(frame) / count; err != nil || bits > 20 {
			t.Errorf("%+v: a value takes %d bits (%v)", c.layout, bits, err)
		}
	}
}

// BenchmarkCompress compares the frames that need no search with zstd's fastest level.
func BenchmarkCompress(b *testing.B) {
	times := walk(1_767_225_600_000_000, 0, pageSize/8, 8, 4_000_000)
	serial := counter(1, 0, pageSize/8, 0)
	var hashes []byte // as a page holds them: each after its length
	for digits := range slices.Chunk(noise(1, pageSize, 16), 32) {
		hashes = append(binary.LittleEndian.AppendUint32(hashes, 32), digits...)
	}
	search, _ := searchers[zstd.SpeedFastest]()
	var c compressor
	for _, way := range []struct {
		name     string
		page     []byte
		compress func(dst, page []byte) []byte
	}{
		{"times/strided", times, func(dst, page []byte) []byte { return c.appendStrided(dst, page, 0, 8, literalBytes(page, 8)) }},
		{"times/zstd", times, func(dst, page []byte) []byte { return search.EncodeAll(page, dst) }},
		{"counter/counting", serial, func(dst, page []byte) []byte { return appendCounting(dst, page, 0) }},
		{"counter/zstd", serial, func(dst, page []byte) []byte { return search.EncodeAll(page, dst) }},
		{"hashes/unsearched", hashes, func(dst, page []byte) []byte {
			return c.appendUnsearched(dst, page, pageLayout{texts: evenWidth(page)})
		}},
		{"hashes/zstd", hashes, func(dst, page []byte) []byte { return search.EncodeAll(page, dst) }},
	} {
		b.Run(way.name, func(b *testing.B) {
			b.SetBytes(int64(len(way.page)))
			var frame []byte
			for b.Loop() {
				frame = way.compress(frame[:0], way.page)
			}
			b.ReportMetric(float64(len(frame))/float64(len(way.page)), "size")
		})
	}
}

package parquetfile

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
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
		}
	}
	decoder, _ := zstd.NewReader(nil)
	f.Fuzz(func(t *testing.T, seed uint64, levels uint32, count uint16, k uint8, step uint64) {
		width, start := 8<<(k%2), int(levels%200_000)
		page := walk(seed, start, minStrided+int(count), width, max(step, 1))
		got, err := decoder.DecodeAll(appendStrided(nil, page, start, width, 1+int(k/2%5)), nil)
		if err != nil || !bytes.Equal(got, page) {
			t.Fatalf("the frame does not decode to the page: %v", err)
		}
	})
}

// BenchmarkCompress compares strided frames with zstd's fastest level, on a page of timestamps.
func BenchmarkCompress(b *testing.B) {
	page := walk(1_767_225_600_000_000, 0, pageSize/8, 8, 4_000_000)
	codec, _ := compressor()
	var out []byte
	for name, compress := range map[string]func(){
		"strided": func() { out = appendStrided(out[:0], page, 0, 8, literalBytes(page, 8)) },
		"search":  func() { out = codec.EncodeAll(page, out[:0]) },
	} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(page)))
			for b.Loop() {
				compress()
			}
			b.ReportMetric(float64(len(out))/float64(len(page)/8), "bytes/value")
		})
	}
}

package parquetfile

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"unsafe"

	"github.com/parquet-go/parquet-go/hashprobe"

	"github.com/singerlake/singerlake/internal/rows/column"
)

const (
	maxDictionaryBytes   = 1 << 20
	maxDictionaryEntries = 1 << 15
	// sampleSize values are enough to tell that a column has too many distinct ones.
	sampleSize = 2048
	// probeSize values are looked up in one call.
	probeSize = 256
	maxRecent = 1 << 14
)

// dictionary finds the distinct values of a column chunk. Its memory is reused.
type dictionary struct {
	values  []byte  // in a vector's form
	indexes []int32 // of each value of the chunk
	entries int
	// distinct is set if the dictionary was given up because its sample hardly repeats.
	distinct bool

	words *hashprobe.Uint64Table // for values of 4 or 8 bytes
	texts map[string]int32       // for all others
	probe [probeSize]uint64
	// recent is asked before texts, as it is quicker for short ones.
	recent []shortText
}

// shortText is a value of up to 15 bytes, filled up with zeros and its length, and its index plus one.
type shortText struct {
	low, high uint64
	number    int32
}

// build reports whether the count values in data repeat enough for a dictionary to pay. The dictionary begins with
// some known values.
func (d *dictionary) build(leaf *column.Node, known []byte, entries int, data []byte, count int) bool {
	limit := min(entries+count/3, maxDictionaryEntries)
	if d.distinct = false; limit == 0 || leaf.Kind == column.Bool {
		return false
	}
	d.indexes = slices.Grow(d.indexes[:0], max(count, entries))[:count]
	add := d.reset(leaf, limit)
	add(leaf, known, d.indexes[:entries], limit)
	if count > 0 && areAlike(leaf, data) {
		_, ok := add(leaf, data, d.indexes[:1], limit)
		for i := range d.indexes {
			d.indexes[i] = d.indexes[0]
		}
		return ok
	}
	sample := sampleOf(count)
	data, ok := add(leaf, data, d.indexes[:sample], limit)
	if d.distinct = ok && hardlyRepeats(sample, d.entries-entries, count); !ok || d.distinct {
		return false
	}
	_, ok = add(leaf, data, d.indexes[sample:], limit)
	return ok
}

// isDistinct reports, from a sample alone, whether build would give up.
func (d *dictionary) isDistinct(leaf *column.Node, data []byte, count int) bool {
	sample := sampleOf(count)
	if d.distinct = false; sample > 0 && leaf.Kind != column.Bool {
		d.indexes = slices.Grow(d.indexes[:0], sample)[:sample]
		_, ok := d.reset(leaf, min(count/3, maxDictionaryEntries))(leaf, data, d.indexes, sample)
		d.distinct = ok && hardlyRepeats(sample, d.entries, count)
	}
	return d.distinct
}

// sampleOf returns how many of count values to judge by: enough that hardlyRepeats expects some dozens of repeats.
func sampleOf(count int) int { return min(sampleSize, count/4, 8*int(math.Sqrt(float64(count)))) }

// hardlyRepeats judges a sample of n values. With few enough distinct ones among count, it has n*n/count repeats.
func hardlyRepeats(n, distinct, count int) bool { return n > 0 && n-distinct < n*n/count }

func areAlike(leaf *column.Node, data []byte) bool {
	_, size := leaf.Value(data, 0)
	return bytes.Equal(data[size:], data[:len(data)-size])
}

// reset empties the dictionary, and returns addWords or addTexts. Emptying a table costs as much as it is large, so
// one that a larger chunk left is replaced.
func (d *dictionary) reset(leaf *column.Node, limit int) func(*column.Node, []byte, []int32, int) ([]byte, bool) {
	d.values, d.entries = d.values[:0], 0
	if leaf.Width == 4 || leaf.Width == 8 {
		if d.words == nil || d.words.Cap() > 8*(limit+probeSize) {
			d.words = hashprobe.NewUint64Table(min(limit, sampleSize), 0.75)
		}
		d.words.Reset()
		return d.addWords
	}
	if d.texts == nil || len(d.texts) > limit {
		d.texts = map[string]int32{}
	}
	clear(d.texts)
	size := 1 << bits.Len(uint(min(limit, maxRecent-1)))
	d.recent = append(d.recent[:0], make([]shortText, size)...)
	return d.addTexts
}

// addWords fills indexes from the front of data, and returns the rest, or false if there is no room.
func (d *dictionary) addWords(leaf *column.Node, data []byte, indexes []int32, limit int) ([]byte, bool) {
	for block := range slices.Chunk(indexes, probeSize) {
		words := d.probe[:len(block)]
		for i := range words {
			if leaf.Width == 8 {
				words[i] = binary.LittleEndian.Uint64(data[8*i:])
			} else {
				words[i] = uint64(binary.LittleEndian.Uint32(data[4*i:]))
			}
		}
		if d.words.Probe(words, block); d.words.Len() > limit {
			return nil, false
		}
		for i := 0; d.entries < d.words.Len(); i++ {
			if int(block[i]) == d.entries {
				d.values = append(d.values, data[i*leaf.Width:][:leaf.Width]...)
				d.entries++
			}
		}
		data = data[len(block)*leaf.Width:]
	}
	return data, true
}

// addTexts is addWords for values of any length.
func (d *dictionary) addTexts(leaf *column.Node, data []byte, indexes []int32, limit int) ([]byte, bool) {
	at := 0
	for i := range indexes {
		value, next := leaf.Value(data, at)
		var short shortText
		place := &short
		if start := next - len(value); len(value) < 16 && start+16 <= len(data) {
			short = shortTextOf(data[start:], len(value))
			high, low := bits.Mul64(short.low^0x9E3779B97F4A7C15, short.high^0xD6E8FEB86659FD93)
			place = &d.recent[(high^low)&uint64(len(d.recent)-1)]
			if place.low == short.low && place.high == short.high && place.number > 0 {
				indexes[i], at = place.number-1, next
				continue
			}
		}
		// The key is not copied: data stays as it is for as long as the map is read.
		text := unsafe.String(unsafe.SliceData(value), len(value))
		index, known := d.texts[text]
		if !known {
			if d.entries == limit || len(d.values)+next-at > maxDictionaryBytes {
				return nil, false
			}
			index = int32(d.entries)
			d.texts[text], d.values = index, append(d.values, data[at:next]...)
			d.entries++
		}
		indexes[i], at, *place = index, next, shortText{short.low, short.high, index + 1}
	}
	return data[at:], true
}

// shortTextOf reads 16 bytes, and keeps those of the text.
func shortTextOf(data []byte, length int) shortText {
	low := binary.LittleEndian.Uint64(data) & (1<<(8*uint(length)) - 1)
	high := binary.LittleEndian.Uint64(data[8:]) & (1<<(8*uint(max(length-8, 0))) - 1)
	return shortText{low: low, high: high | uint64(length)<<56}
}

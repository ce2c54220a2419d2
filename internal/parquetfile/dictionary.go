package parquetfile

import (
	"encoding/binary"
	"hash/maphash"
	"math/bits"
	"slices"

	"github.com/singerlake/singerlake/internal/column"
)

const (
	maxDictionaryBytes   = 1 << 20
	maxDictionaryEntries = 1 << 15
	// sampleSize values are enough to tell that a column has too many distinct ones.
	sampleSize = 2048
	spread     = 0x9E3779B97F4A7C15
)

var seed = maphash.MakeSeed()

// dictionary finds the distinct values of a column chunk. Its memory is reused.
type dictionary struct {
	values  []byte  // in a vector's form
	indexes []int32 // of each value of the chunk
	entries []entry
	// distinct is set if the dictionary was given up because its sample hardly repeats.
	distinct bool
	slots    []uint16 // an open-addressed table of entry numbers, from 1
}

// entry identifies a value of up to 16 bytes by its words alone, and a longer one by hash and place.
type entry struct {
	first, last uint64
	size, at    uint32
}

// build reports whether the count values in data repeat enough for a dictionary to pay.
func (d *dictionary) build(leaf *column.Node, data []byte, count int) bool {
	limit := min(count/3, maxDictionaryEntries)
	if d.distinct = false; limit == 0 || leaf.Kind == column.Bool {
		return false
	}
	size := bits.Len(uint(limit)) + 1
	d.slots = slices.Grow(d.slots[:0], 1<<size)[:1<<size]
	clear(d.slots)
	d.values, d.entries, d.indexes = d.values[:0], d.entries[:0], slices.Grow(d.indexes[:0], count)[:count]

	// With few enough distinct values, a sample of n has at least n*n/count repeats.
	sample := min(sampleSize, count/4)
	at, ok := d.add(leaf, data, 0, d.indexes[:sample], limit)
	if d.distinct = ok && sample-len(d.entries) < sample*sample/count; !ok || d.distinct {
		return false
	}
	_, ok = d.add(leaf, data, at, d.indexes[sample:], limit)
	return ok
}

func (d *dictionary) add(leaf *column.Node, data []byte, at int, indexes []int32, limit int) (next int, ok bool) {
	slots, width := d.slots, leaf.Width
	mask, shift := uint64(len(slots)-1), uint(64-bits.Len(uint(len(slots)-1)))&63
	for i := range indexes {
		var want entry
		var value []byte
		start := at
		if width == 8 {
			want.first, at = binary.LittleEndian.Uint64(data[at:]), at+8
		} else {
			value, at = leaf.Value(data, at)
			switch want.size = uint32(len(value)); {
			case len(value) <= 8:
				want.first = head(value)
			case len(value) <= 16:
				want.first, want.last = binary.LittleEndian.Uint64(value), binary.LittleEndian.Uint64(value[len(value)-8:])
			default:
				want.first = maphash.Bytes(seed, value)
			}
		}
		high, low := bits.Mul64(want.first^spread, want.last^0xD6E8FEB86659FD93)
		for slot := (high ^ low) * spread >> shift; ; slot = (slot + 1) & mask {
			number := slots[slot]
			if number == 0 {
				if len(d.entries) == limit || len(d.values)+at-start > maxDictionaryBytes {
					return at, false
				}
				d.values = append(d.values, data[start:at]...)
				want.at = uint32(len(d.values) - len(value))
				indexes[i], d.entries = int32(len(d.entries)), append(d.entries, want)
				slots[slot] = uint16(len(d.entries))
				break
			}
			e := &d.entries[number-1]
			if e.first == want.first && e.last == want.last && e.size == want.size && (want.size <= 16 || string(d.values[e.at:e.at+e.size]) == string(value)) {
				indexes[i] = int32(number - 1)
				break
			}
		}
	}
	return at, true
}

// Package keyindex holds the keys of one checkpoint, to find the rows that they replace.
//
// Find is exact. MayMatch, which decides whether a file is worth reading, may say yes wrongly but never no.
package keyindex

import (
	"bytes"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/singerlake/singerlake/internal/rows/column"
)

// Index holds keys in order of arrival. Add them all, then Resolve; after that it is safe for
// concurrent use.
type Index struct {
	leaves []*column.Node
	keys   list
	// slots is a hash table with linear probing. An entry has 32 bits of its key's hash in the upper half, and
	// the key's index plus one in the lower, so that 0 is a free slot.
	slots     []uint64
	tabulated sync.Once

	sieve     sieve
	mayRepeat bool
	sifted    sync.Once
	passes    atomic.Int32 // over all hashes, in place of the table

	ranges []*valueRange
}

// New returns an index of keys that were made from some leaves.
func New(leaves []*column.Node) *Index { return &Index{leaves: leaves} }

// Add appends keys.
func (x *Index) Add(keys *column.Keys) {
	if x.keys.add(keys); !x.mayCount() { // hashing is quickest while the keys are in the processor's cache
		x.keys.hash()
	}
}

// Len returns the number of keys, repeats included.
func (x *Index) Len() int { return x.keys.length }

// Held estimates the most memory that the index takes: its keys, hashes, slots, sieve and ranges.
func (x *Index) Held() int { return x.keys.held() + (8+12+2+8)*x.Len() }

// Release lets other indexes use the memory of this one, which must not be used again. It accepts nil.
func (x *Index) Release() {
	if x != nil {
		x.keys.release()
	}
}

// Resolve calls replaced for each key that a later arrival equals.
func (x *Index) Resolve(replaced func(earlier, later int)) {
	if !x.countsUp() { // such keys do not repeat, and bounds often spare them any search
		if x.sift(); x.mayRepeat {
			x.tabulate(replaced)
		}
	}
	for part := range x.leaves {
		x.ranges = append(x.ranges, newValueRange(x, part))
	}
}

func (x *Index) mayCount() bool { return len(x.leaves) == 1 && x.leaves[0].IsInteger() }

// countsUp reports whether the key is one integer, and each is greater than the one before.
func (x *Index) countsUp() bool {
	if !x.mayCount() {
		return false
	}
	var last int64
	for i := range x.Len() {
		value := x.part(i, 0)
		if value == nil || i > 0 && column.AsLong(value) <= last {
			return false
		}
		last = column.AsLong(value)
	}
	return true
}

// MayMatch reports whether any key can lie within the bounds that a file or row group has for
// each of the key's leaves. Unknown bounds are nil.
func (x *Index) MayMatch(bounds func(leaf *column.Node) (lower, upper []byte)) bool {
	return x.within(bounds, false)
}

// within is MayMatch. Bounds leave out NaN, and writers disagree on the order of UUIDs, so the bounds of those count
// only if they are Singerlake's own.
func (x *Index) within(bounds func(leaf *column.Node) (lower, upper []byte), own bool) bool {
	if x.Len() == 0 {
		return false
	}
	for part, leaf := range x.leaves {
		lower, upper := bounds(leaf)
		if lower != nil && !leaf.IsFloat() && (own || leaf.Kind != column.UUID) &&
			!x.ranges[part].overlaps(lower, upper) {
			return false
		}
	}
	return true
}

// Ascends reports whether a sample of the keys rises in one of its leaves, as a counter does. Bounds then keep the
// files of one checkpoint apart from the keys of the next.
func (x *Index) Ascends() bool {
	const samples = 64
	for part, leaf := range x.leaves {
		var values [][]byte
		for i := 0; i < x.Len(); i += x.Len()/samples + 1 {
			values = append(values, x.part(i, part))
		}
		isNull := func(value []byte) bool { return value == nil }
		if len(values) > 1 && !leaf.IsFloat() && !slices.ContainsFunc(values, isNull) &&
			slices.IsSortedFunc(values, leaf.Compare) && len(slices.CompactFunc(values, bytes.Equal)) == len(values) {
			return true
		}
	}
	return false
}

// part returns one value of an arrival's key, or nil if it is null.
func (x *Index) part(arrival, part int) []byte {
	return column.KeyPart(x.keys.at(arrival), x.leaves, part)
}

// Leaves returns the key's leaves.
func (x *Index) Leaves() []*column.Node { return x.leaves }

// FieldIDs returns the ids of the key's leaves.
func (x *Index) FieldIDs() []int {
	ids := make([]int, len(x.leaves))
	for i, leaf := range x.leaves {
		ids[i] = leaf.ID
	}
	return ids
}

// Parts calls visit with each key's values by field id, in order of arrival. A null is nil. visit may change the map.
func (x *Index) Parts(visit func(parts map[int][]byte) error) error {
	parts := map[int][]byte{}
	for i := range x.Len() {
		clear(parts)
		for part, leaf := range x.leaves {
			parts[leaf.ID] = x.part(i, part)
		}
		if err := visit(parts); err != nil {
			return err
		}
	}
	return nil
}

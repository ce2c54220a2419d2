package column

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
)

// Keys holds a key for each row. Two keys are equal exactly when their values are.
type Keys struct {
	Data []byte
	Ends []uint32
}

// Len returns the number of keys.
func (k *Keys) Len() int { return len(k.Ends) }

// At returns one key.
func (k *Keys) At(i int) []byte {
	if i == 0 {
		return k.Data[:k.Ends[0]]
	}
	return k.Data[k.Ends[i-1]:k.Ends[i]]
}

// Reset empties the keys and keeps their memory.
func (k *Keys) Reset() { k.Data, k.Ends = k.Data[:0], k.Ends[:0] }

// AppendRange adds other's keys from first up to end, which must be at least one.
func (k *Keys) AppendRange(other *Keys, first, end int) {
	start := other.Ends[first] - uint32(len(other.At(first)))
	shift := uint32(len(k.Data)) - start
	k.Data = append(k.Data, other.Data[start:other.Ends[end-1]]...)
	for _, at := range other.Ends[first:end] {
		k.Ends = append(k.Ends, shift+at)
	}
}

// Add appends the key of each row of a batch. The leaves must lie outside lists and maps.
// In a key, each value follows a byte that is 1, and a null is a single byte that is 0.
func (k *Keys) Add(b *Batch, leaves []*Node) {
	if len(leaves) == 1 && !leaves[0].IsFloat() && leaves[0].Count(b.Vectors[leaves[0].First].Def) == b.Rows {
		k.addValues(leaves[0], b.Vectors[leaves[0].First].Data)
		return
	}
	at := make([]int, len(leaves))
	for row := range b.Rows {
		for i, leaf := range leaves {
			v := &b.Vectors[leaf.First]
			if v.Def[row] != leaf.Def {
				k.Data = append(k.Data, 0)
				continue
			}
			value, next := leaf.Value(v.Data, at[i])
			if k.Data = append(k.Data, 1); leaf.IsFloat() && AsFloat(value) == 0 {
				k.Data = append(k.Data, make([]byte, leaf.Width)...) // -0 and 0 are one key
			} else {
				k.Data = append(k.Data, v.Data[at[i]:next]...)
			}
			at[i] = next
		}
		k.Ends = append(k.Ends, uint32(len(k.Data)))
	}
}

// addValues is Add for the usual key: one column without nulls.
func (k *Keys) addValues(leaf *Node, values []byte) {
	data, ends := k.Data, k.Ends
	for at, next := 0, 0; at < len(values); at = next {
		_, next = leaf.Value(values, at)
		data = append(append(data, 1), values[at:next]...)
		ends = append(ends, uint32(len(data)))
	}
	k.Data, k.Ends = data, ends
}

// KeyPart returns the value of leaves[part] in a key, or nil if it is null.
func KeyPart(key []byte, leaves []*Node, part int) (value []byte) {
	at := 0
	for _, leaf := range leaves[:part+1] {
		if value, at = nil, at+1; key[at-1] == 1 {
			value, at = leaf.Value(key, at)
		}
	}
	return value
}

// IsFloat reports whether the leaf can hold NaN.
func (n *Node) IsFloat() bool { return n.Kind == Float || n.Kind == Double }

// IsInteger reports whether the leaf's values are little-endian signed integers.
func (n *Node) IsInteger() bool {
	return n.Kind == Int || n.Kind == Long || n.Kind >= Date && n.Kind <= TimestampTz
}

// AsFloat reads a value of four or eight bytes as a float.
func AsFloat(value []byte) float64 {
	if len(value) == 4 {
		return float64(math.Float32frombits(binary.LittleEndian.Uint32(value)))
	}
	return math.Float64frombits(binary.LittleEndian.Uint64(value))
}

// Compare orders two values of a leaf as Iceberg does. Neither may be NaN.
func (n *Node) Compare(a, b []byte) int {
	switch {
	case n.IsInteger():
		return cmp.Compare(AsLong(a), AsLong(b))
	case n.IsFloat():
		x, y := AsFloat(a), AsFloat(b)
		return cmp.Or(cmp.Compare(x, y), cmp.Compare(math.Copysign(1, x), math.Copysign(1, y)))
	case n.Kind == Decimal:
		return cmp.Or(cmp.Compare(int8(a[0]), int8(b[0])), bytes.Compare(a, b))
	}
	return bytes.Compare(a, b)
}

// AddKey appends one key, as At returns it.
func (k *Keys) AddKey(key []byte) {
	k.Data = append(k.Data, key...)
	k.Ends = append(k.Ends, uint32(len(k.Data)))
}

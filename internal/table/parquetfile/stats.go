package parquetfile

import (
	"bytes"
	"encoding/binary"
	"math"
	"unicode/utf8"

	"github.com/singerlake/singerlake/internal/rows/column"
)

// Stats describe one leaf of a row group or file.
type Stats struct {
	Values, Nulls, NaNs, Size int64
	// Lower and Upper are values in a vector's form. They leave out NaN, and are nil if no other
	// value is there. A long string is cut, so they need not be values of the column.
	Lower, Upper []byte
	// Unbounded is set if no short upper bound exists.
	Unbounded bool
}

func (s *Stats) merge(leaf *column.Node, other Stats) {
	s.Values, s.Nulls, s.NaNs, s.Size = s.Values+other.Values, s.Nulls+other.Nulls, s.NaNs+other.NaNs, s.Size+other.Size
	s.Unbounded = s.Unbounded || other.Unbounded
	if other.Lower == nil {
		return
	}
	if s.Lower == nil || leaf.Compare(other.Lower, s.Lower) < 0 {
		s.Lower = other.Lower
	}
	if s.Upper == nil || leaf.Compare(other.Upper, s.Upper) > 0 {
		s.Upper = other.Upper
	}
}

// boundSize is where bounds are cut. A delete file's path is not: engines match it exactly.
const (
	boundSize       = 64
	deletePathField = 2147483546
)

// setBounds finds the least and greatest of the values in data.
func (s *Stats) setBounds(leaf *column.Node, data []byte) {
	if len(data) == 0 {
		return
	}
	switch {
	case leaf.IsInteger():
		low, high := integerBounds(data, leaf.Width)
		s.Lower = binary.LittleEndian.AppendUint64(nil, uint64(low))[:leaf.Width]
		s.Upper = binary.LittleEndian.AppendUint64(nil, uint64(high))[:leaf.Width]
	case leaf.IsFloat():
		s.floatBounds(data, leaf.Width)
	case leaf.Kind == column.Bool:
		s.Lower = []byte{1 - byte(min(1, bytes.IndexByte(data, 0)+1))}
		s.Upper = []byte{byte(min(1, bytes.IndexByte(data, 1)+1))}
	case leaf.Kind == column.Decimal:
		s.Lower, s.Upper = decimalBounds(data)
	default:
		low, high := byteBounds(leaf, data)
		if leaf.Width == 0 && leaf.ID != deletePathField {
			low, high, s.Unbounded = cutBounds(low, high, leaf.Kind == column.String)
		}
		s.Lower, s.Upper = bytes.Clone(low), bytes.Clone(high)
	}
}

func integerBounds(data []byte, width int) (low, high int64) {
	low, high = math.MaxInt64, math.MinInt64
	for ; width == 8 && len(data) >= 8; data = data[8:] {
		v := int64(binary.LittleEndian.Uint64(data))
		low, high = min(low, v), max(high, v)
	}
	for ; len(data) >= 4; data = data[4:] {
		v := int64(int32(binary.LittleEndian.Uint32(data)))
		low, high = min(low, v), max(high, v)
	}
	return low, high
}

func (s *Stats) floatBounds(data []byte, width int) {
	low, high := math.Inf(1), math.Inf(-1)
	for ; len(data) >= width; data = data[width:] {
		v := column.AsFloat(data[:width])
		if v < low {
			low = v
		}
		if v > high {
			high = v
		}
		if math.IsNaN(v) {
			s.NaNs++
		}
	}
	if low > high {
		return
	}
	encode := func(v, zero float64) []byte {
		if v == 0 { // cover both zeros
			v = zero
		}
		if width == 4 {
			return binary.LittleEndian.AppendUint32(nil, math.Float32bits(float32(v)))
		}
		return binary.LittleEndian.AppendUint64(nil, math.Float64bits(v))
	}
	s.Lower, s.Upper = encode(low, math.Copysign(0, -1)), encode(high, 0)
}

func decimalBounds(data []byte) (lower, upper []byte) {
	type wide struct {
		high int64
		low  uint64
	}
	least, most := wide{math.MaxInt64, math.MaxUint64}, wide{math.MinInt64, 0}
	for ; len(data) >= 16; data = data[16:] {
		v := wide{int64(binary.BigEndian.Uint64(data)), binary.BigEndian.Uint64(data[8:])}
		if v.high < least.high || v.high == least.high && v.low < least.low {
			least = v
		}
		if v.high > most.high || v.high == most.high && v.low > most.low {
			most = v
		}
	}
	encode := func(v wide) []byte {
		return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, uint64(v.high)), v.low)
	}
	return encode(least), encode(most)
}

// head returns a value's first eight bytes as a number that sorts as they do.
func head(value []byte) uint64 {
	if cap(value) < 8 {
		value = append(make([]byte, 0, 8), value...)
	}
	word := binary.BigEndian.Uint64(value[:8])
	if len(value) < 8 {
		word &^= math.MaxUint64 >> (8 * len(value))
	}
	return word
}

func byteBounds(leaf *column.Node, data []byte) (low, high []byte) {
	low, at := leaf.Value(data, 0)
	high = low
	lowHead, highHead := head(low), head(low)
	for at < len(data) {
		var value []byte
		value, at = leaf.Value(data, at)
		h := head(value)
		if h <= lowHead && bytes.Compare(value, low) < 0 {
			low, lowHead = value, h
		}
		if h >= highHead && bytes.Compare(value, high) > 0 {
			high, highHead = value, h
		}
	}
	return low, high
}

// cutBounds shortens bounds so that they still enclose the values, and stay UTF-8 if they were.
func cutBounds(low, high []byte, text bool) (lower, upper []byte, unbounded bool) {
	cut := func(value []byte) []byte {
		end := min(len(value), boundSize)
		for text && end > 0 && end < len(value) && !utf8.RuneStart(value[end]) {
			end--
		}
		return value[:end:end]
	}
	if len(high) <= boundSize {
		return cut(low), high, false
	}
	for upper = cut(high); len(upper) > 0; {
		last, size := rune(upper[len(upper)-1]), 1
		if text {
			last, size = utf8.DecodeLastRune(upper)
		}
		upper = upper[: len(upper)-size : len(upper)-size]
		if text && utf8.ValidRune(last+1) {
			return cut(low), utf8.AppendRune(upper, last+1), false
		}
		if !text && last < 0xFF {
			return cut(low), append(upper, byte(last+1)), false
		}
	}
	return cut(low), cut(high), true
}

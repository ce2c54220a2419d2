package iceberg

import (
	"bytes"
	"iter"
	"reflect"

	"github.com/singerlake/singerlake/internal/rows/column"
	"github.com/singerlake/singerlake/internal/table/bounds"
)

// Bounds returns a leaf's least and greatest value in a vector's form, or nil if they are unknown.
// The bounds of long strings are shortened, so they need not be values that the file has.
func (f *File) Bounds(leaf *column.Node) (lower, upper []byte) {
	if lower, upper = f.bound(lowerBounds, leaf), f.bound(upperBounds, leaf); lower == nil || upper == nil {
		return nil, nil
	}
	return lower, upper
}

func (f *File) bound(list metricList, leaf *column.Node) []byte {
	if value, known := f.metric(list, leaf.ID); known {
		return bounds.FromBinary(leaf, bytes.Clone(value.Bytes()))
	}
	return nil
}

// hasBounds reports whether the manifest has a bound for one of some fields.
func (f *File) hasBounds(of func(id int) bool) bool {
	for _, list := range []metricList{lowerBounds, upperBounds} {
		for id := range f.metrics(list) {
			if of(id) {
				return true
			}
		}
	}
	return false
}

// Nulls returns a leaf's count of nulls, if the manifest has it.
func (f *File) Nulls(leaf *column.Node) (count int64, known bool) { return f.nulls(leaf.ID) }

func (f *File) nulls(id int) (count int64, known bool) {
	if value, known := f.metric(nullCounts, id); known {
		return value.Int(), true
	}
	return 0, false
}

// metricList names a list of field ids and values in iceberg-go's record of a file.
type metricList string

const (
	lowerBounds metricList = "LowerBounds"
	upperBounds metricList = "UpperBounds"
	nullCounts  metricList = "NullCounts"
)

// metrics reads a list in place. iceberg-go's methods would copy it at each call, and keep a map of every list,
// which nearly doubles the memory that a file takes.
func (f *File) metrics(list metricList) iter.Seq2[int, reflect.Value] {
	return func(yield func(int, reflect.Value) bool) {
		entries := reflect.ValueOf(f.described).Elem().FieldByName(string(list))
		if entries.IsNil() {
			return
		}
		for i := range entries.Elem().Len() {
			if entry := entries.Elem().Index(i); !yield(int(entry.Field(0).Int()), entry.Field(1)) {
				return
			}
		}
	}
}

// metric returns a field's entry in a list.
func (f *File) metric(list metricList, id int) (value reflect.Value, known bool) {
	for listed, value := range f.metrics(list) {
		if listed == id {
			return value, true
		}
	}
	return reflect.Value{}, false
}

// Metrics are a manifest's counts and bounds by field id. Bounds are in Iceberg's binary form.
type Metrics struct {
	Values, Nulls map[int]int64
	Lower, Upper  map[int][]byte
}

// Metrics returns all that the manifest tells of the file's columns.
func (f *File) Metrics() Metrics {
	d := f.described
	return Metrics{d.ValueCounts(), d.NullValueCounts(), d.LowerBoundValues(), d.UpperBoundValues()}
}

// Bound picks a leaf's entry from Metrics.Lower or Metrics.Upper, and returns it in a vector's form, or nil.
func Bound(leaf *column.Node, byID map[int][]byte) []byte {
	return bounds.FromBinary(leaf, byID[leaf.ID])
}

// SequenceRange returns the least and greatest _sdc_sequence in the file, if the manifest tells.
// sequence is that column's shape, or nil if the table has none.
func (f *File) SequenceRange(sequence *column.Shape) (least, most int64, known bool) {
	if sequence == nil {
		return 0, 0, false
	}
	lower, upper := f.Bounds(sequence.Fields[0])
	if len(lower) != 8 {
		return 0, 0, false
	}
	return column.AsLong(lower), column.AsLong(upper), true
}

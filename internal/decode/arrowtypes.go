package decode

import (
	"encoding/binary"
	"fmt"
	"math"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/singerlake/singerlake/internal/arrowjson"
	"github.com/singerlake/singerlake/internal/column"
	"github.com/singerlake/singerlake/internal/scalar"
	"github.com/singerlake/singerlake/internal/singer"
)

// putFunc appends one value of an Arrow array to a field.
type putFunc func(i int, rep byte)

// directFunc does so for a value that is not null, or reports that it has no direct way.
type directFunc func(i int, rep byte) bool

func (a *arrowRows) compile(f *field, from arrow.Field, values arrow.Array) putFunc {
	direct, nullable := a.direct(f, from, values), values.NullN() > 0
	return func(i int, rep byte) {
		if nullable && arrowjson.IsNull(values, i) {
			a.null(f, rep)
		} else if direct == nil || !direct(i, rep) {
			a.text = arrowjson.Append(a.text[:0], from, values, i)
			a.jsonValue(f, a.text, rep)
		}
	}
}

func (a *arrowRows) direct(f *field, from arrow.Field, values arrow.Array) directFunc {
	if f.json || arrowjson.Role(from) == singer.RoleJSON {
		return nil
	}
	switch v := values.(type) {
	case *array.Dictionary:
		put := a.compile(f, from, v.Dictionary())
		return func(i int, rep byte) bool { put(v.GetValueIndex(i), rep); return true }
	case *array.Struct:
		if f.kind == column.Struct {
			return a.directStruct(f, v)
		}
	case *array.Map:
	case array.ListLike:
		if f.kind == column.List {
			return a.directList(f, v)
		}
	}
	return a.directLeaf(f, values)
}

func (a *arrowRows) directStruct(f *field, values *array.Struct) directFunc {
	puts, undeclared := map[*field]putFunc{}, []arrow.Array(nil)
	for j, from := range values.DataType().(*arrow.StructType).Fields() {
		if child := f.bySource[from.Name]; child != nil {
			puts[child] = a.compile(child, from, values.Field(j))
		} else {
			undeclared = append(undeclared, values.Field(j))
		}
	}
	ordered := make([]putFunc, len(f.children))
	for j, child := range f.children {
		if ordered[j] = puts[child]; ordered[j] == nil {
			ordered[j] = func(_ int, rep byte) { a.null(child, rep) }
		}
	}
	return func(i int, rep byte) bool {
		for _, put := range ordered {
			put(i, rep)
		}
		for _, extra := range undeclared {
			if !arrowjson.IsNull(extra, i) {
				a.fit = max(a.fit, scalar.Rounded)
			}
		}
		return true
	}
}

func (a *arrowRows) directList(f *field, values array.ListLike) directFunc {
	element := f.children[0]
	put := a.compile(element, values.DataType().(arrow.ListLikeType).ElemField(), values.ListValues())
	return func(i int, rep byte) bool {
		start, end := values.ValueOffsets(i)
		if start == end {
			a.absent(f, f.def, rep)
		}
		for j := start; j < end; j, rep = j+1, element.node.Rep {
			put(int(j), rep)
		}
		return true
	}
}

func directInteger[T int8 | int16 | int32 | int64 | uint8 | uint16 | uint32](a *arrowRows, f *field, values []T) directFunc {
	return func(i int, rep byte) bool { a.word(f, rep, uint64(int64(values[i]))); return true }
}

func (a *arrowRows) directLong(f *field, values arrow.Array) directFunc {
	switch v := values.(type) {
	case *array.Int64:
		return directInteger(a, f, v.Values())
	case *array.Int32:
		return directInteger(a, f, v.Values())
	case *array.Int16:
		return directInteger(a, f, v.Values())
	case *array.Int8:
		return directInteger(a, f, v.Values())
	case *array.Uint32:
		return directInteger(a, f, v.Values())
	case *array.Uint16:
		return directInteger(a, f, v.Values())
	case *array.Uint8:
		return directInteger(a, f, v.Values())
	}
	return nil
}

func (a *arrowRows) directLeaf(f *field, values arrow.Array) directFunc {
	switch f.kind {
	case column.Long:
		return a.directLong(f, values)
	case column.Double:
		if v, ok := values.(*array.Float64); ok {
			return func(i int, rep byte) bool { a.word(f, rep, math.Float64bits(v.Value(i))); return true }
		}
	case column.Bool:
		if v, ok := values.(*array.Boolean); ok {
			return func(i int, rep byte) bool {
				out := a.level(f, rep)
				if out.Data = append(out.Data, 0); v.Value(i) {
					out.Data[len(out.Data)-1] = 1
				}
				return true
			}
		}
	case column.Date:
		if v, ok := values.(*array.Date32); ok {
			return func(i int, rep byte) bool {
				if v.Value(i) < scalar.FirstDay || v.Value(i) > scalar.LastDay {
					return false
				}
				out := a.level(f, rep)
				out.Data = binary.LittleEndian.AppendUint32(out.Data, uint32(v.Value(i)))
				return true
			}
		}
	case column.TimestampTz:
		if micros := microsOf(values); micros != nil {
			return func(i int, rep byte) bool {
				v, exact := micros(i)
				if exact {
					a.word(f, rep, uint64(v))
				}
				return exact
			}
		}
	case column.Decimal:
		if v, ok := values.(*array.Decimal128); ok && int(v.DataType().(*arrow.Decimal128Type).Scale) == f.node.Scale && f.node.Precision == 38 {
			return func(i int, rep byte) bool {
				out, n := a.level(f, rep), v.Value(i)
				out.Data = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(out.Data, uint64(n.HighBits())), n.LowBits())
				return true
			}
		}
	case column.String:
		return a.directString(f, values)
	}
	return nil
}

func (a *arrowRows) directString(f *field, values arrow.Array) directFunc {
	texts := arrowjson.AsTexts(values)
	if texts == nil {
		return nil
	}
	return func(i int, rep byte) bool {
		text := texts.Value(i)
		if !utf8.ValidString(text) {
			a.err = fmt.Errorf("a string of %q is not valid UTF-8; have the tap send it as binary", f.source)
		}
		out := a.level(f, rep)
		out.Data = append(binary.LittleEndian.AppendUint32(out.Data, uint32(len(text))), text...)
		return true
	}
}

// microsOf returns a reader of an array of timestamps, or nil if it holds something else.
func microsOf(values arrow.Array) func(i int) (micros int64, exact bool) {
	v, ok := values.(*array.Timestamp)
	if !ok {
		return nil
	}
	nanos := int64(v.DataType().(*arrow.TimestampType).Unit.Multiplier())
	if nanos == 1 {
		return func(i int) (int64, bool) { return scalar.FloorDiv(int64(v.Value(i)), 1000), v.Value(i)%1000 == 0 }
	}
	factor := nanos / 1000
	least, most := scalar.FirstDay*scalar.MicrosPerDay/factor, (scalar.LastDay+1)*scalar.MicrosPerDay/factor
	return func(i int) (int64, bool) {
		raw := int64(v.Value(i))
		return raw * factor, least <= raw && raw < most
	}
}

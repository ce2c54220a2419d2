package parquetfile

import (
	"fmt"
	"slices"
	"strings"

	ice "github.com/apache/iceberg-go"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/singerlake/singerlake/internal/rows/column"
	"github.com/singerlake/singerlake/internal/rows/decode"
)

// Fallbacks are Iceberg's rules for the fields that a file does not identify.
type Fallbacks struct {
	// Names is the table's name mapping, for a file without field ids.
	Names map[int][]string
	// Constants are the identity partition values of columns that the file lacks, in a vector's form.
	Constants map[int][]byte
}

// Projection reads a file's columns into a shape that may have more, fewer or wider ones.
type Projection struct {
	shape   *column.Shape
	sources []source
}

// source says where one leaf of the shape comes from.
type source struct {
	// column has the values. If the file lacks the leaf, it is another leaf of the nearest struct
	// that the file has, whose levels tell where that struct is null. It is nil if there is none.
	column   *parquet.Column
	convert  convertFunc // nil if the file lacks the leaf
	levels   []byte      // the shape's definition level for each of the file's
	maxRep   byte        // of the entries that count
	constant []byte
	// initial is the leaf's part of the default value of a field that the file lacks, or nil. It stands in for the
	// entries with the definition level lackedAt.
	initial  *column.Vector
	lackedAt byte
}

// Project matches a shape's fields with the file's.
func (f *File) Project(shape *column.Shape, fallbacks Fallbacks) (*Projection, error) {
	p := &Projection{shape, make([]source, len(shape.Leaves))}
	for _, field := range shape.Fields {
		err := p.match(f, fallbacks, field, f.find(fallbacks, field, f.file.Root()), source{levels: make([]byte, 256)})
		if err != nil {
			return nil, fmt.Errorf("column %q: %w", field.Name, err)
		}
	}
	return p, nil
}

// find returns the file's column for a field of a struct.
func (f *File) find(fallbacks Fallbacks, n *column.Node, parent *parquet.Column) *parquet.Column {
	if len(f.byID) > 0 || ice.IsMetadataColumn(n.ID) {
		return f.byID[n.ID]
	}
	for _, child := range parent.Columns() {
		if slices.Contains(fallbacks.Names[n.ID], child.Name()) ||
			len(fallbacks.Names) == 0 && strings.EqualFold(child.Name(), n.Name) {
			return child
		}
	}
	return nil
}

func (p *Projection) match(
	f *File,
	fallbacks Fallbacks,
	n *column.Node,
	found *parquet.Column,
	outer source,
) (err error) {
	if found == nil || hasOnlyNulls(found) {
		var isPartition bool
		if outer.column == nil {
			outer.constant, isPartition = fallbacks.Constants[n.ID]
		}
		for i := n.First; i < n.End; i++ {
			p.sources[i] = outer
		}
		if found != nil || isPartition {
			return nil
		}
		initial, err := decode.InitialDefault(n)
		for i := range initial {
			p.sources[n.First+i].initial, p.sources[n.First+i].lackedAt = &initial[i], max(n.Def, 1)-1
		}
		return err
	}
	items, ok := layout(n, found)
	if !ok {
		return fmt.Errorf("the file does not store it as a %s", n.Type.Type())
	}
	own := source{column: found, levels: slices.Clone(outer.levels), maxRep: n.Rep}
	if items == found {
		own.reach(found.MaxDefinitionLevel()-1, n.Def) // such a list is never null
	} else {
		own.reach(found.MaxDefinitionLevel(), n.Def)
	}
	if n.IsLeaf() {
		own.convert, err = converter(found, n)
		p.sources[n.First] = own
		return err
	}
	for !own.column.Leaf() {
		own.column = own.column.Columns()[0]
	}
	if items != nil {
		own.reach(items.MaxDefinitionLevel(), n.Def+1)
		own.maxRep++
	}
	for i, child := range n.Children {
		var inner *parquet.Column
		switch {
		case n.Kind == column.Struct:
			inner = f.find(fallbacks, child, found)
		case n.Kind == column.List:
			inner = f.element(child, found, items)
		case f.byID[child.ID] != nil:
			inner = f.byID[child.ID]
		case i < len(items.Columns()): // a map may have keys alone
			inner = items.Columns()[i]
		}
		if err := p.match(f, fallbacks, child, inner, own); err != nil {
			return err
		}
	}
	return nil
}

// hasOnlyNulls reports whether a column has the type that writers give one in which they saw no value.
func hasOnlyNulls(c *parquet.Column) bool {
	_, ok := logicalType(c).(*format.NullType)
	return ok
}

// layout reports whether a column can hold a field. For a list or map, items is the column that repeats.
// Old writers may leave out the group around it.
func layout(n *column.Node, c *parquet.Column) (items *parquet.Column, ok bool) {
	depth := int(n.Rep)
	if !c.Leaf() && len(c.Columns()) == 0 {
		return nil, false
	}
	if n.Kind != column.List && n.Kind != column.Map {
		return nil, c.Leaf() == n.IsLeaf() && c.MaxRepetitionLevel() == depth
	}
	if items = c; c.MaxRepetitionLevel() == depth && len(c.Columns()) == 1 {
		items = c.Columns()[0]
	}
	return items, items.Repeated() && items.MaxRepetitionLevel() == depth+1 && (n.Kind == column.List || !items.Leaf())
}

// element returns the column of a list's elements. Today that lies inside the one that repeats, but
// old writers repeat the element itself. Where the file could mean either, Parquet goes by the names.
func (f *File) element(n *column.Node, list, items *parquet.Column) *parquet.Column {
	if c := f.byID[n.ID]; c != nil {
		return c
	}
	if items == list || len(items.Columns()) != 1 || items.Columns()[0].Repeated() ||
		n.Kind == column.Struct && (items.Name() == "array" || items.Name() == list.Name()+"_tuple") {
		return items
	}
	return items.Columns()[0]
}

// sameLevels reports whether the file counts definition levels as the shape does. Equal highest
// levels do not tell: each may require a field that the other does not.
func (s *source) sameLevels() bool {
	for level, def := range s.levels[:s.column.MaxDefinitionLevel()+1] {
		if int(def) != level {
			return false
		}
	}
	return true
}

// reach records that from one of the file's definition levels on, the shape's level is at least def.
func (s *source) reach(from int, def byte) {
	for level := from; level < len(s.levels); level++ {
		s.levels[level] = def
	}
}

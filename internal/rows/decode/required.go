package decode

import (
	"fmt"

	"github.com/apache/iceberg-go"

	"github.com/singerlake/singerlake/internal/rows/column"
)

// lack is why a field has no value.
type lack uint8

const (
	leftOut lack = iota
	givenAsNull
	unfit
)

// blankCell is a required field that a row has no value for. Whether that is an error is known only once the whole
// record is read: a delete or a partial record takes such values from the stored row.
type blankCell struct {
	field *field
	row   int
	why   lack
}

// describe gives each field below parent its dotted name, and notes those that are required, needless or hold JSON.
func (p *Plan) describe(parent *field) {
	for i, f := range parent.children {
		f.name, f.required = parent.name, f.node.Required
		if parent == p.root {
			f.name = f.source
		} else if parent.kind == column.Struct {
			f.name += "." + f.source
		}
		if nested, ok := parent.node.Type.(iceberg.NestedType); ok { // a shape lets any nested field be null
			f.required = nested.Fields()[i].Required
		}
		if f.isKey && len(p.keys) == 1 { // that has an error of its own
			f.required = false
		}
		if f.json {
			p.jsonFields = append(p.jsonFields, f)
		}
		if f.needless = f.kind == markKind && !f.required && !p.IsDefaulted(f.node.ID); !f.needless {
			parent.expected++
		}
		p.describe(f)
	}
}

// noValue appends a null for a field. A required top-level field has no level for that, and gets a value that stands
// in for it.
func (d *Decoder) noValue(f *field, rep byte, why lack) {
	if d.lacksKeyPart = d.lacksKeyPart || f.isKey; f.defaulted {
		d.appendDefault(f, rep)
		return
	}
	if !f.required {
		d.absent(f, f.def-1, rep)
		return
	}
	d.blanks = append(d.blanks, blankCell{f, d.row, why})
	if d.absent(f, max(f.def, 1)-1, rep); f.def == 0 && f.node.IsLeaf() {
		v := &d.vectors[f.leaf]
		if v.Data = append(v.Data, make([]byte, f.node.Width)...); f.node.Width == 0 {
			v.Data = column.AppendBytes(v.Data, nil)
		}
	}
}

// settleBlanks returns an error, and its row, for the first record that lacks a required value and cannot take it
// from a stored row. For the others, Decoder.Missing tells which values only stand in.
func (d *Decoder) settleBlanks(isDelete func(row int) bool) (row int, err error) {
	for _, b := range d.blanks {
		f := b.field
		isPartial := b.why == leftOut && f.noted && d.Plan.options.KeepMissing
		if len(d.Plan.keys) > 0 && f.def == 0 && !f.isKey && (isPartial || isDelete(b.row)) {
			d.Missing.add(b.row, f)
		} else if err == nil || b.row < row {
			row, err = b.row, b.fault()
		}
	}
	d.blanks = d.blanks[:0]
	return row, err
}

func (b blankCell) fault() error {
	if b.why == unfit {
		return fmt.Errorf("the value of %q does not fit its %s column, which is required and so cannot be left null; "+
			"correct the value in the source, or drop the column's NOT NULL", b.field.name, b.field.node.Type.Type())
	}
	return fmt.Errorf("the record has no value for %q, and that column is required; "+
		"have the tap send one, or drop the column's NOT NULL", b.field.name)
}

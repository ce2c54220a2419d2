// Package decode turns JSON records and Arrow batches into column batches, with a Plan that is compiled
// from their schema. It loses no value: one that does not fit its column goes to _sdc_rescued, or is
// an error. PII rules are applied before a value is stored anywhere.
package decode

import (
	"slices"

	"github.com/singerlake/singerlake/internal/rows/column"
	"github.com/singerlake/singerlake/internal/rows/infer"
	"github.com/singerlake/singerlake/schema"
)

// Options are a stream's settings.
type Options struct {
	// Fail makes it an error if a value has no form in its column. Otherwise the value is rescued.
	Fail    bool
	Rules   schema.Rules
	HashKey string
	// Watched has the names of PII rules. TakeWatched reports the properties that match or nearly match them.
	Watched []string
	// Table is the name of the table, for the advice in errors.
	Table string
	// StartedAt is when the run began, in microseconds.
	StartedAt  int64
	Undeclared Undeclared
	// DeletedBy, unless empty, is a property that marks deletes as _sdc_deleted_at does.
	DeletedBy string
	// NoteMissing has the decoder fill Decoder.Missing.
	NoteMissing bool
	// KeepMissing says that partial rows will be laid over stored ones. An undeclared property that is null then
	// stands in _sdc_rescued too, so that it can clear a stored value.
	KeepMissing bool
}

// Plan is the compiled form of one binding. It does not change, so workers share it.
type Plan struct {
	Shape *column.Shape
	// Key holds the leaves of the upsert key, by rising field id.
	Key []*column.Node
	// DeletedAt and TableVersion are those columns. DeletedAt is nil if the binding lacks it.
	DeletedAt, TableVersion *column.Node

	options Options
	root    *field
	count   int // of fields, at all depths
	keys    []*field
	own     []ownColumn

	jsonFields []*field
	defaulted  []int
}

// field is a node of the shape with what the decoder needs to recognise it.
type field struct {
	// The fields that are read for every value come first, so that they share a cache line.
	kind      column.Kind
	def       byte
	json      bool
	repeated  bool
	special   bool // its value may be the row's time of extraction, or mark a delete
	isKey     bool
	noted     bool // Decoder.Missing notes the records that lack it
	required  bool
	defaulted bool // no property feeds it, and it always gets writeDefault
	needless  bool // a record that lacks it needs nothing in its place
	expected  int  // how many of its children are not needless
	leaf      int
	number    int
	node      *column.Node
	index     int // of a top-level field in Shape.Fields
	source    string
	// path is set unless undeclared properties are rescued, and inferred if their values may widen the field.
	path     []infer.Step
	inferred bool
	name     string // with those of the structs around it
	base64   bool
	children []*field
	bySource map[string]*field

	writeDefault []column.Vector
}

// Compile makes the plan for a binding.
func Compile(binding schema.Binding, o Options) (*Plan, error) {
	shape, err := column.NewShape(binding.Columns)
	if err != nil {
		return nil, err
	}
	p := &Plan{
		Shape:        shape,
		options:      o,
		defaulted:    binding.Defaulted,
		DeletedAt:    shape.ByName(schema.DeletedAt),
		TableVersion: shape.ByName(schema.TableVersion),
		own:          ownColumns(shape, binding.Names),
	}
	record := &column.Node{Kind: column.Struct}
	for _, node := range shape.Fields {
		if !binding.Names.IsOwn(node.NestedField) {
			record.Children = append(record.Children, node)
		}
	}
	p.root = p.compile(record, binding.Names)
	if o.Undeclared != RescueUndeclared {
		p.root.notePaths()
	}
	for _, id := range binding.Key {
		leaf := shape.ByID(id)
		f := p.root.bySource[binding.Names[id].Source]
		f.isKey = true
		p.Key = append(p.Key, leaf)
		p.keys = append(p.keys, f)
	}
	for _, f := range p.root.children {
		f.index, f.special = slices.Index(shape.Fields, f.node), p.isSpecial(f.source)
		f.noted = o.NoteMissing && !p.marksDeletes(f.source)
		if f.node == p.DeletedAt {
			f.kind, f.leaf = markKind, f.node.End
		}
	}
	p.describe(p.root)
	return p, p.compileDefaults(p.root)
}

func (p *Plan) marksDeletes(source string) bool {
	return source == schema.DeletedAt || source == p.options.DeletedBy && source != ""
}

// isSpecial reports whether a top-level property's value says something of the whole row.
func (p *Plan) isSpecial(source string) bool {
	return source == schema.ExtractedAt || p.marksDeletes(source)
}

func (p *Plan) compile(n *column.Node, names schema.Names) *field {
	f := &field{
		kind:     n.Kind,
		def:      n.Def,
		json:     names[n.ID].Form == schema.JSON,
		base64:   names[n.ID].Form == schema.Base64,
		repeated: n.Rep > 0,
		leaf:     n.First,
		number:   p.count,
		node:     n,
		source:   names.Source(n.NestedField),
	}
	p.count++
	f.inferred = p.options.Undeclared == ReportUndeclared && names[n.ID].Inferred
	if n.Kind == column.Struct {
		f.bySource = make(map[string]*field, len(n.Children))
	}
	for _, child := range n.Children {
		compiled := p.compile(child, names)
		f.children = append(f.children, compiled)
		if f.bySource != nil && !p.IsDefaulted(child.ID) {
			f.bySource[compiled.source] = compiled
		}
	}
	return f
}

// hasRoomForShortNumbers reports whether a decimal holds 18 digits, shifted by as many again.
func (f *field) hasRoomForShortNumbers() bool { return f.node.Precision >= 36 }

package schema

import (
	"fmt"
	"slices"

	"github.com/apache/iceberg-go"
)

// key returns the field ids of the version's key, in rising order.
func (e *evolver) key(table Layout, v *Version, bound []iceberg.NestedField, o Options) []int {
	var key []int
	retyped := false
	for _, source := range v.Keys {
		at := slices.IndexFunc(bound, func(c iceberg.NestedField) bool {
			name, ok := e.bound[c.ID]
			return ok && name.Source == source
		})
		if at < 0 {
			e.err = fmt.Errorf("the key %q is not among the schema's properties; declare it, or set key_properties or load_method: append-only for the stream", source)
			return nil
		}
		column := bound[at]
		if _, ok := column.Type.(iceberg.NestedType); ok {
			e.err = fmt.Errorf("the key %q is a %s, not a single value; set key_properties or load_method: append-only for the stream", source, column.Type.Type())
			return nil
		}
		// Rows that were appended before would be matched in one sibling and missed in the other.
		if len(table.Key) == 0 && !o.MayChangeKey && e.hasSibling(table.Columns, column.ID, source) {
			e.err = fmt.Errorf("the key %q has had more than one type in this table, so its rows cannot be matched; reload the stream once with load_method: overwrite", source)
			return nil
		}
		retyped = retyped || e.bound[column.ID].Form == Bare
		key = append(key, column.ID)
	}
	slices.Sort(key)
	if len(table.Key) > 0 && !o.MayChangeKey && (retyped || !slices.Equal(key, table.Key)) {
		e.refuseKey(table, v)
	}
	return key
}

func (e *evolver) hasSibling(columns []iceberg.NestedField, id int, source string) bool {
	return slices.ContainsFunc(columns, func(c iceberg.NestedField) bool {
		name, ok := e.names[c.ID]
		return ok && c.ID != id && name.Source == source
	})
}

func (e *evolver) refuseKey(table Layout, v *Version) {
	old := table.KeySources()
	change := fmt.Sprintf("the upsert key changed from %q to %q", old, v.Keys)
	if slices.Equal(slices.Sorted(slices.Values(old)), slices.Sorted(slices.Values(v.Keys))) {
		change = fmt.Sprintf("the type of the upsert key %q changed", old)
	}
	e.err = fmt.Errorf("%s, so new rows cannot be matched with stored ones; keep the old key with key_properties or a column type under streams, reload once with load_method: overwrite, or give the stream a new table", change)
}

// KeySources returns the source names of the upsert key.
func (l Layout) KeySources() []string {
	var sources []string
	for _, column := range l.Columns {
		if slices.Contains(l.Key, column.ID) {
			sources = append(sources, l.Names.Source(column))
		}
	}
	return sources
}

// Source returns a field's name in the source. A field that no tap feeds goes by its own.
func (n Names) Source(column iceberg.NestedField) string {
	if name, ok := n[column.ID]; ok {
		return name.Source
	}
	return column.Name
}

// Schema returns the layout as an Iceberg schema. Its identifier fields are the key, where
// Iceberg allows: they must be required, and not floats.
func (l Layout) Schema(id int) *iceberg.Schema {
	for _, column := range l.Columns {
		if slices.Contains(l.Key, column.ID) && (!column.Required || column.Type.Equals(primitives.Float64)) {
			return iceberg.NewSchema(id, l.Columns...)
		}
	}
	return iceberg.NewSchemaWithIdentifiers(id, append([]int{}, l.Key...), l.Columns...)
}

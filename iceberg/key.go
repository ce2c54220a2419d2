package iceberg

import (
	"slices"

	"github.com/singerlake/singerlake/internal/table/keylog"
	"github.com/singerlake/singerlake/internal/table/undo"
	"github.com/singerlake/singerlake/internal/wire/jsontree"
	"github.com/singerlake/singerlake/schema"
)

// SetKey gives the table another key, in its schema and its stored SCHEMA. A rollback to an earlier snapshot brings
// back the key of that time. The caller sees to it that no two live rows share the new key.
func (tx *Tx) SetKey(key []int) {
	layout := tx.layout
	if !keylog.Same(layout.Key, key) {
		tx.logKey()
	}
	layout.Key, layout.Columns = slices.Sorted(slices.Values(key)), slices.Clone(layout.Columns)
	for i, c := range layout.Columns {
		layout.Columns[i].Required = c.Required && (slices.Contains(key, c.ID) || layout.Names[c.ID].Adopted)
	}
	tx.SetLayout(layout)
	if message, err := jsontree.Parse([]byte(tx.Get(PropSchema))); err == nil {
		tx.Set(PropSchema, string(message.With("key_properties", jsontree.Strings(layout.KeySources())).Append(nil)))
	}
}

// logKey records that the table's key ends with this commit.
func (tx *Tx) logKey() {
	log, _ := keylog.Parse(tx.Get(keylog.Property)) // Head.Layout has refused a damaged one
	tx.Set(keylog.Property, log.With(tx.base.Metadata.LastSequenceNumber(), tx.layout.Key).String())
}

// readKey returns the value of the property that holds the key, corrected for a rollback by another engine.
func (h *Head) readKey() (string, error) {
	if log, err := keylog.Parse(h.properties[keylog.Property]); err != nil || len(log) == 0 {
		return h.properties[propKey], err
	}
	return undo.Property(h.Metadata, h.Whole, propKey)
}

// admitNulls makes the key columns optional in which some new files have nulls. The schema then has no identifier
// fields, as Iceberg wants those required.
func (tx *Tx) admitNulls(files []*File) {
	for i, c := range tx.layout.Columns {
		hasNulls := func(f *File) bool {
			nulls, _ := f.nulls(c.ID)
			return f.IsData() && nulls > 0
		}
		if c.Required && slices.Contains(tx.layout.Key, c.ID) && slices.ContainsFunc(files, hasNulls) {
			layout := tx.layout
			layout.Columns = slices.Clone(layout.Columns)
			layout.Columns[i].Required = false
			tx.SetLayout(layout)
		}
	}
}

// underKey returns a binding for writing its rows again in a table with a key. It names that key, which is how
// recover learns it, unless its rows were loaded without one. The parts of a composite key are optional in every
// file, so that files from before and after the first null can be joined.
func underKey(b schema.Binding, key []int) schema.Binding {
	if len(b.Key) == 0 || len(key) == 0 || len(key) == 1 && slices.Equal(b.Key, key) {
		return b
	}
	b.Key, b.Columns = key, slices.Clone(b.Columns)
	for i := range b.Columns {
		b.Columns[i].Required = false
	}
	return b
}

// namesKey reports whether a SCHEMA message has the key of a layout, if that has one.
func namesKey(message []byte, layout schema.Layout) bool {
	named := slices.Sorted(slices.Values(jsontree.Of(string(message)).Get("key_properties").Texts()))
	return len(layout.Key) == 0 ||
		slices.Equal(slices.Compact(named), slices.Sorted(slices.Values(layout.KeySources())))
}

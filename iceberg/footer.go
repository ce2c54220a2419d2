package iceberg

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	ice "github.com/apache/iceberg-go"

	"github.com/singerlake/singerlake/internal/table/dropped"
	"github.com/singerlake/singerlake/internal/table/parquetfile"
	"github.com/singerlake/singerlake/schema"
)

const (
	footerMessage = "singer.schema.message"
	footerBinding = "singer.binding"
	footerOrigin  = "singer.origin"

	// Mixed stands in for the fingerprint of a file whose rows may be of several versions, as after another
	// engine's compaction. It cannot equal a real fingerprint, which never has the letter l.
	Mixed = "mingled"
)

// Footer is what a data file says of itself: enough to replay it, and to rebuild its table.
type Footer struct {
	// Message is the SCHEMA of the file's rows.
	Message []byte
	Binding schema.Binding
	Origin  Origin
}

// Origin says where a file's rows stand in their table.
type Origin struct {
	Fingerprint  string       `json:"fingerprint"`
	Tap          string       `json:"tap"`
	Partitioning Partitioning `json:"partitioning"`
	// Floor is the _sdc_sequence at which the table's last overwrite began. Rows below it are gone, though their
	// files may still be in storage.
	Floor int64 `json:"floor,omitempty"`
	// Replaces is the name of the file that this one is a copy of, less its deleted rows. It tells `recover`
	// that a row which is only in that file was deleted.
	Replaces string `json:"replaces,omitempty"`
	// Written is when the file was finished, in microseconds.
	Written int64 `json:"written"`
	// Format3 is set if the table was in Iceberg format 3 by then.
	Format3 bool `json:"format3,omitempty"`
}

func (f Footer) keyValues() []parquetfile.KeyValue {
	return []parquetfile.KeyValue{
		{Key: footerMessage, Value: string(f.Message)},
		{Key: footerBinding, Value: encode(f.Binding)},
		{Key: footerOrigin, Value: encode(f.Origin)},
	}
}

// Kind is equal for footers whose files have the same columns and replay alike.
func (f Footer) Kind() string { return f.Origin.Fingerprint + string(f.Message) + encode(f.Binding) }

// readFooter returns Singerlake's footer of a file, or nil if another engine wrote the file.
func readFooter(file *parquetfile.File) (*Footer, error) {
	message, ok := file.Lookup(footerMessage)
	if !ok {
		return nil, nil
	}
	binding, _ := file.Lookup(footerBinding)
	origin, _ := file.Lookup(footerOrigin)
	footer := &Footer{Message: []byte(message)}
	err := errors.Join(json.Unmarshal([]byte(binding), &footer.Binding), json.Unmarshal([]byte(origin), &footer.Origin))
	if err != nil {
		return nil, fmt.Errorf("the file's Singerlake footer is damaged: %w", err)
	}
	if !json.Valid(footer.Message) {
		return nil, errors.New("the SCHEMA in the file's footer is damaged")
	}
	return footer, nil
}

// CoveringFooter returns the footer that Covering makes for the table's current columns, less those that another
// engine has dropped. Any of the table's rows can be read and written under it.
func (t *Table) CoveringFooter() (*Footer, error) {
	layout, err := t.Layout()
	if err != nil {
		return nil, err
	}
	ledger, err := t.Ledger()
	if err != nil {
		return nil, err
	}
	message, versions := []byte(t.Property(PropSchema)), len(ledger)
	if gone := dropped.From(layout); gone.AnyLoaded() {
		message, err = dropped.Undeclare(message, gone.Properties(t.head.Metadata.Schemas()))
		if err != nil {
			return nil, fmt.Errorf("the table property %s is damaged: %w", PropSchema, err)
		}
		kept, _ := gone.Prune(wholeBinding(layout))
		layout.Names, layout.Key = kept.Names, kept.Key
		versions++ // rows from before and after the drop differ, as those of two versions do
	}
	footer := Covering(layout, t.Stream(), message, versions)
	footer.Origin.Tap = t.Property(PropTap)
	if len(ledger) == 1 {
		footer.Origin.Fingerprint = ledger[0].Fingerprint
	}
	return footer, nil
}

// FooterOf returns the footer under which a file's rows are rewritten and replayed. That is its own,
// less the columns that the table has dropped since. For another engine's file it is the covering one.
func (t *Table) FooterOf(s *Scanner) (*Footer, error) {
	footer, err := s.Footer()
	if err != nil {
		return nil, err
	}
	if footer == nil {
		return t.CoveringFooter()
	}
	layout, err := t.Layout()
	if err != nil {
		return nil, err
	}
	footer.Origin.Replaces = "" // it is true of that file alone
	var lost schema.Rules
	footer.Binding, lost = dropped.From(layout).Prune(underKey(footer.Binding, layout.Key))
	footer.Message, err = dropped.Undeclare(footer.Message, lost)
	return footer, err
}

// Covering returns a footer that fits every row of a table, whichever version the row was loaded under. It is
// for files that have no footer of their own, such as another engine's. message is the newest SCHEMA, and
// versions is how many the table has had. If message is the only one and declares every column, the footer keeps
// it. Otherwise the footer gets a SCHEMA made from the layout.
func Covering(layout schema.Layout, stream string, message []byte, versions int) *Footer {
	footer := &Footer{Message: message, Origin: Origin{Fingerprint: Mixed}, Binding: wholeBinding(layout)}
	if versions != 1 || !schema.Declares(message, layout) || !namesKey(message, layout) {
		footer.Message = schema.Cover(layout, stream, message)
	}
	return footer
}

func wholeBinding(layout schema.Layout) schema.Binding {
	columns := slices.Clone(layout.Columns)
	for i := range columns {
		columns[i].Doc = ""
	}
	return underKey(schema.Binding{Columns: columns, Names: layout.Names, Key: layout.Key}, layout.Key)
}

// binding returns nil for another engine's file, which has no footer.
func (f *Footer) binding() *schema.Binding {
	if f == nil {
		return nil
	}
	return &f.Binding
}

// WithColumn returns the footer with one more top-level column, unless it has that.
func (f Footer) WithColumn(added ice.NestedField) Footer {
	if !slices.ContainsFunc(f.Binding.Columns, func(c ice.NestedField) bool { return c.ID == added.ID }) {
		f.Binding.Columns = append(slices.Clip(f.Binding.Columns), added)
	}
	return f
}

package iceberg

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	ice "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/singerlake/singerlake/internal/table/retype"
	"github.com/singerlake/singerlake/internal/wire/jsontree"
	"github.com/singerlake/singerlake/schema"
)

// Old snapshots need the partition specs that they were written under, and Java's engines hold every spec against the
// current schema. This file keeps a spec valid for them once its column has been widened:
//
//   - The former field stays in the schema as a placeholder, which no Layout shows and no load fills.
//   - An identity field that is named after the column takes the placeholder's name.

func placeholderName(id int) string { return "_sdc_former_" + strconv.Itoa(id) }

func isPlaceholder(c ice.NestedField) bool {
	return strings.HasPrefix(c.Name, "_sdc_former_") && c.Name == placeholderName(c.ID)
}

// withPlaceholders returns a layout with those that the table has, and those that its newly widened columns need.
func (tx *Tx) withPlaceholders(layout schema.Layout) schema.Layout {
	lineage := retype.Of(layout)
	layout.Columns = slices.Clip(layout.Columns)
	var added []int
	for _, spec := range tx.specs {
		for _, field := range PartitioningOf(spec) {
			source, known := tx.schema.FindFieldByID(field.Source)
			_, former := lineage.Successor(field.Source)
			if known && (former || isPlaceholder(source)) && !slices.Contains(added, source.ID) {
				added = append(added, source.ID)
				layout.Columns = append(layout.Columns, ice.NestedField{
					ID: source.ID, Name: placeholderName(source.ID), Type: source.Type,
					Doc: "Always null; old snapshots were partitioned by it",
				})
			}
		}
	}
	return layout
}

// clashes returns the partition fields of some specs that have the name of a column other than their former source.
func clashes(
	specs []ice.PartitionSpec,
	columns []ice.NestedField,
	isFormer func(id int) bool,
) (found []ice.PartitionField) {
	for _, spec := range specs {
		for _, field := range spec.Fields() {
			if isFormer(field.SourceID()) && slices.ContainsFunc(columns, func(c ice.NestedField) bool {
				return c.Name == field.Name && c.ID != field.SourceID()
			}) {
				found = append(found, field)
			}
		}
	}
	return found
}

// renameClashes returns metadata in which no such field is left. No update of Iceberg's can do that.
func renameClashes(metadata table.Metadata) (table.Metadata, error) {
	current := metadata.CurrentSchema()
	if !slices.ContainsFunc(current.Fields(), isPlaceholder) {
		return metadata, nil
	}
	found := clashes(metadata.PartitionSpecs(), current.Fields(), func(id int) bool {
		source, _ := current.FindFieldByID(id)
		return isPlaceholder(source)
	})
	if len(found) == 0 {
		return metadata, nil
	}
	text, err := json.Marshal(metadata)
	if err != nil {
		return nil, err
	}
	root := jsontree.Of(string(text))
	for _, spec := range root.Get("partition-specs").Elements() {
		fields := spec.Get("fields").Elements()
		for _, clash := range found {
			for i, field := range fields {
				if field.Get("field-id").Text() == strconv.Itoa(clash.FieldID) {
					fields[i] = field.With("name", jsontree.String(placeholderName(clash.SourceID())))
				}
			}
		}
	}
	return table.ParseMetadataBytes(root.Append(nil))
}

// CheckWidened refuses a layout whose widened columns would leave the table unreadable for other engines.
func (t *Table) CheckWidened(layout schema.Layout) error {
	lineage, metadata := retype.Of(layout), t.head.Metadata
	isFormer := func(id int) bool { _, former := lineage.Successor(id); return former }
	found := clashes(metadata.PartitionSpecs(), layout.Columns, isFormer)
	if len(found) > 0 && t.head.Limits.UpdatesOnly {
		return fmt.Errorf("the table is or was partitioned by the values of %q, and in a REST catalog such a column "+
			"cannot change its type, as Trino and Spark could no longer open the table; keep the old type under "+
			"streams.columns, or give the stream a new table and clear its bookmark", found[0].Name)
	}
	return nil
}

package iceberg

import (
	"bytes"
	"fmt"
	"maps"
	"strings"

	ice "github.com/apache/iceberg-go"

	"github.com/singerlake/singerlake/internal/rows/column"
	"github.com/singerlake/singerlake/internal/table/bounds"
	"github.com/singerlake/singerlake/internal/table/parquetfile"
)

// File is a data or delete file, as a manifest describes it.
type File struct {
	Path       string
	Content    ice.ManifestEntryContent
	Partition  Partition
	Rows, Size int64
	// Sequence is Iceberg's data sequence number, which orders commits; it is not _sdc_sequence. Snapshot is the
	// id of the snapshot that added the file. Both are 0 until the file is committed.
	Sequence, Snapshot int64

	fileSequence *int64
	described    ice.DataFile // its metrics; the partition is right only once it is committed
	manifest     string
}

// IsData reports whether the file holds rows.
func (f *File) IsData() bool { return f.Content == ice.EntryContentData }

// newFile describes what a Parquet writer has written.
func newFile(
	path string,
	content ice.ManifestEntryContent,
	partition Partition,
	shape *column.Shape,
	w *parquetfile.Writer,
	sortOrderID int,
) (*File, error) {
	builder, err := ice.NewDataFileBuilder(
		*ice.UnpartitionedSpec,
		content,
		path,
		ice.ParquetFile,
		nil,
		nil,
		nil,
		w.Rows,
		w.Size,
	)
	if err != nil {
		return nil, err
	}
	sizes, values, nulls, nans := map[int]int64{}, map[int]int64{}, map[int]int64{}, map[int]int64{}
	lower, upper := map[int][]byte{}, map[int][]byte{}
	for i, leaf := range shape.Leaves {
		stats := w.Stats[i]
		sizes[leaf.ID] = stats.Size
		// Engines keep no metrics inside lists. Those of row lineage would leave out the values that are inherited.
		if leaf.Rep > 0 || ice.IsMetadataColumn(leaf.ID) {
			continue
		}
		values[leaf.ID], nulls[leaf.ID] = stats.Values, stats.Nulls
		if leaf.IsFloat() {
			nans[leaf.ID] = stats.NaNs
		}
		if stats.Lower != nil && !stats.Unbounded {
			lower[leaf.ID], upper[leaf.ID] = bounds.ToBinary(leaf, stats.Lower), bounds.ToBinary(leaf, stats.Upper)
		}
	}
	builder.ColumnSizes(sizes).
		ValueCounts(values).
		NullValueCounts(nulls).
		NaNValueCounts(nans).
		LowerBoundValues(lower).
		UpperBoundValues(upper).
		SplitOffsets(w.Splits)
	if sortOrderID != 0 {
		builder.SortOrderID(sortOrderID)
	}
	return &File{
		Path:      path,
		Content:   content,
		Partition: partition,
		Rows:      w.Rows,
		Size:      w.Size,
		described: builder.Build(),
	}, nil
}

// describe returns the manifest's record of the file under a spec, without the bounds of hidden fields.
func (f *File) describe(spec ice.PartitionSpec, hidden func(id int) bool) (ice.DataFile, error) {
	d := f.described
	if f.Sequence != 0 && !f.hasBounds(hidden) {
		return d, nil
	}
	lower, upper := d.LowerBoundValues(), d.UpperBoundValues()
	for _, byID := range []map[int][]byte{lower, upper} {
		maps.DeleteFunc(byID, func(id int, _ []byte) bool { return hidden(id) })
	}
	values := map[int]any{}
	for i, field := range spec.Fields() {
		values[field.FieldID] = f.Partition.Values[i]
	}
	builder, err := ice.NewDataFileBuilder(spec, f.Content, f.Path, d.FileFormat(), values, nil, nil, f.Rows, f.Size)
	if err != nil {
		return nil, err
	}
	builder.ColumnSizes(d.ColumnSizes()).
		ValueCounts(d.ValueCounts()).
		NullValueCounts(d.NullValueCounts()).
		NaNValueCounts(d.NaNValueCounts())
	builder.LowerBoundValues(lower).UpperBoundValues(upper).SplitOffsets(d.SplitOffsets())
	if id := d.SortOrderID(); id != nil {
		builder.SortOrderID(*id)
	}
	if f.Content == ice.EntryContentEqDeletes {
		builder.EqualityFieldIDs(d.EqualityFieldIDs())
	}
	keepFormat3Fields(d, builder)
	return builder.Build(), nil
}

// soleDataFile returns the one data file that a delete file refers to, or "" if there may be several.
func (f *File) soleDataFile() string {
	if f.Content != ice.EntryContentPosDeletes {
		return ""
	}
	if referenced := f.described.ReferencedDataFile(); referenced != nil {
		return *referenced
	}
	if lower, upper := f.Bounds(deletePath); bytes.Equal(lower, upper) {
		return string(lower)
	}
	return ""
}

// checkFormat refuses a file that is not Parquet.
func (f *File) checkFormat() error {
	if format := f.described.FileFormat(); !strings.EqualFold(string(format), string(ice.ParquetFile)) {
		return fmt.Errorf(
			"%s is in the format %s, and Singerlake reads Parquet only; "+
				"rewrite the table as Parquet with the engine that wrote it",
			f.Path,
			format,
		)
	}
	return nil
}

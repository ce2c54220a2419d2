package parquetfile

import (
	"slices"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/singerlake/singerlake/internal/rows/column"
)

var errBadIndex = damaged("a page index does not match its pages")

// pageIndex is what a file says of the pages of one chunk, in Thrift: where they lie and, for a key, their bounds.
type pageIndex struct{ bounds, offsets []byte }

// hasPageBounds reports whether the chunk has several pages, and each has bounds or only nulls.
func (c *chunk) hasPageBounds() bool {
	return len(c.pages) > 1 && !slices.ContainsFunc(c.pages, func(p page) bool {
		return p.stats.Unbounded || p.stats.Lower == nil && p.stats.Nulls < p.stats.Values
	})
}

// ascends reports whether bounds alone lead to the page that has a value.
func (c *chunk) ascends(leaf *column.Node) bool {
	if !c.hasPageBounds() {
		return false
	}
	var last []byte
	for _, p := range c.pages {
		if p.stats.Lower == nil {
			continue
		}
		if last != nil && leaf.Compare(p.stats.Lower, last) < 0 {
			return false
		}
		last = p.stats.Upper
	}
	return true
}

// index describes the pages of a chunk whose first data page is at an offset.
func (c *chunk) index(leaf *column.Node, offset int64, withBounds bool) (index pageIndex, err error) {
	var offsets format.OffsetIndex
	var bounds format.ColumnIndex
	var row int64
	for _, p := range c.pages {
		offsets.PageLocations = append(offsets.PageLocations,
			format.PageLocation{Offset: offset, CompressedPageSize: int32(len(p.data)), FirstRowIndex: row})
		offset, row = offset+int64(len(p.data)), row+int64(p.rows)
		lower, upper := []byte{}, []byte{}
		if p.stats.Lower != nil {
			lower, upper = narrow(leaf, p.stats.Lower), narrow(leaf, p.stats.Upper)
		}
		bounds.MinValues, bounds.MaxValues = append(bounds.MinValues, lower), append(bounds.MaxValues, upper)
		bounds.NullPages = append(bounds.NullPages, p.stats.Lower == nil)
		bounds.NullCounts = append(bounds.NullCounts, p.stats.Nulls)
	}
	if index.offsets, err = thrift.Marshal(&thrift.CompactProtocol{}, &offsets); err == nil && withBounds {
		index.bounds, err = thrift.Marshal(&thrift.CompactProtocol{}, &bounds)
	}
	return index, err
}

// Pages divides a row group at the pages of a leaf, and gives each part its page's Bounds. It returns the group alone
// unless this package wrote an index of those pages.
func (g Group) Pages(leaf *column.Node) (parts []Group, err error) {
	defer guard(&err)
	source := g.file.byID[leaf.ID]
	if source == nil || !source.Leaf() || !g.file.isOwn() || g.chunk(source).ColumnIndexLength == 0 {
		return []Group{g}, nil
	}
	pages, err := g.locations(source)
	if err != nil {
		return nil, err
	}
	var bounds format.ColumnIndex
	err = g.file.readIndex(g.chunk(source).ColumnIndexOffset, g.chunk(source).ColumnIndexLength, &bounds)
	if err != nil {
		return nil, err
	}
	if len(pages) == 0 || len(bounds.MinValues) != len(pages) || len(bounds.MaxValues) != len(pages) {
		return nil, errBadIndex
	}
	parts, end := make([]Group, len(pages)), g.Rows
	for i, p := range slices.Backward(pages) {
		parts[i] = Group{
			First: g.First + p.FirstRowIndex, Rows: end - p.FirstRowIndex, file: g.file, index: g.index,
			skipped: p.FirstRowIndex, page: &pageBounds{source, bounds.MinValues[i], bounds.MaxValues[i]},
		}
		end = p.FirstRowIndex
	}
	return parts, nil
}

// pageBounds are those of one page of a column, as the file has them.
type pageBounds struct {
	column       *parquet.Column
	lower, upper []byte
}

// Through returns the rows from a part of a row group to the end of a later part.
func (g Group) Through(last Group) Group {
	g.Rows, g.page = last.First+last.Rows-g.First, nil
	return g
}

// locations returns where a chunk's pages lie, or nothing if the file does not tell.
func (g Group) locations(c *parquet.Column) ([]format.PageLocation, error) {
	chunk := g.chunk(c)
	if chunk.OffsetIndexLength == 0 {
		return nil, nil
	}
	var index format.OffsetIndex
	if err := g.file.readIndex(chunk.OffsetIndexOffset, chunk.OffsetIndexLength, &index); err != nil {
		return nil, err
	}
	offset, row := chunk.MetaData.DataPageOffset, int64(-1)
	for i, p := range index.PageLocations {
		if p.Offset != offset || p.CompressedPageSize <= 0 || p.FirstRowIndex <= row || i == 0 && p.FirstRowIndex != 0 {
			return nil, errBadIndex
		}
		offset, row = offset+int64(p.CompressedPageSize), p.FirstRowIndex
	}
	if offset != chunkStart(&chunk.MetaData)+chunk.MetaData.TotalCompressedSize || row >= g.whole().NumRows {
		return nil, errBadIndex
	}
	return index.PageLocations, nil
}

func (f *File) readIndex(offset int64, length int32, index any) error {
	if offset < 0 || length < 0 || int64(length) > f.file.Size()-offset {
		return damaged("a page index lies outside the file")
	}
	data := make([]byte, length)
	if _, err := f.source.ReadAt(data, offset); err != nil {
		return err
	}
	if err := thrift.Unmarshal(&thrift.CompactProtocol{}, data, index); err != nil {
		return damaged("a page index cannot be read: %v", err)
	}
	return nil
}

// extent is the bytes of a chunk that hold a group's rows, after some others that must be skipped.
type extent struct{ start, end, skip int64 }

// extent returns the whole chunk, unless it can be read from any page on and the group is only part of one.
func (g Group) extent(c *parquet.Column, seekable bool) (extent, error) {
	meta := &g.chunk(c).MetaData
	e := extent{chunkStart(meta), chunkStart(meta) + meta.TotalCompressedSize, g.skipped}
	if !seekable || g.Rows == g.whole().NumRows {
		return e, nil
	}
	pages, err := g.locations(c)
	for _, p := range pages {
		if p.FirstRowIndex <= g.skipped {
			e.start, e.skip = p.Offset, g.skipped-p.FirstRowIndex
		} else if p.FirstRowIndex >= g.skipped+g.Rows {
			e.end = min(e.end, p.Offset)
		}
	}
	return e, err
}

// skip drops the next rows.
func (r *leafReader) skip(rows int64) error {
	const step = 1024
	var v column.Vector
	for ; rows > 0; rows -= step {
		if err := r.take(&v, int(min(rows, step))); err != nil {
			return err
		}
		v.Reset()
	}
	return nil
}

package parquetfile

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"math/bits"
	"slices"
	"sync"

	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/singerlake/singerlake/internal/rows/column"
)

const (
	pageSize       = 512 << 10
	maxPageEntries = 1 << 17
)

var plainEncodings = []format.Encoding{format.Plain, format.RLE}

// chunk is one leaf of a row group, or of some of its rows. Its pages of dictionary indexes come before its plain ones.
type chunk struct {
	pages      []page
	dictionary []byte // in a vector's form
	entries    int    // of the dictionary
	indexed    int    // how many pages refer to it

	stats        Stats
	uncompressed int64
}

// page is a data page with its header.
type page struct {
	data   []byte
	rows   int
	stats  Stats    // with bounds only if its values are plain
	hashes []uint64 // of its plain values, if it may get a bloom filter
}

// join appends the pages of later rows.
func (c *chunk) join(leaf *column.Node, later *chunk) {
	c.pages, c.uncompressed = append(c.pages, later.pages...), c.uncompressed+later.uncompressed
	c.stats.merge(leaf, later.stats)
}

// chunkEncoder holds the scratch memory for encoding one vector after another.
type chunkEncoder struct {
	compressor
	dictionary   dictionary
	page, pieces []byte
}

var chunkEncoders = sync.Pool{New: func() any { return &chunkEncoder{} }}

// add appends a vector to a chunk, as indexes for as long as the chunk's dictionary has room.
func (e *chunkEncoder) add(c *chunk, leaf *column.Node, v *column.Vector, o *Options) error {
	d := &e.dictionary
	if d.distinct = false; c.indexed < len(c.pages) {
		d.isDistinct(leaf, v.Data, leaf.Count(v.Def))
	} else if d.build(leaf, c.dictionary, c.entries, v.Data, leaf.Count(v.Def)) {
		var stats Stats
		if stats.setBounds(leaf, d.values); stats.NaNs > 0 {
			stats = Stats{}
			stats.setBounds(leaf, v.Data)
		}
		c.stats.merge(leaf, stats)
		c.dictionary, c.entries = append(c.dictionary, d.values[len(c.dictionary):]...), d.entries
		err := e.addPages(c, leaf, v, format.RLEDictionary, o)
		c.indexed = len(c.pages)
		return err
	}
	return e.addPages(c, leaf, v, format.Plain, o)
}

func (e *chunkEncoder) addPages(
	c *chunk,
	leaf *column.Node,
	v *column.Vector,
	encoding format.Encoding,
	o *Options,
) (err error) {
	// A trial cannot see values that repeat far apart, nor the patterns that recur in the digits of floats.
	e.level, e.method = o.Level, searched
	if encoding == format.RLEDictionary || e.dictionary.distinct && !leaf.IsFloat() {
		e.method = untried
	}
	step := maxPageEntries
	if encoding == format.Plain && len(v.Data) > pageSize {
		step = min(step, len(v.Def)/(len(v.Data)/pageSize+1)+1)
	}
	for entry, value, at := 0, 0, 0; entry < len(v.Def); {
		end := min(entry+step, len(v.Def))
		p := page{rows: end - entry}
		e.page = e.page[:0]
		if leaf.Rep > 0 {
			end = column.RowsEnd(v.Rep, end, 0)
			p.rows, err = bytes.Count(v.Rep[entry:end], []byte{0}), e.addLevels(v.Rep[entry:end], leaf.Rep)
		}
		if leaf.Def > 0 && err == nil {
			err = e.addLevels(v.Def[entry:end], leaf.Def)
		}
		count, values := leaf.Count(v.Def[entry:end]), pageLayout{start: len(e.page)}
		p.stats.Values, p.stats.Nulls = int64(end-entry), int64(end-entry-count)
		if encoding == format.Plain {
			next := len(v.Data)
			if end < len(v.Def) {
				next = leaf.Advance(v.Data, at, count)
			}
			if p.stats.setBounds(leaf, v.Data[at:next]); o.mayFilter(leaf) {
				p.hashes = hashValues(leaf, v.Data[at:next], count)
			}
			if values.numbers, values.floats = strideOf(leaf), leaf.IsFloat(); leaf.Width == 0 && e.method != searched {
				values.texts = evenWidth(v.Data[at:next])
			}
			e.page, at = appendPlain(e.page, leaf, v.Data[at:next]), next
		} else if err == nil {
			e.pieces, err = new(rle.DictionaryEncoding).EncodeInt32(e.pieces, e.dictionary.indexes[value:value+count])
			e.page, value = append(e.page, e.pieces...), value+count
		}
		if err != nil {
			return err
		}
		header := format.PageHeader{Type: format.DataPage, DataPageHeader: thrift.New(format.DataPageHeader{
			NumValues:               int32(p.stats.Values),
			Encoding:                encoding,
			DefinitionLevelEncoding: format.RLE,
			RepetitionLevelEncoding: format.RLE,
			Statistics:              format.Statistics{NullCount: p.stats.Nulls},
		})}
		if p.data, err = e.pack(c, &header, values); err != nil {
			return err
		}
		c.stats.merge(leaf, p.stats)
		c.pages, entry = append(c.pages, p), end
	}
	return nil
}

// strideOf returns the width of a leaf's stored values if they may suit appendStrided, and otherwise 0.
func strideOf(leaf *column.Node) int {
	if width := storedWidth(leaf); leaf.IsInteger() && width == 8 || leaf.Kind == column.Decimal && width == 16 {
		return width
	}
	return 0
}

// dictionaryPage returns the page that goes before a chunk's others, or nil.
func (e *chunkEncoder) dictionaryPage(c *chunk, leaf *column.Node, o *Options) ([]byte, error) {
	if c.indexed == 0 {
		return nil, nil
	}
	e.level, e.method, e.page = o.Level, searched, appendPlain(e.page[:0], leaf, c.dictionary)
	return e.pack(c, &format.PageHeader{
		Type:                 format.DictionaryPage,
		DictionaryPageHeader: thrift.New(format.DictionaryPageHeader{NumValues: int32(c.entries)}),
	}, pageLayout{})
}

// describe returns the footer's entry for a chunk that starts at an offset, with a dictionary page of some size.
func (c *chunk) describe(leaf *column.Node, offset int64, dictionarySize int) format.ColumnMetaData {
	meta := format.ColumnMetaData{
		Type: physicalType(leaf), Codec: format.Zstd, NumValues: c.stats.Values, Encoding: slices.Clone(plainEncodings),
		TotalCompressedSize: c.stats.Size, TotalUncompressedSize: c.uncompressed,
		DataPageOffset: offset + int64(dictionarySize), Statistics: format.Statistics{NullCount: c.stats.Nulls},
	}
	if c.indexed > 0 {
		meta.DictionaryPageOffset, meta.Encoding = offset, append(meta.Encoding, format.RLEDictionary)
		meta.EncodingStats = []format.PageEncodingStats{
			{PageType: format.DictionaryPage, Count: 1},
			{PageType: format.DataPage, Encoding: format.RLEDictionary, Count: int32(c.indexed)},
		}
	}
	if plain := len(c.pages) - c.indexed; plain > 0 {
		meta.EncodingStats = append(meta.EncodingStats,
			format.PageEncodingStats{PageType: format.DataPage, Encoding: format.Plain, Count: int32(plain)})
	}
	// Readers prune by a chunk's bounds without asking whether it has NaN.
	if c.stats.Lower != nil && c.stats.NaNs == 0 && !c.stats.Unbounded {
		meta.Statistics.MinValue, meta.Statistics.MaxValue = narrow(leaf, c.stats.Lower), narrow(leaf, c.stats.Upper)
	}
	return meta
}

func (e *chunkEncoder) addLevels(levels []byte, highest byte) (err error) {
	e.pieces, err = (&rle.Encoding{BitWidth: bits.Len8(highest)}).EncodeLevels(e.pieces, levels)
	e.page = column.AppendBytes(e.page, e.pieces)
	return err
}

// pack compresses e.page, counts it in a chunk's sizes, and returns it after its header.
func (e *chunkEncoder) pack(c *chunk, header *format.PageHeader, values pageLayout) ([]byte, error) {
	packed, err := e.compress(e.page, values)
	if err != nil {
		return nil, err
	}
	header.UncompressedPageSize, header.CompressedPageSize = int32(len(e.page)), int32(len(packed))
	header.CRC = int32(crc32.ChecksumIEEE(packed))
	encoded, err := thrift.Marshal(&thrift.CompactProtocol{}, header)
	c.stats.Size += int64(len(encoded) + len(packed))
	c.uncompressed += int64(len(encoded) + len(e.page))
	return bytes.Join([][]byte{encoded, packed}, nil), err
}

// appendPlain appends a vector's values in Parquet's PLAIN encoding.
func appendPlain(dst []byte, leaf *column.Node, data []byte) []byte {
	switch {
	case leaf.Kind == column.Bool:
		for ; len(data) >= 8; data = data[8:] {
			dst = append(dst, byte(binary.LittleEndian.Uint64(data)*0x0102040810204080>>56))
		}
		if len(data) > 0 {
			return appendPlain(dst, leaf, append(data[:len(data):len(data)], make([]byte, 8-len(data))...))
		}
		return dst
	case storedWidth(leaf) != leaf.Width:
		for cut := leaf.Width - storedWidth(leaf); len(data) > 0; data = data[leaf.Width:] {
			dst = append(dst, data[cut:leaf.Width]...)
		}
		return dst
	}
	return append(dst, data...)
}

func narrow(leaf *column.Node, value []byte) []byte { return value[leaf.Width-storedWidth(leaf):] }

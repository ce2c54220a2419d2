package parquetfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"

	"github.com/parquet-go/parquet-go"

	"github.com/singerlake/singerlake/internal/rows/column"
)

// blockBytes is about how much of a row group, unpacked, one batch holds.
const blockBytes = 1 << 20

// Batches yields the rows of a group in order. The caller may keep or release the batches.
func (p *Projection) Batches(g Group) iter.Seq2[*column.Batch, error] {
	return func(yield func(*column.Batch, error) bool) {
		readers, step, err := p.open(g)
		defer func() {
			for _, r := range readers {
				r.close()
			}
		}()
		foreign := !g.file.isOwn()
		for left := int(g.Rows); left > 0 && err == nil; {
			batch := column.ReusedBatch(p.shape)
			batch.Rows = min(left, step)
			for i := 0; i < len(readers) && err == nil; i++ {
				if err = readers[i].take(&batch.Vectors[i], batch.Rows); err == nil && readers[i].initial != nil {
					readers[i].fillDefault(&batch.Vectors[i])
				}
			}
			if err == nil && foreign {
				err = checkNesting(batch)
			}
			used, _ := batch.Size()
			left, step = left-batch.Rows, max(1, min(blockBytes*batch.Rows/max(used, 1), 1<<16))
			if err == nil && !yield(batch, nil) {
				return
			}
		}
		if err != nil {
			yield(nil, err)
		}
	}
}

func (p *Projection) open(g Group) (readers []*leafReader, firstStep int, err error) {
	defer guard(&err)
	var extents []extent
	var size int64 = 1
	plain := func(i int) bool {
		return p.sources[i].convert != nil && g.isPlain(p.sources[i].column, p.shape.Leaves[i])
	}
	for i, s := range p.sources {
		if s.column != nil {
			e, err := g.extent(s.column, plain(i))
			if err != nil {
				return nil, 0, err
			}
			extents, size = append(extents, e), size+g.chunk(s.column).MetaData.TotalUncompressedSize
		}
	}
	fetched, err := g.prefetch(extents)
	if err != nil {
		return nil, 0, err
	}
	chunks := g.file.file.RowGroups()[g.index].ColumnChunks()
	for i, s := range p.sources {
		r := &leafReader{source: s, leaf: p.shape.Leaves[i]}
		if readers = append(readers, r); s.column == nil {
			continue
		}
		if plain(i) {
			r.plain = g.openPlain(fetched, s.column, extents[0])
		} else {
			r.pages = chunks[s.column.Index()].(*parquet.FileColumnChunk).PagesFrom(fetched)
		}
		if err := r.skip(extents[0].skip); err != nil {
			return readers, 0, err
		}
		extents = extents[1:]
	}
	return readers, int(max(1, min(blockBytes*g.whole().NumRows/size, 1024))), nil
}

// leafReader turns the pages of one column chunk into vectors of whole rows.
type leafReader struct {
	source
	leaf  *column.Node
	plain *plainPages // unless nil, it stands in for pages
	pages *parquet.FilePages

	page   parquet.Page // the one being consumed
	def    []byte       // what is left of its levels, as the shape counts them
	rep    []byte
	values pageValues
	index  []int32 // what is left of its dictionary indexes
	dict   pageValues

	defs, reps []byte // the memory of def and rep
}

// pageValues are values as parquet-go decodes them.
type pageValues struct {
	data    []byte
	offsets []uint32
	width   int
	next    int
}

func valuesOf(page parquet.Page, c *parquet.Column) pageValues {
	decoded := page.Data()
	data, offsets := decoded.Data()
	if c.Type().Kind() == parquet.Boolean {
		unpacked := make([]byte, 8*len(data))
		for i := range unpacked {
			unpacked[i] = data[i/8] >> (i % 8) & 1
		}
		data = unpacked
	}
	return pageValues{data: data, offsets: offsets, width: physicalWidth(c)}
}

func (v *pageValues) at(i int) []byte {
	if v.width == 0 {
		return v.data[v.offsets[i]:v.offsets[i+1]]
	}
	return v.data[i*v.width : (i+1)*v.width]
}

func (r *leafReader) close() {
	if r.plain != nil {
		r.plain.close()
	}
	if r.page != nil {
		parquet.Release(r.page)
	}
	if r.pages != nil {
		_ = r.pages.Close() // it only returns buffers to a pool
	}
}

var errUneven = errors.New("the Parquet file is damaged: a column has fewer rows than its row group")

// take moves the next rows into an empty vector.
func (r *leafReader) take(v *column.Vector, rows int) (err error) {
	defer guard(&err)
	if r.column == nil {
		return r.fill(v, rows)
	}
	repeated := r.column.MaxRepetitionLevel() > 0
	// A repeated leaf's last row is whole only once the next one has begun, or the chunk has ended.
	for need := rows; need > 0 || repeated; {
		if len(r.def) == 0 {
			if err := r.readPage(); errors.Is(err, io.EOF) && need == 0 {
				break
			} else if errors.Is(err, io.EOF) {
				return errUneven
			} else if err != nil {
				return err
			}
		}
		end := min(need, len(r.def))
		if repeated {
			end = column.RowsEnd(r.rep, 0, need)
			need -= bytes.Count(r.rep[:end], []byte{0})
			v.Rep, r.rep = append(v.Rep, r.rep[:end]...), r.rep[end:]
		} else {
			need -= end
		}
		r.appendValues(v, r.leaf.Count(r.def[:end]))
		if v.Def, r.def = append(v.Def, r.def[:end]...), r.def[end:]; len(r.def) > 0 {
			break
		}
	}
	if len(v.Rep) > 0 && v.Rep[0] != 0 {
		return damaged("a list begins in the middle of a row")
	}
	if r.convert != nil && mayOverflow(r.column, r.leaf) {
		for i := r.leaf.Width - 1; i < len(v.Data); i += r.leaf.Width {
			if v.Data[i] >= 0x80 {
				return fmt.Errorf(
					"an unsigned value of the column %q is too large for its type, %s",
					r.leaf.Name,
					r.leaf.Type,
				)
			}
		}
	}
	if r.leaf.Rep == 0 {
		v.Rep = nil
	} else if !repeated {
		v.Rep = make([]byte, rows)
	}
	return nil
}

// fill stands in for a leaf of which the file has no trace.
func (r *leafReader) fill(v *column.Vector, rows int) error {
	if v.Def = make([]byte, rows); r.leaf.Rep > 0 {
		v.Rep = make([]byte, rows)
	}
	switch {
	case r.constant != nil && r.leaf.Width == 0:
		v.Def = slices.Repeat([]byte{r.leaf.Def}, rows)
		v.Data = slices.Repeat(column.AppendBytes(nil, r.constant), rows)
	case r.constant != nil:
		v.Def, v.Data = slices.Repeat([]byte{r.leaf.Def}, rows), slices.Repeat(r.constant, rows)
	case r.leaf.Def == 0 && r.initial == nil:
		return errors.New("the file lacks the required column " + r.leaf.Name)
	}
	return nil
}

// fillDefault puts the initial default into a vector without values, wherever the struct around the field is not null.
func (r *leafReader) fillDefault(v *column.Vector) {
	var filled column.Vector
	for i, def := range v.Def {
		var rep byte
		if r.leaf.Rep > 0 {
			rep = v.Rep[i]
		}
		if def == r.lackedAt {
			filled.AddDefault(r.leaf, *r.initial, rep)
		} else if filled.Def = append(filled.Def, def); r.leaf.Rep > 0 {
			filled.Rep = append(filled.Rep, rep)
		}
	}
	*v = filled
}

// nextPage returns the levels of the next page, as the file counts them.
func (r *leafReader) nextPage() (def, rep []byte, entries int, err error) {
	if r.plain != nil {
		entries, err = r.plain.next()
		return r.plain.def, r.plain.rep, entries, err
	}
	if r.page != nil {
		parquet.Release(r.page)
	}
	if r.page, err = r.pages.ReadPage(); err != nil {
		r.page = nil
		return nil, nil, 0, err
	}
	def, rep = r.page.DefinitionLevels(), r.page.RepetitionLevels()
	if exceeds(def, r.column.MaxDefinitionLevel()) || exceeds(rep, r.column.MaxRepetitionLevel()) {
		return nil, nil, 0, damaged("a page nests deeper than the column %q", r.leaf.Name)
	}
	return def, rep, int(r.page.NumValues()), nil
}

// exceeds reports whether a level is too high. A run of equal levels has a whole byte to say which.
func exceeds(levels []byte, highest int) bool {
	allowed := 0
	for level := range highest + 1 {
		allowed += bytes.Count(levels, []byte{byte(level)})
	}
	return allowed < len(levels)
}

func (r *leafReader) readPage() error {
	def, rep, entries, err := r.nextPage()
	if err != nil {
		return err
	}
	if r.defs = append(r.defs[:0], def...); len(r.defs) == 0 {
		r.defs = append(r.defs, make([]byte, entries)...)
	}
	r.def, r.rep = r.defs, rep
	stored := bytes.Count(r.def, []byte{byte(r.column.MaxDefinitionLevel())})
	if !r.sameLevels() {
		for i, level := range r.def {
			r.def[i] = r.levels[level]
		}
	}
	if r.convert == nil {
		r.dropInnerEntries()
		return nil
	}
	if r.leaf.Count(r.def) != stored {
		return errors.New("the file has nulls in the required column " + r.leaf.Name)
	}
	if r.plain != nil {
		return nil
	}
	if dictionary := r.page.Dictionary(); dictionary != nil {
		decoded := r.page.Data()
		if r.index = decoded.Int32(); r.dict.data == nil {
			r.dict = r.converted(dictionary.Page())
		}
	} else {
		r.index, r.values = nil, valuesOf(r.page, r.column)
	}
	return nil
}

// dropInnerEntries keeps one entry for each occurrence of the struct that lacks the leaf.
func (r *leafReader) dropInnerEntries() {
	if len(r.rep) == 0 {
		return
	}
	r.reps = r.reps[:0]
	for i, rep := range r.rep {
		if rep <= r.maxRep {
			r.def[len(r.reps)], r.reps = r.def[i], append(r.reps, rep)
		}
	}
	r.def, r.rep = r.def[:len(r.reps)], r.reps
}

func (r *leafReader) appendValues(v *column.Vector, count int) {
	if count == 0 {
		return
	}
	values, data := &r.values, slices.Grow(v.Data, count*max(r.leaf.Width, 8))
	switch {
	case r.plain != nil:
		data = append(data, r.plain.take(r.leaf, count)...)
	case r.index != nil:
		data, r.index = r.gather(data, r.index[:count]), r.index[count:]
	case isAsIs(r.column, r.leaf):
		data = append(data, values.data[values.next*values.width:(values.next+count)*values.width]...)
	case values.width == 0 && r.leaf.Width == 0:
		data = column.AppendTexts(data, values.data, values.offsets[values.next:values.next+count+1])
	default:
		for i := range count {
			data = r.convert(data, values.at(values.next+i))
		}
	}
	v.Data, values.next = data, values.next+count
}

// converted returns a dictionary's values in a vector's form.
func (r *leafReader) converted(dictionary parquet.Page) pageValues {
	values, count := valuesOf(dictionary, r.column), int(dictionary.NumValues())
	out := pageValues{width: r.leaf.Width, offsets: make([]uint32, 1, count+1)}
	for i := range count {
		out.data = r.convert(out.data, values.at(i))
		out.offsets = append(out.offsets, uint32(len(out.data)))
	}
	out.data = slices.Grow(out.data, column.ShortText)
	return out
}

// gather appends the dictionary's values at some indexes.
func (r *leafReader) gather(data []byte, indexes []int32) []byte {
	if r.dict.width == 8 {
		for _, i := range indexes {
			data = binary.LittleEndian.AppendUint64(data, binary.LittleEndian.Uint64(r.dict.data[8*int(i):]))
		}
		return data
	}
	return column.GatherTexts(data, r.dict.data, r.dict.offsets, indexes)
}

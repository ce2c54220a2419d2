package column

import (
	"encoding/binary"
	"sync"
)

// Adding a few rows to each of many batches is slow, as each vector of each lies elsewhere in memory. So such rows are
// packed run by run, and each run goes on its destination's pile in one piece. BenchmarkPile shows the gain.

// Packer packs a batch's rows. A packed run has its number of rows, and then for each leaf its levels, the length of
// its data, and the data. The levels of a repeated leaf come after their number.
type Packer struct {
	batch   *Batch
	cursors []struct{ entry, at int }
	data    []byte
}

// Reset begins with the first row of a batch, and reuses the memory of the runs so far.
func (p *Packer) Reset(b *Batch) {
	p.batch, p.data = b, p.data[:0]
	p.cursors = append(p.cursors[:0], make([]struct{ entry, at int }, len(b.Vectors))...)
}

// Next packs the next rows.
func (p *Packer) Next(rows int) []byte {
	start, data := len(p.data), binary.AppendUvarint(p.data, uint64(rows))
	for i, leaf := range p.batch.Shape.Leaves {
		v, c := &p.batch.Vectors[i], &p.cursors[i]
		end, count := c.entry+rows, 0
		if leaf.Rep > 0 {
			end = RowsEnd(v.Rep, c.entry, rows)
			data = append(binary.AppendUvarint(data, uint64(end-c.entry)), v.Rep[c.entry:end]...)
		}
		next := len(v.Data)
		if end == len(v.Def) { // the last run, and often the only one, takes all that is left
			data = append(data, v.Def[c.entry:]...)
		} else {
			for _, def := range v.Def[c.entry:end] {
				if data = append(data, def); def == leaf.Def {
					count++
				}
			}
			next = leaf.Advance(v.Data, c.at, count)
		}
		data = append(binary.AppendUvarint(data, uint64(next-c.at)), v.Data[c.at:next]...)
		c.entry, c.at = end, next
	}
	p.data = data
	return data[start:]
}

// Pile holds packed runs of one shape, in order.
type Pile struct {
	// Used is the bytes of the runs, of which Shelved lie on a shelf. Held is the bytes allocated for the rest.
	Used, Shelved, Held int

	shelf  *Shelf
	spans  []span // of the shelf; their runs come first
	blocks [][]byte
	last   []byte
}

// Add copies a run.
func (p *Pile) Add(run []byte) {
	const largestBlock = 64 << 10
	if len(run) > cap(p.last)-len(p.last) {
		p.blocks = append(p.blocks, p.last)
		p.last = make([]byte, 0, max(len(run), min((p.Used-p.Shelved)/4, largestBlock)))
		p.Held += cap(p.last)
	}
	p.last, p.Used = append(p.last, run...), p.Used+len(run)
}

// MoveTo appends the rows to a batch, and empties the pile. Only reading a shelf can fail.
func (p *Pile) MoveTo(b *Batch) error {
	shelf, spans, blocks := p.shelf, p.spans, append(p.blocks, p.last)
	*p = Pile{}
	if err := shelf.unpack(spans, b); err != nil {
		return err
	}
	for i, block := range blocks {
		blocks[i] = nil
		b.unpackAll(block)
	}
	return nil
}

func (b *Batch) unpackAll(runs []byte) {
	for len(runs) > 0 {
		runs = b.unpack(runs)
	}
}

// unpack appends the first of some packed runs, and returns the others.
func (b *Batch) unpack(runs []byte) []byte {
	rows, at := readCount(runs, 0)
	for i, leaf := range b.Shape.Leaves {
		v, entries, size := &b.Vectors[i], rows, 0
		if leaf.Rep > 0 {
			entries, at = readCount(runs, at)
			v.Rep, at = extend(v.Rep, runs[at:at+entries]), at+entries
		}
		if entries == 1 {
			v.Def = append(v.Def, runs[at])
		} else {
			v.Def = extend(v.Def, runs[at:at+entries])
		}
		size, at = readCount(runs, at+entries)
		v.Data, at = extend(v.Data, runs[at:at+size]), at+size
	}
	b.Rows += rows
	return runs[at:]
}

func readCount(data []byte, at int) (count, next int) {
	if data[at] < 0x80 {
		return int(data[at]), at + 1
	}
	n, width := binary.Uvarint(data[at:])
	return int(n), at + width
}

// lent has batches of any shape, as each of many streams has its own.
var lent = sync.Pool{New: func() any { return new(Batch) }}

// Lend empties the pile, and calls use with the rows of a batch and then its own. They are valid only in that call.
func (p *Pile) Lend(first *Batch, use func(*Batch) error) error {
	b := first
	if first.Rows == 0 && p.Used > 0 {
		b = lent.Get().(*Batch)
		defer lent.Put(b)
		if b.Shape = first.Shape; len(b.Vectors) != len(first.Vectors) {
			b.Vectors = make([]Vector, len(first.Vectors))
		}
		b.Reset()
	}
	if err := p.MoveTo(b); err != nil {
		return err
	}
	return use(b)
}

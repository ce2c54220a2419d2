package writer

import (
	"bytes"
	"context"

	"github.com/singerlake/singerlake/iceberg"
	"github.com/singerlake/singerlake/internal/rows/column"
	"github.com/singerlake/singerlake/internal/rows/decode"
	"github.com/singerlake/singerlake/internal/table/keyindex"
)

// partitionBuffer gathers the rows of one version and partition.
type partitionBuffer struct {
	version *versionWriter
	number  uint32 // its index in the stream's partitions
	writer  *iceberg.DataWriter
	// batch and then pile have the rows that no flush has taken yet.
	batch *column.Batch
	pile  column.Pile
	rows  int64 // flushed or not
	// batchBytes is the size at which the batch is flushed.
	batchBytes int

	// used is the bytes of those rows, held the bytes allocated for them, and stored those that the writer holds.
	used, held, stored int
	last               *flush
	touched            bool
}

func (b *partitionBuffer) isFull() bool { return b.used >= b.batchBytes }

func (bs *buffers) bufferFor(w *versionWriter, partitionKey string) (*partitionBuffer, error) {
	b := w.partitions[partitionKey]
	if b == nil {
		s := w.stream
		files, err := bs.newDataWriter(w, partitionKey)
		if err != nil {
			return nil, err
		}
		b = &partitionBuffer{version: w, number: uint32(len(s.partitions)), writer: files}
		b.batchBytes = min(bs.budget.rowGroup, iceberg.RowGroupBytes, files.Options().BatchBytes())
		w.partitions[partitionKey], s.partitions = b, append(s.partitions, b)
	}
	if b.batch == nil {
		b.batch = bs.emptyBatch(w.plan.Shape)
		bs.measure(b)
	}
	return b, nil
}

func (bs *buffers) newDataWriter(w *versionWriter, partitionKey string) (*iceberg.DataWriter, error) {
	partition, folders, err := w.partitioner.Partition(partitionKey)
	if err != nil {
		return nil, err
	}
	size := int64(bs.config.TargetFileSizeMB) << 20
	return w.stream.table.NewDataWriter(w.footer, w.plan.Shape, partition, folders, size), nil
}

// measure brings the count of buffered bytes up to date with a buffer's.
func (bs *buffers) measure(b *partitionBuffer) {
	bs.buffered -= b.held
	b.used, b.held = b.batch.Size()
	b.used, b.held = b.used+b.pile.Used, b.held+b.pile.Held
	bs.buffered += b.held
}

// merge appends a part's rows to their buffers, and its keys to the stream's index.
func (bs *buffers) merge(ctx context.Context, p *part) error {
	w, s := p.version, p.version.stream
	s.note(p)
	for _, path := range p.TakeWatched() {
		bs.pii.reviewProperty(w, path)
	}
	bs.reviewChanges(p)
	bs.reviewSpellings(p)
	var diverted []byte
	if p.Plan.Key != nil {
		if s.keys == nil {
			s.keys = keyindex.New(p.Plan.Key)
		}
		if s.keys.Add(&p.keys); s.isOrdered() {
			s.addOrders(p, w.sequenceBy)
		}
		s.growPlaces()
		diverted = bs.divertedRows(p)
	}
	defer bs.account(s)
	if len(p.packed) > 0 && diverted == nil {
		return bs.pileUp(ctx, p)
	}
	return bs.scatter(ctx, p, diverted)
}

// place counts the next rows of a buffer, and notes where those with a key lie.
func (b *partitionBuffer) place(p *part, rows int) {
	s := p.version.stream
	for i := 0; i < rows && p.Plan.Key != nil; i++ {
		s.places = append(s.places, place{b.number, uint32(b.rows) + uint32(i)})
	}
	b.rows += int64(rows)
}

// pileUp adds each of a part's packed runs to its buffer.
func (bs *buffers) pileUp(ctx context.Context, p *part) error {
	for i, run := range p.runs {
		b, err := bs.bufferFor(p.version, run.Key)
		if err != nil {
			return err
		}
		b.place(p, run.Rows)
		before := b.pile.Held
		b.pile.Add(p.packed[i])
		grown := b.pile.Held - before
		b.used, b.held, bs.buffered = b.used+len(p.packed[i]), b.held+grown, bs.buffered+grown
		if b.isFull() {
			if err := bs.flush(ctx, b, false); err != nil {
				return err
			}
		}
	}
	return nil
}

// scatter appends a part's rows to their buffers' batches, but holds those that diverted marks.
func (bs *buffers) scatter(ctx context.Context, p *part, diverted []byte) error {
	bs.holder.part = p
	bs.runs, bs.touched = bs.runs[:0], bs.touched[:0]
	row := 0
	for _, run := range p.runs {
		for end := row + run.Rows; row < end; {
			kept := end - row
			if diverted != nil {
				if next := bytes.IndexByte(diverted[row:end], 1); next >= 0 {
					kept = next
				}
			}
			if kept == 0 {
				bs.holder.take(row)
				bs.runs, row = column.AddRun(bs.runs, 1, nil), row+1
				continue
			}
			b, err := bs.touch(ctx, p.version, run.Key)
			if err != nil {
				return err
			}
			b.place(p, kept)
			bs.runs, row = column.AddRun(bs.runs, kept, b.batch), row+kept
		}
	}
	if bs.holder.finish(); len(bs.touched) > 0 {
		p.Batch.Scatter(bs.runs)
	}
	for _, b := range bs.touched {
		bs.measure(b)
		if b.touched = false; b.isFull() {
			if err := bs.flush(ctx, b, false); err != nil {
				return err
			}
		}
	}
	return nil
}

// touch returns a buffer whose batch has all of its rows, so that later ones can follow there.
func (bs *buffers) touch(ctx context.Context, w *versionWriter, partitionKey string) (*partitionBuffer, error) {
	b, err := bs.bufferFor(w, partitionKey)
	if err != nil || b.touched {
		return b, err
	}
	if b.pile.Shelved > 0 { // one part could bring the whole shelf back into memory
		if err := bs.flush(ctx, b, false); err != nil {
			return nil, err
		}
		return bs.touch(ctx, w, partitionKey)
	}
	b.touched, bs.touched = true, append(bs.touched, b)
	return b, b.pile.MoveTo(b.batch)
}

// note counts a part's records.
func (s *stream) note(p *part) {
	s.dirty, s.lastRecord = true, max(s.lastRecord, p.last)
	p.version.records += int64(p.Batch.Rows)
	for source, count := range p.Rescued {
		if p.version.rescued += count; s.rescued == nil {
			s.rescued = map[string]int64{}
		}
		decode.CountRescued(s.rescued, source, count)
	}
	s.noteVersions(p.Batch.Vectors[p.Plan.TableVersion.First].Data)
}

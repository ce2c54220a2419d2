package writer

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/singerlake/singerlake/internal/rows/column"
	"github.com/singerlake/singerlake/internal/rows/decode"
)

// maxSpares is how many emptied batches are kept for reuse: as many as are compressed at a time.
const maxSpares = 2

// buffers holds the rows that no file has yet, and keeps them within the budget.
type buffers struct {
	*session
	pii *piiReview

	buffered, stored, keyBytes int // in use of budget.buffers, budget.stored and budget.keys
	flushing                   int
	flushes                    []*flush
	spares                     []*column.Batch // full-sized batches to use again

	// fromSlot is set if a row since the last checkpoint has an _sdc_lsn, and watchesSlots if that matters.
	fromSlot, watchesSlots bool

	runs    []column.Run // scratch of merge
	touched []*partitionBuffer
	holder  holder

	shelf       column.Shelf
	shelfFailed bool // piles then stay in memory until they are flushed

	spellings map[streamColumn]decode.Spelling
}

// flush compresses a batch and stores it, in the background.
type flush struct {
	buffer *partitionBuffer
	batch  *column.Batch
	pile   column.Pile
	size   int
	full   bool
	stored int
	err    error
	done   chan struct{}
}

func (bs *buffers) emptyBatch(shape *column.Shape) *column.Batch {
	i := bs.spareOf(shape)
	if i < 0 {
		return column.NewBatch(shape)
	}
	spare := bs.spares[i]
	bs.spares = slices.Delete(bs.spares, i, i+1)
	return spare
}

func (bs *buffers) spareOf(shape *column.Shape) int {
	return slices.IndexFunc(bs.spares, func(b *column.Batch) bool { return b.Shape == shape })
}

func (bs *buffers) addSpare(b *column.Batch) {
	if bs.spares = append(bs.spares, b); len(bs.spares) > maxSpares {
		bs.spares = slices.Delete(bs.spares, 0, 1)
	}
}

// flush starts writing a buffer's rows. With shrink, the file then frees its memory.
func (bs *buffers) flush(ctx context.Context, b *partitionBuffer, shrink bool) error {
	if err := bs.pii.checkSlips(b.version.stream); err != nil {
		return err
	}
	mostFlushes, mostBytes := 4*bs.budget.workers, b.batchBytes*max(3, bs.budget.workers/2)/2
	for len(bs.flushes) >= mostFlushes || len(bs.flushes) > 0 && bs.flushing > mostBytes {
		if err := bs.reapOldestFlush(); err != nil {
			return err
		}
	}
	// A batch that is flushed to free memory ends its row group.
	room := 0
	if b.isFull() {
		room = bs.budget.stored / 2
	}
	if b.isFull() && bs.spareOf(b.batch.Shape) < 0 {
		bs.addSpare(b.batch.Like()) // growing the next one by steps would leave as much garbage
	}
	f := &flush{buffer: b, batch: b.batch, pile: b.pile, size: b.used, full: b.isFull(), done: make(chan struct{})}
	previous := b.last
	bs.buffered, bs.flushing, bs.flushes = bs.buffered-b.held, bs.flushing+f.size, append(bs.flushes, f)
	b.batch, b.pile, b.used, b.held, b.last = nil, column.Pile{}, 0, 0, f
	go func() {
		defer close(f.done)
		if f.err = b.store(ctx, f.batch, &f.pile, previous, room); f.err == nil && shrink {
			f.err = b.writer.Shrink(ctx)
		}
		f.stored = b.writer.Held()
	}()
	return nil
}

// store compresses a batch, unless it is nil, and a pile. It appends them after the buffer's previous flush. The row
// group stays open if it takes less than room bytes.
func (b *partitionBuffer) store(
	ctx context.Context, batch *column.Batch, pile *column.Pile, previous *flush, room int,
) error {
	if batch == nil {
		return previous.wait()
	}
	return pile.Lend(batch, func(rows *column.Batch) error {
		group, err := b.writer.Options().Encode(rows)
		if err = cmp.Or(previous.wait(), err); err != nil {
			return err
		}
		return b.writer.Extend(ctx, group, room)
	})
}

// wait returns at once if the flush is nil.
func (f *flush) wait() error {
	if f == nil {
		return nil
	}
	<-f.done
	return f.err
}

func (bs *buffers) reapOldestFlush() error {
	f := bs.flushes[0]
	<-f.done
	b := f.buffer
	bs.flushes, bs.flushing = bs.flushes[1:], bs.flushing-f.size
	bs.stored, b.stored = bs.stored+f.stored-b.stored, f.stored
	if f.full {
		f.batch.Reset()
		bs.addSpare(f.batch)
	}
	if f.batch = nil; f.err != nil {
		return bs.fail(
			fmt.Errorf("stream %q: %w; nothing since the last checkpoint is committed", b.version.stream.name, f.err),
		)
	}
	return nil
}

// reapFlushes takes note of those that have finished.
func (bs *buffers) reapFlushes() error {
	for len(bs.flushes) > 0 {
		select {
		case <-bs.flushes[0].done:
			if err := bs.reapOldestFlush(); err != nil {
				return err
			}
		default:
			return nil
		}
	}
	return nil
}

func (bs *buffers) awaitFlushes() error {
	for len(bs.flushes) > 0 {
		if err := bs.reapOldestFlush(); err != nil {
			return err
		}
	}
	return nil
}

// relieveBuffers flushes the largest buffers while their rows, or their open files, are over budget.
// Files stay open for more row groups, so that many partitions do not make many small files.
func (bs *buffers) relieveBuffers(ctx context.Context) error {
	if err := bs.reapFlushes(); err != nil {
		return err
	}
	if err := bs.shelvePiles(ctx); err != nil {
		return err
	}
	if room := bs.budget.forBuffers(bs.keyBytes); bs.buffered > room {
		rows := func(b *partitionBuffer) int { return b.held }
		if err := bs.flushLargest(ctx, bs.buffered-room*3/4, rows, false); err != nil {
			return err
		}
	}
	if bs.stored <= bs.budget.stored {
		return nil
	}
	openFile := func(b *partitionBuffer) int { return b.stored }
	if err := bs.flushLargest(ctx, bs.stored-bs.budget.stored*3/4, openFile, true); err != nil {
		return err
	}
	return bs.awaitFlushes()
}

func (bs *buffers) flushLargest(ctx context.Context, excess int, size func(*partitionBuffer) int, shrink bool) error {
	all := bs.streams.buffers()
	slices.SortFunc(all, func(a, b *partitionBuffer) int { return size(b) - size(a) })
	for _, b := range all {
		if excess <= 0 {
			break
		}
		excess -= size(b)
		if err := bs.flush(ctx, b, shrink); err != nil {
			return err
		}
	}
	return nil
}

// account brings the count of key bytes up to date with a stream's.
func (bs *buffers) account(s *stream) {
	size := s.size()
	bs.keyBytes, s.keyBytes = bs.keyBytes+size-s.keyBytes, size
}

// recount measures the budget's use again after buffers were closed. No flush may be running.
func (bs *buffers) recount() {
	shelved := 0
	bs.buffered, bs.stored = 0, 0
	for _, s := range bs.streams.all {
		bs.account(s)
		for _, b := range s.partitions {
			bs.buffered, bs.stored, shelved = bs.buffered+b.held, bs.stored+b.stored, shelved+b.pile.Shelved
		}
	}
	if shelved == 0 {
		bs.shelf.Clear()
	}
}

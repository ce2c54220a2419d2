package writer

import "context"

// Under a tight memory limit, piles wait on a shelf. Without it, hundreds of streams or partitions would each store a
// tiny row group at a time, and the footers of those alone would pass the limit.

// shelvePiles moves the piles to the shelf once they take their share of memory.
func (bs *buffers) shelvePiles(ctx context.Context) error {
	if !bs.budget.isTight || bs.shelfFailed || bs.buffered <= bs.budget.piles {
		return nil
	}
	var all []*partitionBuffer
	for _, s := range bs.streams.all {
		if bs.pii.checkSlips(s) == nil { // what may be personal data stays off the disk
			all = append(all, s.partitions...)
		}
	}
	piled := 0
	for _, b := range all {
		piled += b.pile.Held
	}
	if piled <= bs.budget.piles {
		return nil
	}
	if bs.shelf.Size+int64(piled) > bs.budget.shelf {
		return bs.clearShelf(ctx)
	}
	var err error
	for _, b := range all {
		if err == nil && b.pile.Held > 0 {
			err = bs.shelf.Put(&b.pile)
			bs.measure(b)
		}
	}
	if bs.shelfFailed = err != nil; bs.shelfFailed {
		bs.config.Log.Warn("rows cannot wait in a temporary file, so the load may pass memory_limit_mb; " +
			"set TMPDIR to a folder that has room: " + err.Error())
		return bs.clearShelf(ctx)
	}
	return nil
}

// clearShelf stores all rows that have a part on the shelf, and so frees its room.
func (bs *buffers) clearShelf(ctx context.Context) error {
	for _, b := range bs.streams.buffers() {
		if b.pile.Shelved > 0 {
			if err := bs.flush(ctx, b, false); err != nil {
				return err
			}
		}
	}
	err := bs.awaitFlushes()
	if err == nil {
		bs.shelf.Clear()
	}
	return err
}

package writer

import "context"

// Under a tight memory limit, piles wait on a shelf. Without it, hundreds of streams or partitions would each store a
// tiny row group at a time, and the footers of those alone would pass the limit.

// shelvePiles moves the piles to the shelf once they take their share of memory.
func (bs *buffers) shelvePiles(ctx context.Context) error {
	if !bs.budget.isTight || bs.shelfFailed || bs.buffered <= bs.budget.piles {
		return nil
	}
	all, piled := bs.streams.buffers(), 0
	for _, b := range all {
		piled += b.pile.Held
	}
	if piled <= bs.budget.piles {
		return nil
	}
	if bs.shelf.Size+int64(piled) > bs.budget.shelf {
		return bs.clearShelf(ctx, all)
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
		return bs.clearShelf(ctx, all)
	}
	return nil
}

// clearShelf stores all rows that have a part on the shelf, and so frees its room.
func (bs *buffers) clearShelf(ctx context.Context, all []*partitionBuffer) error {
	for _, b := range all {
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

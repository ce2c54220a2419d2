package writer

import (
	"runtime"

	"golang.org/x/sync/semaphore"

	"github.com/singerlake/singerlake/internal/wire/singer"
)

// budget shares the memory limit out, in bytes. What is left is the runtime's and the collector's.
type budget struct {
	input    int // lines in flight; their columns take as much again
	buffers  int // rows in all partition buffers
	rowGroup int // rows in one partition buffer, of which two are compressed at a time; the row group of a rewrite
	stored   int // compressed bytes and footers of open files
	keys     int // the arrivals of all streams: their keys, and the records that are held

	// Under a tight limit no share borrows from another, and piles wait on a shelf.
	isTight   bool
	piles     int                 // what they may take in memory
	shelf     int64               // and on the shelf
	unshelved *semaphore.Weighted // what a checkpoint has read back from there, and not yet stored

	workers, tasks int
	stores         int           // how many files of a table are finished at once, and how many tables
	rewrites       chan struct{} // has a place for each file that may be rewritten at once
}

// mostKeyBytes keeps the number of each arrival within 32 bits.
const mostKeyBytes = 1 << 31

func newBudget(limitMB int) budget {
	// The program takes about ownMB whatever it loads. Under a small limit, the shares leave too little for that.
	const ownMB, leastMB = 96, 56
	limit := min(limitMB, max(leastMB, (limitMB-ownMB)*3/2)) << 20
	b := budget{
		input:   limit/16 - 2*singer.ChunkSize, // the input is read that far ahead
		buffers: limit * 3 / 8, rowGroup: limit / 16,
		stored: limitMB << 20 / 8, // a file that is finished early takes memory too
		keys:   min(limit/4, mostKeyBytes), workers: runtime.GOMAXPROCS(0),
	}
	const mbPerRewrite, mbPerStore, leastStores, mostStores = 96, 8, 4, 16
	b.stores = min(max(leastStores, (limitMB-ownMB)/mbPerStore), mostStores)
	b.isTight, b.piles, b.shelf = limitMB < 4*ownMB, b.buffers/4, int64(limitMB)<<20*2
	b.unshelved = semaphore.NewWeighted(int64(b.rowGroup))
	b.tasks = 2*b.workers + 2
	b.rewrites = make(chan struct{}, min(b.workers, rewriteLimit, max(1, limitMB/mbPerRewrite)))
	return b
}

// forBuffers returns the buffers' share, and half of what the keys leave of theirs.
func (b budget) forBuffers(keyBytes int) int {
	if b.isTight {
		return b.buffers
	}
	return b.buffers + max(0, b.keys-keyBytes)/2
}

// forKeys returns the keys' share, and a third of what the buffers leave of theirs.
func (b budget) forKeys(buffered int) int {
	if b.isTight {
		return b.keys
	}
	return min(b.keys+max(0, b.buffers-buffered)/3, mostKeyBytes)
}

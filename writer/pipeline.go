package writer

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/singerlake/singerlake/iceberg"
	"github.com/singerlake/singerlake/internal/rows/column"
	"github.com/singerlake/singerlake/internal/rows/decode"
)

// task is a run of records for a worker to decode.
type task struct {
	decode  func(*task) error
	size    int    // of its input
	release func() // unless nil, frees the input that this task is the last to read
	cut     func() // unless nil, leaves out the record at which decode failed, and those after it
	parts   []*part
	err     error
	done    chan struct{}
}

// part holds a task's rows of one stream, up to the next change of its schema version.
type part struct {
	*decode.Decoder
	version *versionWriter
	last    int64 // the ordinal of its last record
	keys    column.Keys
	runs    []iceberg.PartitionRun
	// packed has the rows of each run if the runs are small, and is otherwise empty.
	packed [][]byte
	packer column.Packer
}

// partFor adds a part for a schema version.
func (t *task) partFor(w *versionWriter) *part {
	w = w.latest()
	p, _ := w.parts.Get().(*part)
	if p == nil {
		p = &part{Decoder: w.plan.NewDecoder(), version: w}
	}
	t.parts = append(t.parts, p)
	return p
}

func (t *task) recycle() {
	for _, p := range t.parts {
		p.Reset()
		p.version.parts.Put(p)
	}
	t.parts = nil
}

func (t *task) run() (err error) {
	defer recoverDamage(&err)
	if err := t.decode(t); err != nil {
		return err
	}
	for _, p := range t.parts {
		if p.keys.Reset(); p.Plan.Key != nil {
			p.keys.Add(p.Batch, p.Plan.Key)
		}
		if p.runs, err = p.version.partitioner.Split(p.runs[:0], p.Batch); err != nil {
			return fmt.Errorf("stream %q: partition a row: %w", p.version.stream.name, err)
		}
		p.pack()
	}
	return nil
}

// pack readies small runs for their buffers' piles, while the worker has them at hand.
func (p *part) pack() {
	const smallRun = 16 << 10 // bytes
	p.packed = p.packed[:0]
	if used, _ := p.Batch.Size(); used >= smallRun*len(p.runs) {
		return
	}
	p.packer.Reset(p.Batch)
	for _, run := range p.runs {
		p.packed = append(p.packed, p.packer.Next(run.Rows))
	}
}

// pipeline has workers decode the records, and merges their columns into the buffers in the order of the input.
type pipeline struct {
	*session
	buffers *buffers
	// addColumns gives a task's records the columns that they need, and reports whether it must be decoded again.
	addColumns func(context.Context, *task) (bool, error)

	queue    chan *task
	workers  sync.WaitGroup
	tasks    []*task // those in flight, oldest first
	inFlight int     // their bytes of input

	ordinal    int64          // of the next record, counted over all streams
	merged     int64          // the ordinal of the first record that is not merged yet
	began      time.Time      // when the current checkpoint's first rows could come
	routes     routes         // a copy for tasks to share, or nil if it is out of date
	building   *lineTask      // gathers the records that no task has yet
	spareLines [][]recordLine // emptied lineTask.lines, to use again
}

func (pl *pipeline) startWorkers() {
	pl.queue = make(chan *task, pl.budget.tasks+1)
	for range pl.budget.workers {
		pl.workers.Go(func() {
			for t := range pl.queue {
				t.err = t.run()
				close(t.done)
			}
		})
	}
}

func (pl *pipeline) stopWorkers() {
	close(pl.queue)
	pl.workers.Wait()
}

// submit hands a task to the workers, and merges finished ones until there is room for another.
func (pl *pipeline) submit(ctx context.Context, t *task) error {
	t.done = make(chan struct{})
	pl.tasks, pl.inFlight = append(pl.tasks, t), pl.inFlight+t.size
	pl.queue <- t
	for len(pl.tasks) > pl.budget.tasks || len(pl.tasks) > 1 && pl.inFlight > pl.budget.input {
		if err := pl.mergeOldest(ctx); err != nil {
			return err
		}
	}
	return nil
}

// oldestDone returns a channel that is ready when a task can be merged. With none in flight it is nil.
func (pl *pipeline) oldestDone() <-chan struct{} {
	if len(pl.tasks) == 0 {
		return nil
	}
	return pl.tasks[0].done
}

func (pl *pipeline) mergeOldest(ctx context.Context) error {
	t := pl.tasks[0]
	<-t.done
	pl.tasks, pl.inFlight = pl.tasks[1:], pl.inFlight-t.size
	if err := pl.complete(ctx, t); err != nil {
		return pl.fail(err)
	}
	if t.err != nil {
		return pl.reject(ctx, t)
	}
	return pl.fail(pl.merge(ctx, t))
}

func (pl *pipeline) merge(ctx context.Context, t *task) error {
	for _, p := range t.parts {
		pl.buffers.noteSlot(p)
		if err := pl.buffers.merge(ctx, p); err != nil {
			return err
		}
		pl.merged = max(pl.merged, p.last+1)
	}
	if t.recycle(); t.release != nil {
		t.release()
	}
	return pl.buffers.relieveBuffers(ctx)
}

// reject fails the load at a task's bad record. A driven run commits the records before it, so those are merged.
func (pl *pipeline) reject(ctx context.Context, t *task) error {
	pl.failure = t.err
	if pl.driven != nil && t.cut != nil {
		t.cut()
		t.recycle()
		t.err = t.run()
		pl.unsound = pl.unsound || pl.complete(ctx, t) != nil || t.err == nil && pl.merge(ctx, t) != nil
	}
	return pl.failure
}

// complete decodes a task's records again until they have all the columns that they are to have.
func (pl *pipeline) complete(ctx context.Context, t *task) error {
	for {
		outdated, err := pl.addColumns(ctx, t)
		if err != nil || !outdated {
			return err
		}
		t.recycle()
		t.err = t.run()
	}
}

// drain merges every record that has been read.
func (pl *pipeline) drain(ctx context.Context) error {
	if pl.failure != nil {
		return pl.failure
	}
	err := pl.submitLines(ctx)
	for len(pl.tasks) > 0 && err == nil {
		err = pl.mergeOldest(ctx)
	}
	return err
}

package writer

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/singerlake/singerlake/internal/wire/singer"
)

// checkpointer decides when the tables are committed, and prints each STATE once its rows are.
type checkpointer struct {
	*session
	pipeline   *pipeline
	buffers    *buffers
	pii        *piiReview
	completion *completion

	states   io.Writer
	clock    *time.Timer
	interval time.Duration // of the current checkpoint
	// due is set while a checkpoint waits for the next STATE. overdue says that the clock has struck once already.
	due, overdue bool
	mayTend      bool
	last         bool // the next checkpoint ends a load that is not complete

	state        []byte // the newest that is not empty
	statePrinted bool
}

func (cp *checkpointer) onState(ctx context.Context, value []byte) error {
	cp.completion.noteState(singer.CurrentlySyncing(value), cp.pipeline.ordinal)
	if !singer.IsEmptyState(value) {
		cp.state, cp.statePrinted = bytes.Clone(value), false
		if cp.driven != nil {
			cp.driven.noteState(cp.state, cp.pipeline.ordinal, cp.pipeline.merged)
		}
	}
	if cp.due {
		return cp.checkpoint(ctx, false)
	}
	return nil
}

// relieveKeys asks for a checkpoint at the next STATE as the keys near their budget, and makes one
// at once when they reach it.
func (cp *checkpointer) relieveKeys(ctx context.Context) error {
	room := cp.budget.forKeys(cp.buffers.buffered)
	if cp.failure != nil || cp.buffers.keyBytes <= room*3/4 {
		return nil
	}
	if cp.due = true; cp.buffers.keyBytes <= room {
		return nil
	}
	return cp.checkpoint(ctx, false)
}

func (cp *checkpointer) startClock() {
	if cp.clock == nil {
		cp.clock = time.NewTimer(cp.config.CheckpointInterval)
	}
	cp.interval = cp.config.CheckpointInterval
	cp.clock.Reset(cp.interval)
	cp.pipeline.began, cp.due, cp.overdue = time.Now(), false, false
}

// onClock makes a checkpoint at once if no record has followed the last STATE. Otherwise it waits one more
// interval for the next STATE: a run that resumes from a checkpoint made there repeats no record.
func (cp *checkpointer) onClock(ctx context.Context) error {
	if cp.overdue || cp.completion.stateAt == cp.pipeline.ordinal {
		return cp.checkpoint(ctx, false)
	}
	cp.due, cp.overdue = true, true
	cp.clock.Reset(cp.interval)
	return nil
}

// checkpoint commits every table, and then prints the STATE that this covers.
func (cp *checkpointer) checkpoint(ctx context.Context, final bool) error {
	if err := errors.Join(cp.pipeline.drain(ctx), cp.buffers.awaitFlushes()); err != nil {
		return cp.failure
	}
	if err := cp.pii.checkSlips(cp.streams.all...); err != nil {
		if final || cp.last || cp.buffers.keyBytes > cp.budget.keys/2 {
			return cp.fail(err)
		}
		cp.warnOnce("checkpoints wait until it is clear what a pii rule means: " + err.Error())
		cp.startClock()
		return nil
	}
	c, newState := cp.begin(final)

	var streams []*stream
	for _, s := range cp.streams.all {
		if !s.overwrites() || final {
			if s.dirty {
				streams = append(streams, s)
			}
		} else if cp.buffers.keyBytes > cp.budget.keys/2 && s.keys != nil && !cp.last {
			if err := cp.buffers.sealEarly(ctx, s); err != nil {
				return cp.fail(err)
			}
		}
	}
	if len(streams) == 0 && newState { // some table must record it
		if at := slices.IndexFunc(cp.streams.all, func(s *stream) bool { return final || !s.overwrites() }); at >= 0 {
			streams = cp.streams.all[at : at+1]
		}
	}
	err := cp.commitAll(ctx, streams, c)
	if cp.buffers.recount(); err != nil {
		return cp.fail(err)
	}
	if cp.buffers.fromSlot = false; len(streams) > 0 {
		cp.config.Log.Debug(fmt.Sprintf("committed a checkpoint after %d records", c.next))
	}
	if newState {
		if _, err := cp.states.Write(append(slices.Clip(c.state), '\n')); err != nil {
			return cp.fail(
				fmt.Errorf(
					"print the STATE: %w; its rows are committed, so a run from the last stored STATE loses none",
					err,
				),
			)
		}
		cp.statePrinted = true
	}
	cp.mayTend = true
	cp.startClock()
	return nil
}

// beforeInput looks after the tables, once for each checkpoint. It waits for more input, so that the tables of a
// silent tap stay still, and those of a load that ends here are not tended twice.
func (cp *checkpointer) beforeInput() {
	if cp.mayTend {
		cp.mayTend = false
		cp.tendBetweenCheckpoints()
	}
}

// begin settles which STATE a checkpoint records, and reports whether that is a new one.
func (cp *checkpointer) begin(final bool) (c *checkpoint, newState bool) {
	c = &checkpoint{final: final, next: cp.pipeline.ordinal}
	if cp.driven != nil {
		now := cp.coverNow()
		c.state, c.covers = now.state, now.next
		return c, cp.driven.isNews(c, cp.run.ID)
	}
	if final || !slices.ContainsFunc(cp.streams.all, (*stream).overwrites) {
		c.state = cp.state
	}
	return c, c.state != nil && !cp.statePrinted
}

// commitAll commits all tables but the last side by side, and then the last. That one records the STATE, which
// must not be found in the lake before every table has its rows.
func (cp *checkpointer) commitAll(ctx context.Context, streams []*stream, c *checkpoint) error {
	var group errgroup.Group
	var failed atomic.Bool
	group.SetLimit(cp.budget.stores)
	for i, s := range streams {
		// After a failure no commit starts. Those under way go on, as breaking one off leaves its outcome unknown.
		group.Go(func() (err error) {
			if failed.Load() {
				return nil
			}
			if err = s.seal(ctx, &cp.budget); err == nil && i < len(streams)-1 {
				err = cp.commit(ctx, s, c, false)
			}
			if err != nil {
				failed.Store(true)
			}
			return err
		})
	}
	if err := group.Wait(); err != nil || len(streams) == 0 {
		return err
	}
	return cp.commit(ctx, streams[len(streams)-1], c, true)
}

// Package writer loads Singer messages into Iceberg tables.
//
// A STATE is printed only after the rows before it are committed, and after an error nothing since the last
// checkpoint is committed. [Run] also starts the tap, keeps its STATE in the lake, and lands appends exactly once.
//
// The goroutine that calls Load sees every line in order, and passes it through these parts:
//
//	intake        splits the input into messages
//	declarations  takes SCHEMA and ACTIVATE_VERSION, and finds each stream's table
//	pipeline      has workers decode runs of records into columns, and keeps them in order
//	buffers       gathers rows for each schema version and partition, and stores full buffers
//	checkpointer  decides when to commit, and prints the STATE
//	commitAttempt builds one table's commit; the stream's method says what becomes of its stored rows
package writer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/singerlake/singerlake/catalog"
	"github.com/singerlake/singerlake/iceberg"
)

const progressEvery = 250 * time.Millisecond

// load is one run: its parts, and the event loop that drives them. Only the goroutine that called Load
// touches it, so no part needs a lock.
type load struct {
	*session
	intake      *intake
	pipeline    *pipeline
	buffers     *buffers
	pii         *piiReview
	completion  *completion
	checkpoints *checkpointer

	stop     <-chan struct{}
	stopped  bool // the caller ended the load before its input ended
	progress *time.Ticker
}

// newLoad wires the parts. Each knows only those that were made before it.
func newLoad(se *session, states io.Writer, stop <-chan struct{}) *load {
	l := &load{session: se, stop: stop}
	l.pii = &piiReview{session: se, usage: newUsage()}
	l.completion = &completion{session: se}
	l.buffers = &buffers{session: se, pii: l.pii}
	l.pipeline = &pipeline{session: se, buffers: l.buffers}
	l.checkpoints = &checkpointer{
		session: se, pipeline: l.pipeline, buffers: l.buffers, pii: l.pii, completion: l.completion, states: states,
	}
	declared := &declarations{
		session:     se,
		pipeline:    l.pipeline,
		buffers:     l.buffers,
		pii:         l.pii,
		completion:  l.completion,
		checkpoints: l.checkpoints,
		early:       map[string]int64{},
		ahead: &tablesAhead{
			session:  se,
			openings: map[iceberg.Ident]*opening{},
			turns:    make(chan struct{}, aheadLimit),
		},
	}
	l.pipeline.addColumns = declared.addColumns
	l.intake = &intake{
		session: se, pipeline: l.pipeline, checkpoints: l.checkpoints, declarations: declared, pause: l.pause,
	}
	return l
}

// Load reads Singer messages from input, as JSON lines or Arrow streams, until it ends. After
// each checkpoint it writes the newest STATE value that is committed to states, as one line.
//
// If ctx ends, Load checkpoints what it has read and returns with Result.Stopped set, and may
// leave a Read of input pending. After an error nothing since the last checkpoint is committed.
func Load(ctx context.Context, c *catalog.Catalog, input io.Reader, states io.Writer, config Config) (Result, error) {
	result, err := execute(
		ctx,
		c,
		config,
		states,
		func(l *load, work context.Context) error { return l.read(work, input) },
	)
	if errors.Is(err, errStoppedAtLock) {
		return Result{Stopped: true}, nil
	}
	return result, err
}

var errStoppedAtLock = fmt.Errorf("stopped while waiting for the lock: %w", context.Canceled)

// execute has feed give a load its input, under the tap's lock, and then does the upkeep.
func execute(
	ctx context.Context,
	c *catalog.Catalog,
	config Config,
	states io.Writer,
	feed func(*load, context.Context) error,
) (Result, error) {
	watchesSlots := config.CheckpointInterval == 0
	config, rules, err := config.resolve()
	if err != nil {
		return Result{}, err
	}
	l := newLoad(newSession(c, config, rules), states, ctx.Done())
	l.caller, l.buffers.watchesSlots = ctx, watchesSlots
	err = l.underLock(ctx, feed)
	result := l.result()
	if err == nil && !result.Stopped && config.Upkeep != nil {
		l.tendAfterLoad(ctx)
	}
	return result, err
}

func (l *load) underLock(ctx context.Context, feed func(*load, context.Context) error) error {
	release, err := l.lock(ctx)
	if err != nil {
		if ctx.Err() != nil {
			return errStoppedAtLock
		}
		return err
	}
	defer release()

	// A stop must not break off a commit, so the work runs under a context of its own.
	work, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	l.pipeline.startWorkers()
	err = feed(l, work)
	cancel()
	l.abandon(work)
	return err
}

// read is the load's event loop.
func (l *load) read(ctx context.Context, input io.Reader) error {
	events := make(chan event, 1)
	go readInput(ctx, input, events)
	l.progress = time.NewTicker(progressEvery)
	defer l.progress.Stop()
	l.checkpoints.startClock()
	defer l.checkpoints.clock.Stop()

	for {
		l.checkpoints.followSlot()
		var err error
		select {
		case e := <-events:
			if errors.Is(e.err, io.EOF) {
				return l.finish(ctx)
			}
			if e.err == nil {
				l.checkpoints.beforeInput()
			}
			err = l.intake.take(ctx, e)
		case <-l.pipeline.oldestDone():
			if err = l.pipeline.mergeOldest(ctx); err == nil {
				err = l.intake.moveOn(ctx)
			}
		case <-l.checkpoints.clock.C:
			err = l.checkpoints.onClock(ctx)
		case <-l.progress.C:
			l.report()
			err = l.buffers.reapFlushes()
		case <-l.stop:
			err = errStopped
		}
		if errors.Is(err, errStopped) {
			return l.finish(ctx)
		}
		if err != nil {
			return err
		}
	}
}

// pause does, within a long piece of input, what the event loop does between pieces.
func (l *load) pause(ctx context.Context) error {
	l.checkpoints.beforeInput()
	l.checkpoints.followSlot()
	select {
	case <-l.stop:
		return errStopped
	case <-l.progress.C:
		l.report()
	case <-l.checkpoints.clock.C:
		return l.checkpoints.onClock(ctx)
	default:
	}
	return l.checkpoints.relieveKeys(ctx)
}

// errStopped unwinds a long piece of input once the caller's context has ended.
var errStopped = errors.New("stopped")

func (l *load) report() {
	if l.config.Progress != nil {
		l.config.Progress(l.result())
	}
}

func (l *load) isStopping() bool {
	select {
	case <-l.stop:
		return true
	default:
		return false
	}
}

// finish makes the last checkpoint.
func (l *load) finish(ctx context.Context) error {
	if err := l.pipeline.drain(ctx); err != nil {
		return err
	}
	l.pii.warnOfSlips()
	if l.driven != nil {
		return l.succeed(ctx)
	}
	if l.stopped = l.isStopping(); l.stopped {
		l.checkpoints.last = true
		if slices.ContainsFunc(l.streams.all, (*stream).overwrites) {
			l.config.Log.Warn(
				"stopped before the end of input: no table is overwritten, and no further STATE is printed",
			)
		}
		for _, s := range l.streams.all {
			s.postponeRepeat()
		}
		return l.checkpoints.checkpoint(ctx, false)
	}
	return l.complete(ctx)
}

// complete commits what waited for the end of input.
func (l *load) complete(ctx context.Context) error {
	for name := range l.intake.declarations.early {
		l.config.Log.Warn(fmt.Sprintf("ignoring ACTIVATE_VERSION for the stream %q, which had no SCHEMA", name))
	}
	if err := l.pii.checkSlips(l.streams.all...); err != nil {
		return err
	}
	l.pii.warnOfUnusedRules()
	for _, s := range l.streams.all {
		if err := l.completion.settleAtEnd(s); err != nil {
			return fmt.Errorf("stream %q: %w", s.name, err)
		}
	}
	if err := l.checkpoints.checkpoint(ctx, true); err != nil {
		return err
	}
	l.closeRefreshes(ctx)
	return nil
}

// abandon ends all background work, and removes the files that no commit took.
func (l *load) abandon(ctx context.Context) {
	l.pipeline.stopWorkers()
	l.knownKeys.Close()
	l.intake.declarations.ahead.wait()
	for _, f := range l.buffers.flushes {
		<-f.done
	}
	l.buffers.shelf.Clear()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpTime)
	defer cancel()
	for _, s := range l.streams.all {
		s.discard(ctx)
	}
}

// cleanUpTime bounds the clean-up after an error, as the storage may be its cause.
const cleanUpTime = 15 * time.Second

package writer

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/singerlake/singerlake/internal/wire/singer"
)

// intake splits the input into messages, and hands each to the part that deals with it.
type intake struct {
	*session
	pipeline     *pipeline
	checkpoints  *checkpointer
	declarations *declarations
	// pause lets the event loop do its work in the middle of a long BATCH file or Arrow batch.
	pause func(context.Context) error

	line, bytes int64 // read so far
	ended       bool  // the input could not be read any further
}

func lineName(number int64) string { return "line " + strconv.FormatInt(number, 10) }

// take handles one piece of input.
func (in *intake) take(ctx context.Context, e event) error {
	switch {
	case e.err != nil:
		if in.ended = true; e.where == "" {
			e.where = lineName(in.line + 1)
		}
		return in.fault(ctx, lineError(e.where, "", e.err))
	case e.rows != nil:
		return in.takeRows(ctx, e.rows, e.where)
	case e.message != nil:
		return in.message(ctx, e.message, e.where)
	}
	in.bytes += int64(len(e.lines))
	lookedAhead, streams := false, len(in.streams.all)
	for rest := []byte(e.lines); len(rest) > 0; {
		var line []byte
		line, rest = singer.NextLine(rest)
		if in.line++; singer.IsRecord(line) {
			in.pipeline.addRecord(line, in.line)
		} else if len(line) > 0 {
			if err := in.message(ctx, line, lineName(in.line)); err != nil {
				return err
			}
			if !lookedAhead && len(in.streams.all) > streams { // where one stream begins, others may
				in.declarations.ahead.look(ctx, rest)
				lookedAhead = true
			}
		}
	}
	in.pipeline.endChunk(e.lines)
	return in.moveOn(ctx)
}

// fault returns the first error in the input: one of the records in flight, or else err.
func (in *intake) fault(ctx context.Context, err error) error {
	if earlier := in.pipeline.drain(ctx); earlier != nil {
		return earlier
	}
	return err
}

// message handles a line that is not a RECORD.
func (in *intake) message(ctx context.Context, line []byte, where string) error {
	m, err := singer.Parse(line)
	if err == nil {
		switch m.Type {
		case singer.State:
			return in.checkpoints.onState(ctx, m.Value)
		case singer.Schema:
			err = in.declarations.onSchema(ctx, m.Stream, line)
		case singer.ActivateVersion:
			err = in.declarations.onActivate(ctx, m)
		case singer.Batch:
			err = in.onBatch(ctx, m, where)
		case singer.Record: // it gives "type" twice
			in.pipeline.addRecord(line, in.line)
		default:
			in.warnOnce(fmt.Sprintf("ignoring messages of the unknown type %.40q", m.Type))
		}
	}
	if err == nil || errors.Is(err, errStopped) || in.failure != nil {
		return err
	}
	return in.fault(ctx, lineError(where, m.Stream, err))
}

// moveOn gives the workers the lines that wait, and makes a checkpoint if the keys need one.
func (in *intake) moveOn(ctx context.Context) error {
	if err := in.pipeline.offerLines(ctx); err != nil {
		return err
	}
	return in.checkpoints.relieveKeys(ctx)
}

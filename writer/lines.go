package writer

import (
	"context"
	"errors"
	"time"

	"github.com/singerlake/singerlake/internal/rows/decode"
	"github.com/singerlake/singerlake/internal/wire/jsonscan"
	"github.com/singerlake/singerlake/internal/wire/jsontree"
	"github.com/singerlake/singerlake/internal/wire/singer"
)

// tableVersion is a record's version, if it has one.
type tableVersion struct {
	number int64
	set    bool
}

// route says where a stream's records go. It does not change.
type route struct {
	writer *versionWriter
	// version is the table version of the records that state none.
	version tableVersion
}

// routes maps stream names to their routes. Tasks share it, so it is replaced and never changed.
type routes map[string]*route

// lineTask is a run of RECORD lines, or of the bare records of a BATCH file.
type lineTask struct {
	lines   []recordLine
	size    int
	chunks  []singer.Chunk // the chunks that this task is the last to read
	held    int            // the bytes of their memory
	mix     streamMix
	routes  routes
	changes []routeChange
	ordinal int64 // of the first record
	times   decode.Envelope

	bare  *route // set for a BATCH file
	where string // the file
}

type recordLine struct {
	text   []byte
	number int64
}

// routeChange takes effect before one of a task's lines.
type routeChange struct {
	before int
	route  *route
}

func (pl *pipeline) addRecord(text []byte, number int64) {
	if pl.building == nil {
		if pl.routes == nil {
			pl.routes = make(routes, len(pl.streams.all))
			for _, s := range pl.streams.all {
				pl.routes[s.name] = s.route
			}
		}
		pl.building = &lineTask{routes: pl.routes, ordinal: pl.ordinal, times: pl.envelope()}
		if last := len(pl.spareLines) - 1; last >= 0 {
			pl.building.lines, pl.spareLines = pl.spareLines[last], pl.spareLines[:last]
		}
	}
	lt := pl.building
	lt.lines, lt.size = append(lt.lines, recordLine{text, number}), lt.size+len(text)
	if pl.ordinal++; len(lt.routes) > fewStreams {
		lt.mix.note(&pl.streams, text)
	}
}

func (pl *pipeline) envelope() decode.Envelope {
	return decode.Envelope{Now: time.Now().UnixMicro(), BatchedAt: pl.began.UnixMicro()}
}

// reroute sends a stream's later records another way.
func (pl *pipeline) reroute(s *stream, to route) {
	if s.route, pl.routes = &to, nil; pl.building != nil {
		pl.building.changes = append(pl.building.changes, routeChange{len(pl.building.lines), s.route})
	}
}

// endChunk says that a chunk has no more lines.
func (pl *pipeline) endChunk(chunk singer.Chunk) {
	if lt := pl.building; lt != nil {
		lt.chunks, lt.held = append(lt.chunks, chunk), lt.held+cap(chunk)
	}
}

// offerLines submits the lines gathered so far, unless they are few and the workers have enough to do. A task costs
// some time whatever its size, and again for each of its streams.
func (pl *pipeline) offerLines(ctx context.Context) error {
	lt, enough := pl.building, singer.ChunkSize/2
	if lt != nil && lt.isInterleaved() {
		enough = 4 * singer.ChunkSize
	}
	if lt != nil && lt.held < min(enough, pl.budget.input/pl.budget.tasks) && len(pl.tasks) > pl.budget.workers {
		return nil
	}
	return pl.submitLines(ctx)
}

// submitLines submits the lines gathered so far.
func (pl *pipeline) submitLines(ctx context.Context) error {
	lt := pl.building
	if pl.building = nil; lt == nil {
		return nil
	}
	return pl.submit(ctx, &task{decode: lt.decode, size: lt.size, release: func() {
		for _, chunk := range lt.chunks {
			chunk.Release()
		}
		clear(lt.lines)
		pl.spareLines = append(pl.spareLines, lt.lines[:0])
	}})
}

func (lt *lineTask) decode(t *task) error {
	if lt.isInterleaved() {
		if lt.decodeLines(t, lt.mix.order()) == nil {
			return nil
		}
		t.recycle()
		lt.mix = streamMix{} // the fault to report is the first in the input
	}
	err := lt.decodeLines(t, nil)
	if !errors.Is(err, decode.ErrRepeated) {
		return err
	}
	// Of a property given twice the last counts. That is rare, so it costs a second pass.
	t.recycle()
	for i, line := range lt.lines {
		// A line that is not JSON stays as it is, and fails in its turn.
		if tree, err := jsontree.Parse(line.text); err == nil {
			lt.lines[i].text = tree.Append(nil)
		}
	}
	return lt.decodeLines(t, nil)
}

// decodeLines takes the lines in some order, or in their own if that is nil.
func (lt *lineTask) decodeLines(t *task, order []int32) error {
	r := recordReader{task: t, routes: lt.routes, parts: map[*stream]*part{}}
	changes := lt.changes
	for i := range lt.lines {
		if order != nil {
			i = int(order[i])
		}
		line := lt.lines[i]
		for ; len(changes) > 0 && changes[0].before == i; changes = changes[1:] {
			r.change(changes[0].route)
		}
		r.envelope, r.ordinal = lt.times, lt.ordinal+int64(i)
		var err error
		if lt.bare != nil {
			err = r.bareRecord(line.text, lt.bare)
		} else {
			err = r.message(line.text)
		}
		if err != nil {
			t.cut = func() { lt.lines = lt.lines[:i] }
			return lt.explain(line, err)
		}
	}
	return nil
}

func (lt *lineTask) explain(line recordLine, err error) error {
	if syntax := jsonscan.Check(line.text, 2); syntax != nil {
		err = syntax
	}
	if lt.bare != nil {
		return lineError(lt.where+", "+lineName(line.number)+" of the file", lt.bare.writer.stream.name, err)
	}
	m, _ := singer.Parse(line.text)
	return lineError(lineName(line.number), m.Stream, err)
}

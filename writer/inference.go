package writer

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	ice "github.com/apache/iceberg-go"

	"github.com/singerlake/singerlake/internal/rows/decode"
	"github.com/singerlake/singerlake/internal/rows/infer"
	"github.com/singerlake/singerlake/internal/wire/sdc"
	"github.com/singerlake/singerlake/schema"
)

// Under on_new_property: add, a worker that meets a value without a column rescues it as usual, and reports it. When
// the task's turn comes to be merged, its version gains the columns, and the task is decoded again. The version keeps
// the tap's fingerprint, so its new writer takes the place of the old one.

var undeclaredChoices = map[NewProperty]decode.Undeclared{
	RescueNew: decode.RescueUndeclared,
	AddNew:    decode.ReportUndeclared,
	DropNew:   decode.DropUndeclared,
	FailOnNew: decode.RefuseUndeclared,
}

// parse maps a SCHEMA message, with the properties that were inferred so far unless those are nil.
func (r *streamRule) parse(message []byte, inferred *infer.Tree, keys []string) (*schema.Version, error) {
	var more []byte
	if inferred != nil {
		more = inferred.Schema()
	}
	switch {
	case r.method.keyed:
		return schema.ParseKeyed(message, more, r.rules, keys)
	case inferred == nil:
		return schema.Parse(message, r.rules, keys)
	}
	return schema.ParseExtended(message, more, r.rules, keys)
}

// newInference returns nil unless the stream's undeclared properties get columns.
func (r *streamRule) newInference(layout schema.Layout) *infer.Tree {
	if r.OnNewProperty != AddNew {
		return nil
	}
	return infer.New(layout)
}

// latest returns the writer that takes this one's records now.
func (w *versionWriter) latest() *versionWriter {
	for next := w.successor.Load(); next != nil; next = w.successor.Load() {
		w = next
	}
	return w
}

// addColumns gives a task's versions the columns that its records need. It reports whether the task must be decoded
// again, as it must if an earlier task has done so since.
func (d *declarations) addColumns(ctx context.Context, t *task) (outdated bool, err error) {
	for _, p := range t.parts {
		if p.version.successor.Load() == nil && len(p.Sightings) > 0 {
			if err := d.observe(ctx, p.version, p.Sightings); err != nil {
				return false, fmt.Errorf(
					"stream %q: add columns for undeclared properties: %w",
					p.version.stream.name,
					err,
				)
			}
		}
		outdated = outdated || p.version.successor.Load() != nil
	}
	return outdated, nil
}

func (d *declarations) observe(ctx context.Context, w *versionWriter, sightings []infer.Sighting) error {
	s := w.stream
	for _, sighting := range sightings {
		s.inferred.Observe(sighting)
	}
	if s.inferred.Full {
		d.warnOnce(fmt.Sprintf("stream %q has %d inferred columns, so further properties are kept in _sdc_rescued; "+
			"if one of its objects is a map, give that the type json under streams.columns", s.name, infer.MaxColumns))
	}
	if w.inferredChanges == s.inferred.Changes {
		return nil
	}
	w.inferredChanges = s.inferred.Changes
	v, err := s.rule.parse(w.declared, s.inferred, append([]string{}, w.schema.Keys...))
	if err != nil || bytes.Equal(v.Message, w.schema.Message) {
		return err
	}
	delete(s.writers, v.Fingerprint)
	next, err := d.writerFor(ctx, s, v)
	if err != nil {
		return err
	}
	if err := d.replace(w, next); err != nil || !next.widens {
		return err
	}
	return d.rebindOthers(ctx, s, next)
}

// replace has next take all that w has had in this checkpoint, and all that it would get.
func (d *declarations) replace(w, next *versionWriter) error {
	s := w.stream
	next.declared, next.inferredChanges, next.seen = w.declared, w.inferredChanges, w.seen
	next.records, next.rescued = w.records, w.rescued
	w.successor.Store(next)
	s.grown = true
	if at := slices.Index(s.order, w); at >= 0 {
		s.order[at] = next
	}
	for message, writer := range s.byMessage {
		s.byMessage[message] = writer.latest()
	}
	if s.route.writer == w {
		d.pipeline.reroute(s, route{next, s.route.version})
	}
	return d.buffers.handOver(w, next)
}

// handOver moves a writer's buffers to its successor, or else each new column would leave a small file behind. A buffer
// stays where it is if its file has begun, if it has rows on the shelf, or if one of its columns has widened.
func (bs *buffers) handOver(from, to *versionWriter) error {
	for key, b := range from.partitions {
		if b.last != nil || b.batch == nil || b.pile.Shelved > 0 {
			continue
		}
		if err := b.pile.MoveTo(b.batch); err != nil {
			return err
		}
		bs.measure(b)
		extended := b.batch.Extend(to.plan.Shape)
		if extended == nil {
			continue
		}
		files, err := bs.newDataWriter(to, key)
		if err != nil {
			return err
		}
		b.version, b.writer, b.batch, to.partitions[key] = to, files, extended, b
		delete(from.partitions, key)
		bs.measure(b)
	}
	return nil
}

// startingLayout returns the layout that the commit's versions are fitted into. That is the table's, unless columns
// were inferred: their field ids follow the order in which values came, which fitting the versions again would not
// repeat. If another engine has changed the columns meanwhile, that shows, and the load ends.
func (a *commitAttempt) startingLayout() schema.Layout {
	s := a.stream
	if !s.grown || !a.hasCommittedColumns() {
		return a.tx.Layout()
	}
	layout := s.layout
	if s.table.Current() == nil { // as in any new table, the source's columns come first
		var fed, own []ice.NestedField
		for _, c := range layout.Columns {
			if sdc.Find(c.Name) == nil {
				fed = append(fed, c)
			} else {
				own = append(own, c)
			}
		}
		layout.Columns = append(fed, own...)
	}
	return layout
}

// hasCommittedColumns reports whether the table's columns are still those that the stream's last commit left.
func (a *commitAttempt) hasCommittedColumns() bool {
	now, then := a.tx.Layout(), a.stream.committed
	return now.LastID == then.LastID && now.Schema(0).Equals(then.Schema(0))
}

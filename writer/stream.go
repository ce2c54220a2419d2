package writer

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/singerlake/singerlake/catalog"
	"github.com/singerlake/singerlake/iceberg"
	"github.com/singerlake/singerlake/internal/rows/infer"
	"github.com/singerlake/singerlake/internal/table/property"
	"github.com/singerlake/singerlake/schema"
)

// stream is a Singer stream and its table.
type stream struct {
	name   string
	number int32 // its index in the load's streams
	rule   *streamRule
	table  *iceberg.Table
	// base plus a record's ordinal is its _sdc_sequence.
	base         int64
	layout       schema.Layout // has the columns of every schema version so far
	partitioning iceberg.Partitioning
	committed    schema.Layout // as the table had it at the last commit
	// inherited is the layout of the rows that earlier runs stored. It is empty if there are none.
	inherited schema.Layout
	doubts    []doubt
	growth    keyGrowth

	route     *route
	byMessage map[string]*versionWriter
	writers   map[string]*versionWriter // by fingerprint
	inferred  *infer.Tree               // nil unless undeclared properties get columns

	// hasOriginals is set if a row may have a rescued value of an undeclared property. Under on_missing_property: keep,
	// no record is then complete, as it may lack that property.
	hasOriginals bool
	presence     presence

	pendingCheckpoint
	activation
	refresh refresh
	// firstSequence divides the rows of earlier runs from those of this one.
	firstSequence int64
	// lastRecord is the ordinal of the last record, and statesBefore the number of STATEs before the
	// last SCHEMA that opened the stream or ACTIVATE_VERSION that waits.
	lastRecord, statesBefore int64
	// lastExtraction is the latest _sdc_extracted_at of the run, in microseconds, or 0. Only a history notes it.
	lastExtraction int64
	result         StreamResult
	untended       int // commits since the table was last looked after
}

func (s *stream) overwrites() bool { return s.rule.method.replacesTable }

// isOrdered reports whether sequence_by decides which row a key keeps. A history applies it as it builds its versions.
func (s *stream) isOrdered() bool { return s.rule.SequenceBy != "" && !s.rule.method.keepsHistory }

// keepsHistory reports whether the stream's rows are versions with a span. Without a key, they are only appended.
func (s *stream) keepsHistory() bool { return s.rule.method.keepsHistory && len(s.layout.Key) > 0 }

// openStream finds or makes the table of a stream whose first version is v.
func (d *declarations) openStream(ctx context.Context, rule *streamRule, v *schema.Version) (*stream, error) {
	if err := d.catalog.Limits().CheckProperties(rule.TableProperties); err != nil {
		return nil, err
	}
	t, id, err := d.findTable(ctx, v.Stream, rule)
	if err == nil && t == nil {
		t, err = d.newTable(ctx, id, rule, v)
	}
	if err == nil {
		err = d.checkOwner(t, v.Stream, rule)
	}
	if err != nil {
		return nil, err
	}
	d.reviewFormat(t, rule)
	t.Run = d.run
	t.Configure(rule.TableProperties)
	base := nextSequence(t) - d.pipeline.ordinal
	s := &stream{
		name:         v.Stream,
		rule:         rule,
		table:        t,
		base:         base,
		byMessage:    map[string]*versionWriter{},
		writers:      map[string]*versionWriter{},
		lastRecord:   -1,
		statesBefore: d.completion.stateCount,
		route:        &route{},
		result: StreamResult{
			Stream:    v.Stream,
			Namespace: id.Namespace,
			Table:     id.Name,
			Rescued:   map[string]int64{},
		},
	}
	s.first, s.firstSequence = d.pipeline.ordinal, base+d.pipeline.ordinal
	s.resumeActivation()
	if err := d.resumeRefresh(s); err != nil {
		return nil, err
	}
	s.layout, err = t.Layout()
	s.layout = s.layout.Described([]byte(t.Property(iceberg.PropSchema)))
	s.committed, s.inferred = s.layout, rule.newInference(s.layout)
	if t.Current() != nil {
		s.inherited = s.layout
	}
	if err == nil {
		err = s.findOriginals(ctx)
	}
	return s, err
}

// nextSequence returns a run's first _sdc_sequence in a table. Starting from the clock keeps the sequences of a run
// that never committed from being used again.
func nextSequence(t *iceberg.Table) int64 {
	return max(t.Number(iceberg.PropSequence)+1, time.Now().UnixMicro())
}

func (d *declarations) checkOwner(t *iceberg.Table, name string, rule *streamRule) error {
	const wayOut = "give the stream another table under streams, or set adopt: true to take this one over, " +
		"which lets this stream replace and delete the rows that are in it"
	switch err := t.CheckWritable(); {
	case err != nil || rule.Adopt:
		return err
	case !t.IsSinger():
		return fmt.Errorf("the table %s was not created by Singerlake; %s", t.Ident, wayOut)
	case t.Property(iceberg.PropTap) == defaultTap && d.config.TapName != defaultTap && d.driven != nil:
		d.unsound = true // no other stream may get a table under the wrong name
		return fmt.Errorf("the table %s was loaded without a tap_name, and this run's is %q; if it is this tap's, "+
			"set tap_name: default, which keeps its STATE; if not, give the stream another table under streams",
			t.Ident, d.config.TapName)
	case t.Property(iceberg.PropTap) != d.config.TapName:
		return fmt.Errorf(
			"the tap %q feeds the table %s, and this run's tap_name is %q; %s",
			t.Property(iceberg.PropTap),
			t.Ident,
			d.config.TapName,
			wayOut,
		)
	case t.Property(iceberg.PropStream) != name:
		return fmt.Errorf("the table %s holds the stream %q; %s", t.Ident, t.Stream(), wayOut)
	}
	return nil
}

func (d *declarations) newTable(
	ctx context.Context,
	id iceberg.Ident,
	rule *streamRule,
	v *schema.Version,
) (*iceberg.Table, error) {
	first, err := schema.Evolve(schema.Layout{}, v, d.evolveOptions(rule))
	if err != nil {
		return nil, err
	}
	terms := rule.terms
	if terms == nil && !d.catalog.Limits().PlainPartitions {
		terms, _ = parseTerms(byExtraction("month"))
	}
	partitioning, err := d.bindPartitioning(terms, first.Layout)
	if err != nil {
		return nil, err
	}
	if _, err := iceberg.BindSortOrder(rule.order, first.Layout); err != nil {
		return nil, err
	}
	spec, err := partitioning.Spec(0, first.Layout.Columns, nil)
	if err != nil {
		return nil, err
	}
	properties := iceberg.InitialProperties(v.Stream, d.config.TapName)
	if rule.FormatVersion != 0 {
		properties[property.FormatVersion] = strconv.Itoa(rule.FormatVersion)
	}
	return d.catalog.NewTable(
		ctx,
		id,
		catalog.Definition{
			Schema:     first.Layout.Schema(0),
			Spec:       spec,
			Properties: properties,
		},
	)
}

// bindPartitioning finds the terms' columns, and refuses what the catalog cannot partition by.
func (se *session) bindPartitioning(terms []iceberg.PartitionTerm, layout schema.Layout) (iceberg.Partitioning, error) {
	partitioning, err := iceberg.BindPartitioning(terms, layout)
	for _, field := range partitioning {
		for _, column := range layout.Columns {
			if err == nil && column.ID == field.Source {
				err = se.catalog.Limits().CheckPartition(field.Transform, column)
			}
		}
	}
	return partitioning, err
}

func (se *session) evolveOptions(rule *streamRule) schema.Options {
	return schema.Options{
		Keyed:        rule.method.keyed,
		MayChangeKey: rule.method.replacesTable,
		Metadata:     se.config.AddRecordMetadata,
		History:      rule.method.keepsHistory,
	}
}

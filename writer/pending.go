package writer

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/singerlake/singerlake/iceberg"
	"github.com/singerlake/singerlake/internal/rows/column"
)

// pendingCheckpoint is what a stream has had since its last commit.
type pendingCheckpoint struct {
	dirty  bool
	widens bool             // a column has widened
	grown  bool             // a version has gained inferred columns
	first  int64            // the least ordinal that one of its records can have
	order  []*versionWriter // in the order of their SCHEMA

	partitions []*partitionBuffer
	// sealed has the finished files of each of those buffers, until their arrivals have met the stored rows.
	sealed [][]*stagedFile
	// files has those that sealEarly finished, and tally what became of their records.
	files []*stagedFile
	tally tally

	arrivals
	keyBytes int // their size, as the budget last counted it

	rescued map[string]int64
}

// stagedFile is a finished file that awaits its commit, and its rows that later ones replace.
type stagedFile struct {
	*iceberg.File
	dead column.RowSet
	// version is nil unless all of the file's rows are of that one.
	version *versionWriter
	// copies is set if its rows are changed copies of earlier ones, and not new.
	copies bool
	// dropped counts the dead rows that are left out because no STATE covers them.
	dropped int64
}

// seal finishes the checkpoint's open files, and links the arrivals of each key. No flush may be running.
func (s *stream) seal(ctx context.Context, limits *budget) error {
	var group errgroup.Group
	group.SetLimit(limits.stores)
	if s.keys != nil {
		group.Go(func() error {
			s.link()
			return nil
		})
	}
	for _, b := range s.partitions {
		group.Go(func() error {
			if shelved := int64(min(b.pile.Shelved, limits.rowGroup)); shelved > 0 {
				if err := limits.unshelved.Acquire(ctx, shelved); err != nil {
					return err
				}
				defer limits.unshelved.Release(shelved)
			}
			batch := b.batch
			b.batch = nil
			if err := b.store(ctx, batch, &b.pile, nil, 0); err != nil {
				return err
			}
			return b.writer.Close(ctx)
		})
	}
	if err := group.Wait(); err != nil {
		return fmt.Errorf("stream %q: %w; nothing since the last checkpoint is committed", s.name, err)
	}
	s.sealed = make([][]*stagedFile, len(s.partitions))
	for i, b := range s.partitions {
		for _, f := range b.writer.Files {
			s.sealed[i] = append(s.sealed[i], &stagedFile{File: f, version: b.version})
		}
		clear(b.version.partitions)
	}
	s.partitions = nil
	return nil
}

// sealEarly finishes a stream's files ahead of its commit, and frees its keys. So those keys must have nothing to
// replace in the table: either it is being overwritten, or it has no key.
func (bs *buffers) sealEarly(ctx context.Context, s *stream) error {
	if err := bs.pii.checkSlips(s); err != nil {
		return err
	}
	if err := bs.awaitFlushes(); err != nil {
		return err
	}
	err := s.seal(ctx, &bs.budget)
	if err == nil {
		m := &meeting{session: bs.session, stream: s, layout: s.layout}
		err = m.run(ctx, nil)
		s.files, s.sealed = m.staged(), nil
		s.tally.add(m.tally)
	}
	s.release()
	bs.recount()
	return err
}

// beginCheckpoint starts the next checkpoint at an ordinal, and lets go of the last one's files.
func (s *stream) beginCheckpoint(first int64) {
	for _, w := range s.order {
		w.records, w.rescued = 0, 0
	}
	s.release()
	s.pendingCheckpoint = pendingCheckpoint{first: first, order: []*versionWriter{s.route.writer}, keyBytes: s.keyBytes}
}

// discard removes the files of a checkpoint that will not be committed.
func (s *stream) discard(ctx context.Context) {
	for _, b := range s.partitions {
		b.writer.Discard(ctx)
	}
	var paths []string
	for _, f := range slices.Concat(append(s.sealed, s.files)...) {
		paths = append(paths, f.Path)
	}
	s.table.Discard(ctx, paths...)
}

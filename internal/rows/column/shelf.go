package column

import (
	"fmt"
	"slices"

	"github.com/singerlake/singerlake/internal/rows/scratch"
)

// Shelf is a temporary file on which piles can wait. The zero value is empty. One goroutine may put piles on it while
// others take theirs off.
type Shelf struct {
	// Size counts the bytes that were put on it, also those that have been taken off.
	Size int64

	file   *scratch.File
	joined []byte
}

type span struct{ offset, size int64 }

// Put moves those of a pile's runs that are in memory to the shelf. After an error the pile is unchanged.
func (s *Shelf) Put(p *Pile) (err error) {
	if s.file == nil {
		if s.file, err = scratch.New(); err != nil {
			return err
		}
	}
	s.joined = s.joined[:0]
	for _, block := range append(p.blocks, p.last) {
		s.joined = append(s.joined, block...)
	}
	if _, err := s.file.WriteAt(s.joined, s.Size); err != nil {
		return err
	}
	*p = Pile{Used: p.Used, Shelved: p.Used, shelf: s, spans: append(p.spans, span{s.Size, int64(len(s.joined))})}
	s.Size += int64(len(s.joined))
	return nil
}

func (s *Shelf) unpack(spans []span, b *Batch) error {
	var runs []byte
	for _, at := range spans {
		runs = slices.Grow(runs[:0], int(at.size))[:at.size]
		if _, err := s.file.ReadAt(runs, at.offset); err != nil {
			return fmt.Errorf("read rows back from a temporary file: %w", err)
		}
		b.unpackAll(runs)
	}
	return nil
}

// Clear removes the file. No pile may have runs on it that are still needed.
func (s *Shelf) Clear() {
	s.file.Discard()
	*s = Shelf{}
}

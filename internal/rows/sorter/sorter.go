// Package sorter sorts more items than fit in memory.
package sorter

import (
	"bufio"
	"bytes"
	"container/heap"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"

	"github.com/singerlake/singerlake/internal/rows/scratch"
)

// Sorter puts items in the order of their bytes. It holds up to Budget bytes of them. Beyond that it writes
// sorted runs to a temporary file, and merges those.
type Sorter struct {
	Budget int
	held   int
	items  [][]byte
	widest int // the length of the longest item

	file *scratch.File // nil until the first run is written
	ends []int64       // of the runs in the file
}

const (
	// bytesPerItem is what an item takes beside its own bytes.
	bytesPerItem = 48
	// runBuffer is how many bytes of a run are read or written at once.
	runBuffer = 32 << 10
)

// ErrTemporaryFile is in each error of a Sorter.
var ErrTemporaryFile = errors.New("sort rows in a temporary file")

// Add takes a copy of an item.
func (s *Sorter) Add(item []byte) error {
	s.items, s.widest = append(s.items, bytes.Clone(item)), max(s.widest, len(item))
	if s.held += len(item) + bytesPerItem; s.held < s.Budget {
		return nil
	}
	return s.writeRun()
}

func (s *Sorter) writeRun() (err error) {
	if s.file == nil {
		if s.file, err = scratch.New(); err != nil {
			return explainSort(err)
		}
	}
	items := s.items
	s.items, s.held = nil, 0
	slices.SortFunc(items, bytes.Compare)
	return s.appendRun(func(write func([]byte) bool) error {
		slices.Values(items)(write)
		return nil
	})
}

// appendRun adds the items that fill writes to the file, as one run.
func (s *Sorter) appendRun(fill func(write func([]byte) bool) error) error {
	w := bufio.NewWriterSize(s.file, runBuffer)
	if err := fill(func(item []byte) bool { // Flush reports a failed write
		_, _ = w.Write(binary.AppendUvarint(w.AvailableBuffer(), uint64(len(item))))
		_, err := w.Write(item)
		return err == nil
	}); err != nil {
		return err
	}
	err := w.Flush()
	end, seekErr := s.file.Seek(0, io.SeekCurrent)
	s.ends = append(s.ends, end)
	return explainSort(errors.Join(err, seekErr))
}

func explainSort(err error) error {
	if err != nil {
		return fmt.Errorf("%w: %w; set TMPDIR to a folder with room, or raise memory_limit_mb", ErrTemporaryFile, err)
	}
	return nil
}

// Sorted yields the items in order. Each is valid until the next.
func (s *Sorter) Sorted() iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		if s.file != nil {
			if err := s.merge(func(item []byte) bool { return yield(item, nil) }); err != nil {
				yield(nil, err)
			}
			return
		}
		slices.SortFunc(s.items, bytes.Compare)
		for _, item := range s.items {
			if !yield(item, nil) {
				return
			}
		}
	}
}

// merge first joins runs into longer ones, for as long as there are too many to read side by side.
func (s *Sorter) merge(visit func([]byte) bool) error {
	if err := s.writeRun(); err != nil {
		return err
	}
	var start int64
	for most := max(2, s.Budget/(runBuffer+s.widest)); len(s.ends) > most; s.ends = s.ends[most:] {
		some := s.ends[:most]
		err := s.appendRun(func(write func([]byte) bool) error { return s.mergeRuns(start, some, write) })
		if err != nil {
			return err
		}
		start = some[most-1]
	}
	return s.mergeRuns(start, s.ends, visit)
}

func (s *Sorter) mergeRuns(start int64, ends []int64, visit func([]byte) bool) error {
	var open runs
	for _, end := range ends {
		r := &run{rest: bufio.NewReaderSize(io.NewSectionReader(s.file, start, end-start), runBuffer)}
		if more, err := r.next(); err != nil {
			return err
		} else if more {
			heap.Push(&open, r)
		}
		start = end
	}
	for len(open) > 0 && visit(open[0].item) {
		more, err := open[0].next()
		switch {
		case err != nil:
			return err
		case more:
			heap.Fix(&open, 0)
		default:
			heap.Pop(&open)
		}
	}
	return nil
}

// Close removes the temporary file.
func (s *Sorter) Close() { s.file.Discard() }

// run is a sorted part of the file, and its least item that is yet to be merged.
type run struct {
	item []byte
	rest *bufio.Reader
}

func (r *run) next() (more bool, err error) {
	size, err := binary.ReadUvarint(r.rest)
	if errors.Is(err, io.EOF) {
		return false, nil
	}
	if err == nil {
		r.item = slices.Grow(r.item[:0], int(size))[:size]
		_, err = io.ReadFull(r.rest, r.item)
	}
	return err == nil, explainSort(err)
}

// runs is a heap with the least item on top.
type runs []*run

func (h *runs) Len() int           { return len(*h) }
func (h *runs) Less(i, j int) bool { return bytes.Compare((*h)[i].item, (*h)[j].item) < 0 }
func (h *runs) Swap(i, j int)      { (*h)[i], (*h)[j] = (*h)[j], (*h)[i] }
func (h *runs) Push(r any)         { *h = append(*h, r.(*run)) }

func (h *runs) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

package writer

import (
	"context"
	"fmt"

	"github.com/singerlake/singerlake/iceberg"
	"github.com/singerlake/singerlake/internal/rows/column"
	"github.com/singerlake/singerlake/internal/table/keyindex"
	"github.com/singerlake/singerlake/internal/table/parquetfile"
)

// This file keeps the cost of a search in step with the change, and not with the table.

// aim returns the parts of a file that may have one of the arrivals' keys. If that is most of a file that the load
// does not know, it returns all, and an entry for its keys, so that the next checkpoint need not read them.
func (m *meeting) aim(
	ctx context.Context,
	f *metFile,
	p probe,
) (scanner *iceberg.Scanner, groups []parquetfile.Group, entry *keyindex.Entry, err error) {
	keys := m.stream.keys
	if !keys.MayMatch(f.Bounds) {
		return nil, nil, nil, nil
	}
	source := m.source(f, p.key)
	matches, known := m.knownKeys.Matches(source, keys)
	if known && matches.Len() == 0 {
		return nil, nil, nil, nil
	}
	if scanner, err = m.open(ctx, f); err != nil {
		return nil, nil, nil, err
	}
	if known {
		wanted := func(g parquetfile.Group) bool { return matches.Overlaps(g.First, g.Rows) }
		groups, err = keys.Narrow(scanner.Groups(), wanted)
	} else {
		groups, err = keys.Choose(scanner.Groups())
	}
	if err != nil {
		return nil, nil, nil, fmt.Errorf("read %s: %w", f.Path, err)
	}
	if !m.isLast && keyindex.Rows(groups) > f.Rows/2 {
		if entry = m.knownKeys.Begin(source); entry != nil {
			groups = scanner.Groups()
		}
	}
	return scanner, groups, entry, nil
}

func (m *meeting) source(f *metFile, key []*column.Node) keyindex.Source {
	return keyindex.NewSource(m.stream.name, f.Path, f.Rows, key)
}

// rememberKeys notes the keys of the files that the arrivals went to, and forgets the files that are gone.
func (m *meeting) rememberKeys() {
	s, live := m.stream, make(map[string]bool, len(m.files))
	for _, f := range m.files {
		live[f.Path] = true
	}
	m.knownKeys.Keep(s.name, live)
	if m.isLast || s.keys.Ascends() {
		return
	}
	entries := make([]*keyindex.Entry, len(m.files))
	for arrival := 0; arrival < len(s.places); {
		at := s.places[arrival]
		if at.buffer == held || at.buffer == deleted {
			arrival++
			continue
		}
		row := m.rowOf(arrival)
		f, position := m.files[row.file], int64(row.position)
		if position == 0 {
			entries[row.file] = m.knownKeys.Begin(m.source(f, s.keys.Leaves()))
		}
		// The next arrivals of the same buffer are the file's next rows.
		for ; arrival < len(s.places) && s.places[arrival].buffer == at.buffer && position < f.Rows; arrival++ {
			entries[row.file].Add(position, s.keys.Hash(arrival))
			position++
		}
		if position == f.Rows {
			entries[row.file].End()
			entries[row.file] = nil
		}
	}
}

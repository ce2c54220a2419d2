package keyindex

import (
	"cmp"
	"fmt"
	"io"
	"sync"

	"github.com/singerlake/singerlake/internal/rows/column"
	"github.com/singerlake/singerlake/internal/rows/scratch"
)

// leastWaste is how much room the hashes of files that are gone may take, however few the others are.
const leastWaste = 64 << 20

// Cache remembers the hash of each row's key in some data files, so that a load of many checkpoints need not read
// their keys again for each. A data file never changes, so an entry is true whatever happens to its table.
//
// The hashes lie in a temporary file. If that fails, the Cache knows nothing, and the data files are read. The zero
// value is ready for concurrent use.
type Cache struct {
	mu     sync.Mutex
	file   *scratch.File
	size   int64 // of the file
	waste  int64 // of that size
	broken bool
	tables map[string]map[Source]int64 // where each data file's hashes begin
}

// Source is a data file, as read under one key.
type Source struct {
	table, path, key string
	rows             int64
}

// NewSource names a table's data file. A key with other columns or types makes another source of the same file.
func NewSource(table, path string, rows int64, key []*column.Node) Source {
	s := Source{table: table, path: path, rows: rows}
	for _, leaf := range key {
		s.key += fmt.Sprint(leaf.ID, " ", leaf.Type, " ")
	}
	return s
}

// Matches returns the rows of a file that may have one of the keys in an index, if the file is known.
func (c *Cache) Matches(s Source, x *Index) (rows column.RowSet, known bool) {
	c.mu.Lock()
	offset, known := c.tables[s.table][s]
	file := c.file
	c.mu.Unlock()
	if !known {
		return nil, false
	}
	rows, err := x.matches(io.NewSectionReader(file, offset, s.rows*bytesPerRow), s.rows)
	return rows, err == nil
}

// Entry takes the hashes of one file. A nil Entry ignores them.
type Entry struct {
	cache        *Cache
	source       Source
	file         *scratch.File
	offset, next int64
	waiting      []uint64
	err          error
}

// Begin starts an entry. It returns nil if the file is known, or cannot be.
func (c *Cache) Begin(s Source) *Entry {
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, known := c.tables[s.table][s]; known || c.broken {
		return nil
	}
	if c.file == nil {
		file, err := scratch.New()
		if c.broken = err != nil; c.broken {
			return nil
		}
		c.file, c.size, c.tables = file, 0, map[string]map[Source]int64{}
	}
	e := &Entry{cache: c, source: s, file: c.file, offset: c.size}
	e.waiting = make([]uint64, 0, min(runRows, s.rows))
	c.size += s.rows * bytesPerRow
	return e
}

// Add takes the hash of a row's key. Unless the rows come in order, the entry is void.
func (e *Entry) Add(row int64, hash uint64) {
	if e == nil {
		return
	}
	if row != e.next || row >= e.source.rows {
		e.next = -1
		return
	}
	e.next++
	if e.waiting = append(e.waiting, hash); len(e.waiting) == runRows || e.next == e.source.rows {
		err := writeRun(e.file, e.offset+(e.next-int64(len(e.waiting)))*bytesPerRow, e.waiting)
		e.waiting, e.err = e.waiting[:0], cmp.Or(e.err, err)
	}
}

// AddKeys is Add for the keys of some rows.
func (e *Entry) AddKeys(first int64, keys *column.Keys) {
	for i := 0; e != nil && i < keys.Len(); i++ {
		e.Add(first+int64(i), hashOf(keys.At(i)))
	}
}

// End makes the file known, if every row of it was added.
func (e *Entry) End() {
	if e == nil || e.next != e.source.rows {
		return
	}
	c := e.cache
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.file != e.file: // the cache was emptied meanwhile
	case e.err != nil:
		c.broken = true
		c.empty()
	case c.tables[e.source.table] == nil:
		c.tables[e.source.table] = map[Source]int64{e.source: e.offset}
	default:
		c.tables[e.source.table][e.source] = e.offset
	}
}

// Keep forgets a table's files other than those with some paths. Once most of the cache is waste, it starts afresh.
func (c *Cache) Keep(table string, paths map[string]bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for s := range c.tables[table] {
		if !paths[s.path] {
			delete(c.tables[table], s)
			c.waste += s.rows * bytesPerRow
		}
	}
	if c.waste > max(leastWaste, c.size-c.size/4) {
		c.empty()
	}
}

// Close removes the temporary file.
func (c *Cache) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.empty()
}

func (c *Cache) empty() {
	c.file.Discard()
	c.file, c.tables, c.waste = nil, nil, 0
}

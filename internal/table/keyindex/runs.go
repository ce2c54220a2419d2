package keyindex

import (
	"encoding/binary"
	"io"
	"slices"
	"sync"

	"github.com/singerlake/singerlake/internal/rows/column"
)

// The cache has a file's rows in runs. A run has their hashes, sorted by the top byte, and then the place that each has
// in the run. In that order the hashes go through a sieve from its start to its end, which spares most cache misses.
const (
	runRows               = 1 << 17
	hashBytes, placeBytes = 8, 4
	bytesPerRow           = hashBytes + placeBytes
)

var runBuffers = sync.Pool{New: func() any { return new([]byte) }}

func writeRun(file io.WriterAt, offset int64, hashes []uint64) error {
	var starts [257]int
	for _, hash := range hashes {
		starts[hash>>56+1]++
	}
	for top := range 256 {
		starts[top+1] += starts[top]
	}
	buffer := runBuffers.Get().(*[]byte)
	defer runBuffers.Put(buffer)
	*buffer = slices.Grow((*buffer)[:0], len(hashes)*bytesPerRow)[:len(hashes)*bytesPerRow]
	sorted, places := *buffer, (*buffer)[len(hashes)*hashBytes:]
	for place, hash := range hashes {
		at := starts[hash>>56]
		starts[hash>>56]++
		binary.LittleEndian.PutUint64(sorted[at*hashBytes:], hash)
		binary.LittleEndian.PutUint32(places[at*placeBytes:], uint32(place))
	}
	_, err := file.WriteAt(*buffer, offset)
	return err
}

// suspects are the hashes of a file that passed the sieve. at has where each lies, counted in rows.
type suspects struct {
	hashes []uint64
	at     []int64
}

// matches returns those of a file's rows whose hash may be a key's.
func (x *Index) matches(runs io.ReaderAt, count int64) (rows column.RowSet, err error) {
	x.sift()
	buffer := runBuffers.Get().(*[]byte)
	defer runBuffers.Put(buffer)
	var passed suspects
	for first := int64(0); first < count && err == nil; first += runRows {
		size := int(min(runRows, count-first)) * hashBytes
		*buffer = slices.Grow((*buffer)[:0], size)[:size]
		if _, err := runs.ReadAt(*buffer, first*bytesPerRow); err != nil {
			return nil, err
		}
		passed.sift(x.sieve, *buffer, first)
		if first+runRows >= count || len(passed.hashes) > x.few() {
			err = passed.settle(x.confirm(passed.hashes), runs, count, &rows)
		}
	}
	return rows, err
}

func (s *suspects) sift(through sieve, hashes []byte, first int64) {
	for i := 0; i+hashBytes <= len(hashes); i += hashBytes {
		if hash := binary.LittleEndian.Uint64(hashes[i : i+hashBytes]); through.passes(hash) {
			s.hashes, s.at = append(s.hashes, hash), append(s.at, first+int64(i/hashBytes))
		}
	}
}

// settle adds the rows of the suspects that a test confirms, and forgets all.
func (s *suspects) settle(has func(hash uint64) bool, runs io.ReaderAt, count int64, rows *column.RowSet) error {
	var places []byte
	first := int64(-runRows) // of the run that places is of
	for i, at := range s.at {
		if !has(s.hashes[i]) {
			continue
		}
		if at >= first+runRows {
			first = at - at%runRows
			size := min(runRows, count-first)
			places = slices.Grow(places[:0], int(size*placeBytes))[:size*placeBytes]
			if _, err := runs.ReadAt(places, first*bytesPerRow+size*hashBytes); err != nil {
				return err
			}
		}
		rows.Add(first + int64(binary.LittleEndian.Uint32(places[(at-first)*placeBytes:])))
	}
	s.hashes, s.at = s.hashes[:0], s.at[:0]
	return nil
}

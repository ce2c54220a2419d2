package writer

import (
	"encoding/binary"
	"math"
	"slices"
	"sort"
	"sync"

	"github.com/singerlake/singerlake/internal/rows/column"
	"github.com/singerlake/singerlake/internal/rows/merge"
	"github.com/singerlake/singerlake/internal/rows/order"
	"github.com/singerlake/singerlake/internal/table/keyindex"
)

// arrivals are a keyed stream's records that have not yet met the stored rows. Each is known by its number, counted
// in order of arrival.
//
// A complete record goes straight to a partition buffer, and so to a file. A record is held in memory instead if its
// row depends on the stored one: a partial record, a delete that only marks, and any record of a history.
type arrivals struct {
	keys   *keyindex.Index
	places []place

	held      []merge.Record
	heldBytes int
	sources   []*versionWriter // of the held records, by Record.Source

	// Under sequence_by, orders has each arrival's order.Value, and versions has their table versions.
	orders   column.Keys
	versions []versionRun

	// link fills these. earlier has, for each arrival, one more than the number of its key's previous one, or 0.
	earlier    []uint32
	superseded column.RowSet // the arrivals that are not their key's last
}

// place is where a record went: a row of a partition buffer, or one of the two below.
type place struct{ buffer, row uint32 }

const (
	// deleted stands for the buffer of a hard delete, which has no row.
	deleted = math.MaxUint32 - iota
	// held stands for the buffer of a held record. Its row is an index in arrivals.held.
	held
)

// versionRun is the table version of the arrivals from first up to the next run's.
type versionRun struct {
	first   int
	version tableVersion
}

// These are what an arrival takes in memory beside its key and values, now and when it meets the stored rows.
const (
	bytesPerPlace     = 8
	bytesPerArrival   = 4
	bytesPerHeld      = 32
	bytesPerStoredRow = 96
)

// size estimates the memory that the arrivals will have taken by their commit.
func (a *arrivals) size() int {
	if a.keys == nil {
		return 0
	}
	size := a.keys.Held() + bytesPerPlace*cap(a.places) + bytesPerArrival*len(a.places)
	size += a.heldBytes + bytesPerHeld*cap(a.held)
	return size + cap(a.orders.Data) + bytesPerStoredRow*max(len(a.held), a.orders.Len()) + 24*cap(a.versions)
}

// idlePlaces has the memory of earlier checkpoints' places, if they were at least manyPlaces.
var idlePlaces sync.Pool

const manyPlaces = 1 << 16

// growPlaces makes room for each key's place. append would grow in small steps, and leave four times the garbage.
func (a *arrivals) growPlaces() {
	need := a.keys.Len()
	if need > cap(a.places) && need >= manyPlaces {
		if idle, ok := idlePlaces.Get().(*[]place); ok && cap(*idle) >= need {
			a.places = append(*idle, a.places...)
		}
	}
	if need > cap(a.places) {
		a.places = slices.Grow(a.places, need)
	}
}

// release lets later arrivals use the memory of these, and leaves none.
func (a *arrivals) release() {
	if a.keys.Release(); cap(a.places) >= manyPlaces {
		idlePlaces.Put(new(a.places[:0]))
	}
	*a = arrivals{}
}

// addOrders takes the sequence_by values of a part's rows, and their table versions. leaf is nil if the rows'
// SCHEMA lacks the property.
func (a *arrivals) addOrders(p *part, leaf *column.Node) {
	first := a.orders.Len()
	if leaf == nil {
		a.orders.Ends = append(a.orders.Ends, slices.Repeat([]uint32{uint32(len(a.orders.Data))}, p.Batch.Rows)...)
	} else {
		for _, value := range p.Batch.Values(leaf) {
			a.orders.Data = order.Append(a.orders.Data, leaf, value)
			a.orders.Ends = append(a.orders.Ends, uint32(len(a.orders.Data)))
		}
	}
	for row, value := range p.Batch.Values(p.Plan.TableVersion) {
		if version := asVersion(value); len(a.versions) == 0 || a.versions[len(a.versions)-1].version != version {
			a.versions = append(a.versions, versionRun{first + row, version})
		}
	}
}

func asVersion(value []byte) tableVersion {
	if value == nil {
		return tableVersion{}
	}
	return tableVersion{int64(binary.LittleEndian.Uint64(value)), true}
}

func (a *arrivals) versionOf(arrival int) tableVersion {
	return a.versions[sort.Search(len(a.versions), func(i int) bool { return a.versions[i].first > arrival })-1].version
}

// deletes reports whether an arrival is a delete, hard or not.
func (a *arrivals) deletes(arrival int) bool {
	at := a.places[arrival]
	return at.buffer == deleted || at.buffer == held && a.held[at.row].Deletes
}

// link finds the arrivals that share a key. No more may be added afterwards.
func (a *arrivals) link() {
	a.keys.Resolve(func(earlier, later int) {
		if a.earlier == nil {
			a.earlier = make([]uint32, len(a.places))
		}
		a.earlier[later] = uint32(earlier) + 1
		a.superseded.Add(int64(earlier))
	})
}

func (a *arrivals) hasEarlier(arrival int) bool { return a.earlier != nil && a.earlier[arrival] > 0 }

// appendKey appends the numbers of all arrivals of a key, in order, given its last.
func (a *arrivals) appendKey(dst []int, last int) []int {
	start := len(dst)
	for dst = append(dst, last); a.hasEarlier(last); dst = append(dst, last) {
		last = int(a.earlier[last]) - 1
	}
	slices.Reverse(dst[start:])
	return dst
}

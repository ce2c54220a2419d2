package keyindex

import (
	"bytes"
	"hash/maphash"
	"math/bits"
	"runtime"

	"github.com/singerlake/singerlake/internal/rows/column"
)

// A first load of random keys finds none of them twice. The sieve shows that for all but a few hashes, and one pass
// over the keys' hashes shows it for those. So the hash table is built only once some key is likely to be found.

// mostPasses take about as long as building the hash table.
const mostPasses = 16

var seed = maphash.MakeSeed()

// hashOf differs from process to process, so a hash that is found outside one tells nothing of its key.
func hashOf(key []byte) uint64 { return maphash.Bytes(seed, key) }

// Hash returns the hash of an arrival's key.
func (x *Index) Hash(arrival int) uint64 {
	x.sift()
	return x.keys.hashAt(arrival)
}

// few is how many hashes one pass may look for.
func (x *Index) few() int { return x.Len() / 32 }

// sift fills the sieve, and notes whether any key may repeat.
func (x *Index) sift() {
	x.sifted.Do(func() {
		x.keys.hash()
		x.sieve = newSieve(x.Len())
		var again []uint64
		for _, b := range x.keys.blocks {
			for _, hash := range b.hashes {
				if x.sieve.add(hash) && len(again) <= x.few() {
					again = append(again, hash)
				}
			}
		}
		if x.mayRepeat = len(again) > x.few(); !x.mayRepeat {
			for _, count := range x.count(again) {
				x.mayRepeat = x.mayRepeat || count > 1
			}
		}
	})
}

// count returns how many keys have each of some hashes.
func (x *Index) count(hashes []uint64) map[uint64]int {
	if len(hashes) == 0 {
		return nil
	}
	// The low bits of each hash stand for it in a set that is a hundredth full, and so seldom lets another pass.
	counts, low := make(map[uint64]int, len(hashes)), uint64(1)<<bits.Len(uint(64*len(hashes)))-1
	wanted := make(column.RowSet, low/64+1)
	for _, hash := range hashes {
		counts[hash] = 0
		wanted.Add(int64(hash & low))
	}
	for _, b := range x.keys.blocks {
		for _, hash := range b.hashes {
			if !wanted.Has(int64(hash & low)) {
				continue
			}
			if count, ok := counts[hash]; ok {
				counts[hash] = count + 1
			}
		}
	}
	return counts
}

// confirm returns a test for some hashes that passed the sieve: whether a key may have one. It very seldom says yes
// wrongly, and never no.
func (x *Index) confirm(hashes []uint64) func(hash uint64) bool {
	if len(hashes) == 0 || len(hashes) <= x.few() && x.passes.Add(1) <= mostPasses {
		counts := x.count(hashes)
		return func(hash uint64) bool { return counts[hash] > 0 }
	}
	x.tabulate(nil)
	return func(hash uint64) bool {
		slot, _ := bits.Mul64(hash, uint64(len(x.slots)))
		for ; x.slots[slot] != 0; slot = (slot + 1) % uint64(len(x.slots)) {
			if x.slots[slot]>>32 == hash<<32>>32 {
				return true
			}
		}
		return false
	}
}

// tabulate fills the hash table. It calls replaced only if a key repeats.
func (x *Index) tabulate(replaced func(earlier, later int)) {
	x.tabulated.Do(func() {
		x.slots = make([]uint64, x.Len()+x.Len()/2+1)
		clear(x.slots) // as in newSieve
		// Fetching some slots ahead, in a loop without branches, lets the cache misses overlap.
		const ahead = 64
		var fetched uint64
		for first := 0; first < x.Len(); first += ahead {
			end := min(first+ahead, x.Len())
			for i := first; i < end; i++ {
				slot, _ := bits.Mul64(x.keys.hashAt(i), uint64(len(x.slots)))
				fetched |= x.slots[slot]
			}
			for i := first; i < end; i++ {
				hash := x.keys.hashAt(i)
				slot, earlier := x.probe(x.keys.at(i), hash)
				x.slots[slot] = hash<<32 | uint64(i+1)
				if earlier >= 0 {
					replaced(earlier, i)
				}
			}
		}
		runtime.KeepAlive(fetched)
	})
}

func (x *Index) probe(key []byte, hash uint64) (slot uint64, found int) {
	for slot, _ = bits.Mul64(hash, uint64(len(x.slots))); x.slots[slot] != 0; {
		if entry := x.slots[slot]; entry>>32 == hash<<32>>32 && bytes.Equal(x.keys.at(int(uint32(entry))-1), key) {
			return slot, int(uint32(entry)) - 1
		}
		slot++
		if slot == uint64(len(x.slots)) {
			slot = 0
		}
	}
	return slot, -1
}

// Find returns the index of a key's last arrival, or -1.
func (x *Index) Find(key []byte) int {
	hash := hashOf(key)
	if x.sift(); !x.sieve.passes(hash) {
		return -1
	}
	x.tabulate(nil)
	_, found := x.probe(key, hash)
	return found
}

package storage

import (
	"cmp"
	"context"
	"fmt"
)

const (
	partSize = 8 << 20
	// leastPart is the smallest part that S3 takes. Like partSize, it is a multiple of GCS's 256 KiB.
	leastPart = 5 << 20
	// localPart is for a disk, where a call costs less than the memory of a larger part.
	localPart = 1 << 20

	// LargestTarget is the size at which a file should end, to stay well within a cloud's number of parts.
	LargestTarget = 32 << 30
)

// multipart is a file that is stored piece by piece.
type multipart interface {
	add(ctx context.Context, part []byte) error
	finish(ctx context.Context, last []byte) error
	abort(ctx context.Context)
}

// Upload streams a new file to storage. A file smaller than one part takes one call.
type Upload struct {
	storage  *Storage
	location string
	pending  []byte
	parts    multipart
	// each is the size of all parts but the last in a cloud, as R2 wants them equal. The first part sets it.
	each int
}

// Create begins a file. Nothing is stored until a part is full or Finish is called.
func (s *Storage) Create(location string) *Upload { return &Upload{storage: s, location: location} }

// Held returns the memory that unsent bytes take.
func (u *Upload) Held() int { return cap(u.pending) }

// Write appends to the file.
func (u *Upload) Write(ctx context.Context, pieces ...[]byte) error {
	need := len(u.pending)
	for _, piece := range pieces {
		need += len(piece)
	}
	if need > cap(u.pending) {
		u.pending = append(make([]byte, 0, max(need+need/16, min(2*cap(u.pending), 2*partSize))), u.pending...)
	}
	for _, piece := range pieces {
		u.pending = append(u.pending, piece...)
	}
	if !IsCloud(u.location) {
		return u.send(ctx, localPart)
	}
	return u.send(ctx, partSize)
}

// Spill sends what it can of the unsent bytes early, to free their memory. It reports false if more than
// half of that memory is still taken, because the bytes are too few for a part.
func (u *Upload) Spill(ctx context.Context) (ok bool, err error) {
	least, before := 1, u.Held()
	if IsCloud(u.location) {
		least = leastPart
	}
	if err = u.send(ctx, least); err != nil || len(u.pending) > before/2 {
		return false, err
	}
	u.pending = append([]byte(nil), u.pending...)
	return true, nil
}

// send stores the unsent bytes if there are at least size. To a cloud it sends only whole parts.
func (u *Upload) send(ctx context.Context, size int) (err error) {
	if size = cmp.Or(u.each, size); len(u.pending) < size {
		return nil
	}
	if IsCloud(u.location) {
		u.each = size
	} else {
		size = len(u.pending)
	}
	if u.parts == nil {
		begin := func(b backend) (multipart, error) { return b.begin(ctx, u.location) }
		if u.parts, err = with(u.storage, u.location, begin); err != nil {
			return u.explain(err)
		}
	}
	rest := u.pending
	for ; len(rest) >= size; rest = rest[size:] {
		if err = u.parts.add(ctx, rest[:size]); err != nil {
			return u.explain(err)
		}
	}
	u.pending = u.pending[:copy(u.pending, rest)]
	return nil
}

// Finish makes the file whole and durable.
func (u *Upload) Finish(ctx context.Context) error {
	last := u.pending
	u.pending = nil
	if u.parts == nil {
		return u.explain(u.storage.Write(ctx, u.location, last))
	}
	return u.explain(u.parts.finish(ctx, last))
}

// Abort discards what was sent of an unfinished file, as far as the storage lets it.
func (u *Upload) Abort(ctx context.Context) {
	if u.parts != nil {
		u.parts.abort(ctx)
	}
	u.pending, u.parts = nil, nil
}

func (u *Upload) explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("store a file: %w", err)
}

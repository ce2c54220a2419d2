package writer

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/klauspost/compress/gzip"

	"github.com/singerlake/singerlake/internal/table/parquetfile"
	"github.com/singerlake/singerlake/internal/wire/jsontree"
	"github.com/singerlake/singerlake/internal/wire/singer"
)

// batchReadSize is how much of a BATCH file one request fetches.
const batchReadSize = 4 << 20

// batchFile is one file of a BATCH message.
type batchFile struct {
	*intake
	stream *stream
	route  *route
	where  string
	rows   int64
}

func (in *intake) onBatch(ctx context.Context, m singer.Message, where string) error {
	s, err := in.streams.declared(m.Stream)
	if err != nil {
		return err
	}
	version := tableVersion{}
	if version.number, version.set, err = singer.ParseVersion(m.Version); err != nil {
		return err
	}
	if !bytes.HasPrefix(m.Manifest, []byte("[")) {
		return errors.New(`the BATCH has no "manifest"; have the tap list its files`)
	}
	if err := in.pipeline.submitLines(ctx); err != nil {
		return err
	}
	for _, location := range jsontree.Of(string(m.Manifest)).Texts() {
		f := &batchFile{
			intake: in,
			stream: s,
			route:  &route{s.route.writer, cmp.Or(version, s.route.version)},
			where:  where + ", BATCH file " + location,
		}
		if err := f.open(ctx, location); err != nil && in.failure == nil {
			return fmt.Errorf("read the BATCH file %s: %w", location, err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (f *batchFile) open(ctx context.Context, location string) error {
	store := f.catalog.Storage()
	object, err := store.Stat(ctx, location)
	if err != nil {
		return err
	}
	whole := io.NewSectionReader(store.ReaderAt(ctx, location), 0, object.Size)
	return f.readAs(ctx, bufio.NewReaderSize(whole, int(min(object.Size, batchReadSize))), whole)
}

// readAs goes by a file's first bytes, as the SDK's labels and suffixes are often wrong. whole is
// the same file for random access, or nil if it is being unzipped.
func (f *batchFile) readAs(ctx context.Context, input *bufio.Reader, whole *io.SectionReader) (err error) {
	defer recoverDamage(&err)
	start, err := input.Peek(len("ARROW1"))
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	isParquet := bytes.HasPrefix(start, []byte("PAR1")) || bytes.HasPrefix(start, []byte("PARE"))
	isArrowFile := string(start) == "ARROW1"
	if (isParquet || isArrowFile) && whole == nil {
		unzipped, err := io.ReadAll(input)
		if whole = io.NewSectionReader(bytes.NewReader(unzipped), 0, int64(len(unzipped))); err != nil {
			return err
		}
	}
	visit := func(batch arrow.RecordBatch) error {
		f.rows += batch.NumRows()
		return f.takeRows(ctx, &arrowRows{batch, f.stream.name, f.route.version, f.rows - batch.NumRows()}, f.where)
	}
	switch {
	case isParquet:
		return eachParquetBatch(ctx, whole, visit)
	case isArrowFile:
		return eachArrowFileBatch(whole, visit)
	case bytes.HasPrefix(start, arrowStart):
		return eachArrowBatch(input, func(*arrow.Schema) error { return nil }, visit)
	case bytes.HasPrefix(start, []byte{0x1F, 0x8B}) && whole != nil:
		unzipped, err := gzip.NewReader(input)
		if err != nil {
			return err
		}
		return f.readAs(ctx, bufio.NewReader(fullReads{unzipped}), nil)
	}
	return f.readLines(ctx, input)
}

// fullReads fills each buffer, so that an unzipped file comes in chunks of full size.
type fullReads struct{ io.Reader }

func (r fullReads) Read(p []byte) (n int, err error) {
	for n < len(p) && err == nil {
		var more int
		more, err = r.Reader.Read(p[n:])
		n += more
	}
	return n, err
}

func (f *batchFile) readLines(ctx context.Context, input *bufio.Reader) error {
	for chunker := singer.NewChunker(asUTF8(input)); ; {
		chunk, err := chunker.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("%s: %w", lineName(f.rows+1), err)
		}
		f.bytes += int64(len(chunk))
		for rest := []byte(chunk); len(rest) > 0; {
			var line []byte
			if line, rest = singer.NextLine(rest); len(line) > 0 {
				f.pipeline.addRecord(line, f.rows+1)
				f.pipeline.building.bare, f.pipeline.building.where = f.route, f.where
			}
			f.rows++
		}
		f.pipeline.endChunk(chunk)
		if err := f.pipeline.submitLines(ctx); err != nil {
			return err
		}
		if err := f.pause(ctx); err != nil {
			return err
		}
	}
}

func eachArrowFileBatch(input ipc.ReadAtSeeker, visit func(arrow.RecordBatch) error) error {
	reader, err := ipc.NewFileReader(input)
	for i := 0; err == nil && i < reader.NumRecords(); i++ {
		var batch arrow.RecordBatch
		if batch, err = reader.RecordBatchAt(i); err == nil {
			err = visit(batch)
		}
	}
	return err
}

func eachParquetBatch(ctx context.Context, input *io.SectionReader, visit func(arrow.RecordBatch) error) error {
	for batch, err := range parquetfile.ArrowBatches(ctx, input, input.Size(), cellsPerTask) {
		if err != nil {
			return fmt.Errorf("%w; have the tap write the file again, or send jsonl", err)
		}
		if err := visit(batch); err != nil {
			return err
		}
	}
	return nil
}

//go:build linux

package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

func (b *bench) duckFile() string { return filepath.Join(b.dir, "duckdb.parquet") }

// duckLoad times DuckDB turning a one-stream input into duckFile.
func (b *bench) duckLoad(ctx context.Context, in input, prefix command) (sample, error) {
	if err := os.RemoveAll(b.duckFile()); err != nil {
		return sample{}, err
	}
	var out strings.Builder
	cost, err := b.pipeline(ctx, &out, slices.Concat(prefix, b.python("duck.py", "load", in.path, b.duckFile())))
	if written := strings.TrimSpace(out.String()); err == nil && written != strconv.Itoa(in.rows) {
		err = fmt.Errorf("DuckDB wrote %s rows, not %d", written, in.rows)
	}
	return cost, err
}

func (b *bench) sizeOverDuck(ours census) (float64, error) {
	info, err := os.Stat(b.duckFile())
	if err != nil {
		return 0, err
	}
	return float64(ours.Bytes) / float64(info.Size()), nil
}

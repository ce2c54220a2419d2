package storage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/singerlake/singerlake/internal/storage/diskfull"
)

// Path returns the file name of a local location.
func Path(location string) string {
	path, isURI := strings.CutPrefix(location, "file:")
	if isURI {
		path = strings.TrimPrefix(strings.TrimPrefix(path, "//localhost"), "//")
		if filepath.VolumeName(strings.TrimPrefix(path, "/")) != "" {
			path = strings.TrimPrefix(path, "/")
		}
	}
	return filepath.FromSlash(path)
}

// Location returns the file:// location of a file name.
func Location(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	return "file:///" + strings.TrimPrefix(filepath.ToSlash(path), "/")
}

type local struct{}

func (local) read(_ context.Context, location string) ([]byte, error) {
	return os.ReadFile(Path(location))
}

func (local) readAt(_ context.Context, location string, p []byte, offset int64) error {
	file, err := os.Open(Path(location))
	if err != nil {
		return err
	}
	if _, err = file.ReadAt(p, offset); errors.Is(err, io.EOF) {
		err = fmt.Errorf("%s is shorter than its recorded size", location)
	}
	return errors.Join(err, file.Close())
}

func (local) stat(_ context.Context, location string) (Object, error) {
	info, err := os.Stat(Path(location))
	if err != nil {
		return Object{}, err
	}
	return Object{location, info.Size(), info.ModTime()}, nil
}

func (local) write(ctx context.Context, location string, data []byte) error {
	file := &localFile{path: Path(location)}
	err := file.finish(ctx, data)
	if err != nil {
		file.abort(ctx)
	}
	return err
}

func (local) begin(_ context.Context, location string) (multipart, error) {
	return &localFile{path: Path(location)}, nil
}

func (local) remove(_ context.Context, location string) error {
	if err := os.Remove(Path(location)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// A partition's folder has the value in its name, such as email=ada, so it must not stay behind empty.
	// os.Remove fails on a folder that still has files, which ends the loop.
	folder := filepath.Dir(Path(location))
	for strings.Contains(filepath.Base(folder), "=") && os.Remove(folder) == nil {
		folder = filepath.Dir(folder)
	}
	return nil
}

func (local) walk(_ context.Context, folder string, visit func(Object) bool) error {
	return filepath.WalkDir(Path(folder), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			var info fs.FileInfo
			if info, err = entry.Info(); err == nil && !visit(Object{Location(path), info.Size(), info.ModTime()}) {
				return filepath.SkipAll
			}
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
}

// localFile is opened anew for each part, so that writing to a thousand partitions keeps no files open.
type localFile struct {
	path     string
	created  bool
	unsynced int // bytes
}

func (f *localFile) open() (file *os.File, err error) {
	if f.created {
		return os.OpenFile(f.path, os.O_WRONLY|os.O_APPEND, 0)
	}
	for range 3 { // a removal elsewhere may take the empty folder away again
		if file, err = os.Create(f.path); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		if err := makeFolder(filepath.Dir(f.path)); err != nil {
			return nil, err
		}
	}
	f.created = err == nil
	return file, err
}

func (f *localFile) append(data []byte, durable bool) error {
	file, err := f.open()
	if err != nil {
		return err
	}
	if _, err = file.Write(data); err == nil && durable {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

// add syncs now and then, which leaves little to wait for at the end.
func (f *localFile) add(_ context.Context, part []byte) error {
	if f.unsynced += len(part); f.unsynced >= partSize {
		f.unsynced = 0
	}
	return diskfull.Explain(f.append(part, f.unsynced == 0))
}

func (f *localFile) finish(_ context.Context, last []byte) error {
	if err := f.append(last, true); err != nil {
		return diskfull.Explain(err)
	}
	return diskfull.Explain(syncFolder(filepath.Dir(f.path)))
}

func (f *localFile) abort(ctx context.Context) {
	if f.created {
		_ = local{}.remove(ctx, f.path) // if this fails, singerlake clean removes the file later
	}
}

// makeFolder is os.MkdirAll with each new entry synced.
func makeFolder(path string) error {
	err := os.Mkdir(path, 0o777)
	if parent := filepath.Dir(path); errors.Is(err, fs.ErrNotExist) && parent != path {
		if err = makeFolder(parent); err == nil {
			err = os.Mkdir(path, 0o777)
		}
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncFolder(filepath.Dir(path))
}

func syncFolder(path string) error {
	if runtime.GOOS == "windows" { // it cannot sync a folder
		return nil
	}
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

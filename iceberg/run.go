package iceberg

import (
	"fmt"
	"math/rand/v2"
	"path"
	"regexp"
	"strings"
	"sync/atomic"
	"time"
)

// Run is one execution of a program. Each file that it writes has its id in the name, which tells
// `clean` whose orphan a file is.
type Run struct {
	ID      string
	Started time.Time

	files atomic.Int64
}

// NewRun begins a run. locked says that it holds its tap's lock for as long as it writes.
func NewRun(locked bool) *Run {
	mark := "u"
	if locked {
		mark = "k"
	}
	return &Run{ID: fmt.Sprintf("sl%s%013x", mark, rand.Uint64()>>12), Started: time.Now()}
}

func (r *Run) name(suffix string) string {
	return fmt.Sprintf("%s-%05d%s", r.ID, r.files.Add(1), suffix)
}

var runFile = regexp.MustCompile(`^(sl[uk][0-9a-f]{13})-\d{5,}(-deletes\.parquet|\.parquet|-m\.avro|-list\.avro)$`)

// RunOf returns the run that wrote a file, or "" if no Singerlake run did.
func RunOf(location string) (id string, locked bool) {
	match := runFile.FindStringSubmatch(path.Base(location))
	if match == nil {
		return "", false
	}
	return match[1], strings.HasPrefix(match[1], "slk")
}

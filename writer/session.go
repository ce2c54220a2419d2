package writer

import (
	"context"
	"errors"
	"fmt"

	"github.com/singerlake/singerlake/catalog"
	"github.com/singerlake/singerlake/iceberg"
	"github.com/singerlake/singerlake/internal/table/keyindex"
)

// maxWarnings bounds the warnings that a load remembers, and so those that it logs.
const maxWarnings = 1000

// session is what all parts of a load share.
type session struct {
	// caller ends when the load is to stop. Only work that the load can do without runs under it.
	caller   context.Context
	config   Config
	rules    []streamRule
	catalog  *catalog.Catalog
	run      *iceberg.Run
	tookOver *DeadRun
	budget   budget
	streams  streamList
	driven   *drivenRun // nil unless the load has started its tap itself
	// knownKeys has the keys of the files that the load has written or searched.
	knownKeys keyindex.Cache

	warned  map[string]bool
	failure error // the first error of a task, a flush or a checkpoint; nothing is merged after it
	// unsound is set if an error has left the rows so far unfit to commit.
	unsound bool
}

func newSession(c *catalog.Catalog, config Config, rules []streamRule) *session {
	return &session{
		config:  config,
		rules:   rules,
		catalog: c,
		budget:  newBudget(config.MemoryLimitMB),
		streams: streamList{byName: map[string]*stream{}},
		warned:  map[string]bool{},
	}
}

func (se *session) warnOnce(message string) {
	if !se.warned[message] && len(se.warned) < maxWarnings {
		se.warned[message] = true
		se.config.Log.Warn(message)
	}
}

// fail records an error that already says where it arose, and returns the load's first error.
func (se *session) fail(err error) error {
	se.unsound = se.unsound || !errors.Is(err, se.failure) && err != nil
	if se.failure == nil {
		se.failure = err
	}
	return se.failure
}

// streamList has the streams that have had a SCHEMA, in the order of their first one.
type streamList struct {
	all    []*stream
	byName map[string]*stream
}

func (list *streamList) add(s *stream) {
	s.number = int32(len(list.all))
	list.all, list.byName[s.name] = append(list.all, s), s
}

// buffers returns the partition buffers of all streams.
func (list *streamList) buffers() (all []*partitionBuffer) {
	for _, s := range list.all {
		all = append(all, s.partitions...)
	}
	return all
}

// declared returns the stream that a message names.
func (list *streamList) declared(name string) (*stream, error) {
	if s := list.byName[name]; s != nil {
		return s, nil
	}
	return nil, errors.New("it comes before the stream's SCHEMA; have the tap send SCHEMA first")
}

// lineError says where in the input an error arose.
func lineError(where, stream string, err error) error {
	if stream == "" {
		return fmt.Errorf("%s: %w", where, err)
	}
	return fmt.Errorf("%s, stream %q: %w", where, stream, err)
}

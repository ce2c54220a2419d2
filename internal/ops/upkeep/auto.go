package upkeep

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/singerlake/singerlake/iceberg"
	"github.com/singerlake/singerlake/internal/table/guard"
	"golang.org/x/sync/errgroup"
)

// The upkeep after one load reads at most autoFiles times the target file size, and starts nothing new
// after autoTime. That between two checkpoints reads one file's worth, and starts nothing new after pauseTime.
const (
	autoFiles = 4
	autoTime  = 5 * time.Minute
	pauseTime = 2 * time.Second
)

// TablesAtOnce is how many tables are looked after side by side, as most of that is waiting for answers.
const TablesAtOnce = 16

// DefaultRetention is how long snapshots are kept unless the settings say otherwise.
const DefaultRetention = 7 * 24 * time.Hour

// Auto says what a load does by itself.
type Auto struct {
	Compact, Expire bool
	Retention       time.Duration
	Sizes           Sizes
	Log             *slog.Logger
}

// AfterLoad does a bounded share of upkeep on the tables that are past a threshold. It only logs
// its failures, as the load is committed.
func (a Auto) AfterLoad(ctx context.Context, tables []*iceberg.Table) {
	if a.Expire && len(tables) > 0 && tables[0].Head().Limits.CheckDeleting() == nil {
		a.Log.Info(fmt.Sprintf("snapshots are kept for %s; set snapshot_retention or auto_expire to change that",
			Span(a.Retention)))
	}
	ctx, cancel := context.WithTimeout(ctx, autoTime)
	defer cancel()
	(&round{Auto: a, deadline: time.Now().Add(autoTime), budget: autoFiles * a.Sizes.File}).run(ctx, tables)
}

// BetweenCheckpoints is AfterLoad in a far smaller share, as the load waits for it. It returns how many of the tables
// it got to, so that the next call can begin with the others.
func (a Auto) BetweenCheckpoints(ctx context.Context, tables []*iceberg.Table) int {
	return (&round{Auto: a, sweeps: true, deadline: time.Now().Add(pauseTime), budget: a.Sizes.File}).run(ctx, tables)
}

// round is one pass over a load's tables.
type round struct {
	Auto
	// sweeps has it remove old metadata files even where it has committed nothing.
	sweeps bool
	// No work begins after the deadline.
	deadline time.Time

	compacting sync.Mutex // one compaction at a time spends the budget
	budget     int64
}

func (r *round) run(ctx context.Context, tables []*iceberg.Table) (reached int) {
	var group errgroup.Group
	group.SetLimit(TablesAtOnce)
	for ; reached < len(tables) && time.Now().Before(r.deadline); reached++ {
		t := tables[reached]
		group.Go(func() error {
			if err := r.tend(ctx, t); err != nil && ctx.Err() == nil {
				r.Log.Warn(fmt.Sprintf("upkeep of %s was skipped, and the load is unaffected: %s", t.Ident.Name, err))
			}
			return nil
		})
	}
	_ = group.Wait() // none fails
	return reached
}

func (r *round) compact(ctx context.Context, t *iceberg.Table) error {
	_, _ = t.Files(ctx, t.Current()) // the manifests are cached while other tables have their turn
	r.compacting.Lock()
	defer r.compacting.Unlock()
	if time.Now().After(r.deadline) {
		return nil
	}
	done, err := Compact(ctx, t, CompactOptions{Sizes: r.Sizes, budget: &r.budget})
	if done.DataFiles > 0 {
		r.Log.Info(fmt.Sprintf("%s: compacted %d data and %d delete files into %d",
			t.Ident, done.DataFiles, done.DeleteFiles, done.NewFiles))
	}
	return err
}

// tend looks after one table. It reads no file unless the metadata shows that there is work.
func (r *round) tend(ctx context.Context, t *iceberg.Table) error {
	if t.Head().Limits.OwnUpkeep {
		return nil
	}
	before, s := t.Head().Location, t.Current()
	dead := s.Number("total-position-deletes")
	manyFiles := s.Number("total-data-files")+s.Number("total-delete-files") >= autoTableFiles
	manyDead := dead >= autoDeadRows && float64(dead) >= autoDeadShare*float64(s.Number("total-records"))
	if r.Compact && (manyFiles || manyDead) {
		if err := r.compact(ctx, t); err != nil {
			return err
		}
	}
	if !r.mayExpire(ctx, t) {
		return nil
	}
	// Wait until the oldest snapshot is overdue by 1/168 of the retention, which is an hour for 7 days.
	// Otherwise every load would pay for an expiry.
	if time.Since(t.Head().Oldest()) > r.Retention+r.Retention/168 || isOverloaded(t) {
		if err := r.expire(ctx, t); err != nil {
			return err
		}
	}
	// A catalog that writes the metadata files also removes them.
	if t.Head().Limits.UpdatesOnly || t.Head().Location == before && !r.sweeps {
		return nil
	}
	g, err := newGuard(ctx, t)
	if err == nil {
		_, err = removeOldMetadata(ctx, t, g, time.Now().Add(-r.Retention), false)
	}
	return err
}

func (a Auto) mayExpire(ctx context.Context, t *iceberg.Table) bool {
	return a.Expire && t.Current() != nil && t.Head().Limits.CheckDeleting() == nil &&
		guard.CheckEnabled(t.Head().Metadata) == nil && t.Storage.CheckRemovable(ctx, t.Location()) == nil
}

func (a Auto) expire(ctx context.Context, t *iceberg.Table) error {
	done, err := Expire(ctx, t, ExpireOptions{OlderThan: a.Retention, auto: true})
	if err != nil {
		return err
	}
	if done.Snapshots > 0 {
		a.Log.Info(fmt.Sprintf("%s: expired %d snapshots and %d files", t.Ident, done.Snapshots, done.Files))
	}
	if done.Early > 0 {
		limit := min(usualMetadataMB, cmp.Or(t.Head().Limits.MetadataCap/1e6, usualMetadataMB))
		a.Log.Warn(fmt.Sprintf("%s: %d snapshots expired early, to keep its metadata under %d MB; "+
			"checkpoint less often to keep more history", t.Ident, done.Early, limit))
	}
	return nil
}

// Span spells a length of time as a setting would.
func Span(d time.Duration) string {
	if day := 24 * time.Hour; d >= day && d%day == 0 {
		return fmt.Sprintf("%dd", d/day)
	}
	return d.Round(time.Millisecond).String()
}

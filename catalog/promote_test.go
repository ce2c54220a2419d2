package catalog_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/singerlake/singerlake/catalog"
	"github.com/singerlake/singerlake/iceberg"
	"github.com/singerlake/singerlake/internal/ops/upkeep"
	"github.com/singerlake/singerlake/internal/testkit/awsfake"
	"github.com/singerlake/singerlake/internal/testkit/restfake"
)

func wantPromote(t *testing.T, c *catalog.Catalog, o catalog.PromoteOptions, refusal string) {
	t.Helper()
	_, err := c.Promote(t.Context(), id("a"), o)
	if refusal == "" && err != nil || refusal != "" && !says(err, refusal) {
		t.Fatalf("got %v, want %q", err, refusal)
	}
}

func TestPromote_WaitsForTheSourceToGoAndCatchesUp(t *testing.T) {
	eachCatalog(t, func(t *testing.T, mirror *subject) {
		source, other := open(t, sqliteCatalog(t, mirror.aws, nil)), open(t, sqliteCatalog(t, mirror.aws, nil))
		check(t, load(t, source, "a"))
		wantSync(t, source, mirror.Catalog, false, "{a created }")
		wantSync(t, source, other, false, "{a created }")
		check(t, load(t, source, "a"))
		must(upkeep.Expire(t.Context(), must(source.Table(t.Context(), id("a"))), upkeep.ExpireOptions{}))
		must(source.Rename(t.Context(), id("a"), id("b"), false))

		wantPromote(t, mirror.Catalog, catalog.PromoteOptions{SourceGone: true}, "still has the table raw.b")
		check(t, source.Unregister(t.Context(), id("b")))
		wantPromote(t, mirror.Catalog, catalog.PromoteOptions{DryRun: true}, "")
		if owners(t, mirror.Catalog, id("a")) != 0 {
			t.Error("a dry run promoted the mirror")
		}
		wantPromote(t, mirror.Catalog, catalog.PromoteOptions{}, "")
		if check(t, load(t, mirror.Catalog, "a")); rows(t, mirror.Catalog, "a") != 3 {
			t.Errorf("it has %d rows", rows(t, mirror.Catalog, "a"))
		}
		wantPromote(t, other, catalog.PromoteOptions{}, "was promoted")
	})
}

func TestPromote_AfterTheSourcesCatalogIsLost(t *testing.T) {
	aws := startAWS(t)
	embedded := sqliteCatalog(t, aws, nil)
	source, glue := open(t, embedded), open(t, glueCatalog(t, aws, nil))
	server := open(t, catalog.Config{Type: catalog.REST, URI: restfake.Start(t, aws, restfake.Options{}).URL})
	check(t, load(t, source, "a"))
	wantSync(t, source, glue, false, "{a created }")
	check(t, source.Close(), os.Remove(embedded.URI))
	wantPromote(t, glue, catalog.PromoteOptions{}, "")

	wantSync(t, glue, server, false, "{a created }")
	wantPromote(t, server, catalog.PromoteOptions{}, "--source-gone")
	wantPromote(t, server, catalog.PromoteOptions{Source: open(t, sqliteCatalog(t, aws, nil))}, "but --from gives")
	wantPromote(t, server, catalog.PromoteOptions{SourceGone: true}, "")
	check(t, load(t, server, "a"))
}

func TestPromote_TurnsTheSourceIntoAMirrorWhereverItIsCutOff(t *testing.T) {
	eachCatalog(t, func(t *testing.T, s *subject) {
		s.loseEachReply(t, awsfake.Deny, func(round int, faulty func(func() error) error) {
			a := iceberg.Ident{Namespace: fmt.Sprint("n", round), Name: "a"}
			mirror := open(t, catalog.Config{Warehouse: "s3://lake/other", URI: t.TempDir() + "/catalog.db"})
			check(t, must(s.stage(t, a)).Commit(t.Context(), iceberg.Load, func(*iceberg.Tx) error { return nil }))
			must(catalog.Sync(t.Context(), s.Catalog, mirror, catalog.SyncOptions{Namespace: a.Namespace}))
			promote := func() error {
				_, err := mirror.Promote(t.Context(), a, catalog.PromoteOptions{Source: s.Catalog})
				return err
			}
			if err := faulty(promote); owners(t, s.Catalog, a)+owners(t, mirror, a) > 1 {
				t.Errorf("both take commits, after %v", err)
			}
			if check(t, promote()); owners(t, s.Catalog, a) != 0 || owners(t, mirror, a) != 1 {
				t.Error("the mirror is not the one owner")
			}
		})
	})
}

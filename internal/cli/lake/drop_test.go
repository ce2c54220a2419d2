package lake_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/singerlake/singerlake/catalog"
	"github.com/singerlake/singerlake/internal/cli/lake"
	"github.com/singerlake/singerlake/internal/cli/program"
	"github.com/singerlake/singerlake/internal/cli/tap"
	"github.com/singerlake/singerlake/internal/cli/target"
	"github.com/singerlake/singerlake/internal/storage/lock"
	"github.com/singerlake/singerlake/internal/testkit/awsfake"
	"github.com/singerlake/singerlake/internal/testkit/restfake"
)

// into returns a SCHEMA and one RECORD of a stream.
func into(stream, v string) string {
	record := fmt.Sprintf(`{"type":"RECORD","stream":%q,"record":{"id":1,"v":%q}}`, stream, v)
	return schemaOf(stream, `["id"]`, "") + "\n" + record
}

func (f *fixture) tableNames() (names []string) {
	var tables []struct{ Table string }
	f.report(&tables, "tables")
	for _, table := range tables {
		names = append(names, table.Table)
	}
	return names
}

func (f *fixture) remove(paths ...string) {
	for _, path := range paths {
		if !filepath.IsAbs(path) {
			path = filepath.Join(f.root, path)
		}
		f.check(os.RemoveAll(path))
	}
}

// syncTo publishes the lake in another SQLite catalog, and returns that.
func (f *fixture) syncTo() *fixture {
	mirror := newFixture(f.T)
	f.cli("sync", "--to", mirror.config)
	return mirror
}

func TestDrop_AsksAndKeepsTheFiles(t *testing.T) {
	f := newFixture(t)
	f.load(keyed, put(1, "a"))
	before := f.digest()
	f.contains(f.fails(1, "drop", "t", "--purge").log, "nothing was dropped")
	var plan struct{ Files int }
	f.report(&plan, "drop", "t", "--purge", "--dry-run")
	f.equal([]any{plan.Files, f.tableNames()}, []any{len(before), "[t]"})
	f.contains(f.run(lake.Run, 0, "y\n", "drop", "t").log, "bookmark")
	f.equal([]any{f.tableNames(), maps.Equal(before, f.digest())}, []any{"[]", true})
	f.contains(f.fails(1, "drop", "t", "--yes").log, "has no table")
	f.cli("discover")
	f.equal(f.column("t", "v"), "a")
}

func TestPurge_WhateverIsLeftOfTheTable(t *testing.T) {
	for name, damage := range map[string]func(*fixture){
		"all":                 func(*fixture) {},
		"nothing":             func(f *fixture) { f.remove("raw/t") },
		"its data":            func(f *fixture) { f.remove("raw/t/metadata") },
		"its metadata":        func(f *fixture) { f.remove("raw/t/data") },
		"no manifest":         func(f *fixture) { f.remove(f.files(".avro")...) },
		"no current metadata": func(f *fixture) { f.remove(f.files(".metadata.json")[1]) },
		"damaged manifests": func(f *fixture) {
			for _, path := range f.files(".avro") {
				f.check(os.WriteFile(path, []byte("x"), 0o666))
			}
		},
		"damaged metadata": func(f *fixture) { f.check(os.WriteFile(f.files(".metadata.json")[1], []byte("{"), 0o666)) },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.load(keyed, put(1, "a"), put(2, "a"))
			f.load(keyed, put(1, "b"))
			damage(f)
			f.cli("drop", "t", "--purge", "--yes")
			f.contains(f.cli("discover").out, "has every table")
			if _, err := os.Stat(filepath.Join(f.root, "raw/t")); err == nil || f.tableNames() != nil {
				t.Errorf("these are left: %v %v", f.tableNames(), f.files(""))
			}
		})
	}
}

func TestPurge_SparesAnotherTableInTheFolder(t *testing.T) {
	for _, other := range []string{"renamed", "dropped"} {
		for _, lost := range []string{"nothing", "the current metadata", "all metadata"} {
			t.Run(other+", and "+lost+" is lost", func(t *testing.T) {
				f := newFixture(t)
				f.load(keyed, put(1, "old"))
				if other == "renamed" {
					f.cli("alter", "t", "--name", "kept", "--yes")
				} else {
					f.cli("drop", "t", "--yes")
				}
				before := f.digest()
				f.moveInto("raw/t")
				for range 3 {
					f.load(keyed, put(2, "new"))
				}
				for _, path := range f.files(".metadata.json") {
					_, others := before[path]
					if !others && lost == "all metadata" || lost != "nothing" && strings.Contains(path, "/00003-") {
						f.remove(path)
					}
				}
				f.contains(f.cli("drop", "t", "--purge", "--yes").log, "another table's")
				f.expectKept(before)
				if lost == "nothing" {
					f.equal(len(f.digest()), len(before))
				}
			})
		}
	}
}

func TestPurge_Refusals(t *testing.T) {
	for want, prepare := range map[string]func(*fixture) *fixture{
		"gc.enabled": func(f *fixture) *fixture { f.setProperty("t", "gc.enabled", "false"); return f },
		"not Singerlake's": func(f *fixture) *fixture {
			f.setProperty("t", "singer.format", "")
			return f
		},
		"is a mirror": (*fixture).syncTo,
		"drop it without --purge": func(f *fixture) *fixture { // a mirror whose metadata has expired
			mirror := f.syncTo()
			f.load(keyed, put(2, "b"))
			f.cli("expire", "--older-than", "0s")
			return mirror
		},
		"relocate": (*fixture).copied,
		"under another name": func(f *fixture) *fixture {
			f.withCatalog(func(c *catalog.Catalog) {
				table, err := c.Table(f.Context(), tableNamed("t"))
				f.check(err)
				f.check(c.Register(f.Context(), tableNamed("twin"), table.Head()))
			})
			return f
		},
	} {
		t.Run(want, func(t *testing.T) {
			f := newFixture(t)
			f.load(keyed, put(1, "a"))
			dropper := prepare(f)
			before := f.digest()
			f.contains(dropper.fails(1, "drop", "t", "--purge", "--yes").log, want)
			dropper.cli("drop", "t", "--yes")
			f.expectKept(before)
		})
	}
}

func TestDropAndRename_WaitForARunningLoad(t *testing.T) {
	f := newFixture(t, "lock_timeout: 1ms")
	f.load(keyed, put(1, "a"))
	f.withCatalog(func(c *catalog.Catalog) {
		held, err := lock.For(c.Storage(), c.Folder("raw"), "default", nil)
		f.check(err)
		f.check(lock.Acquire(f.Context(), held, "a run", 0, nil))
		defer held.Release(f.Context())
		f.contains(f.fails(1, "drop", "t", "--yes").log, "has the lock")
		f.contains(f.fails(1, "alter", "t", "--name", "u", "--yes").log, "has the lock")
	})
	f.equal(f.tableNames(), "[t]")
}

func TestDrop_KeepsTheTapsState(t *testing.T) {
	for _, dropped := range []string{"a", "b"} {
		f := newFixture(t)
		f.load(into("a", "x"), into("b", "x"), state(1))
		f.load(into(dropped, "y"), state(2))
		f.cli("drop", dropped, "--purge", "--yes")
		f.equal(f.cli("state").out, `{"run":2}`+"\n")
	}
}

func TestPurge_GoesOnAfterItWasCutOff(t *testing.T) {
	for _, kind := range []string{"glue", "rest"} {
		t.Run(kind, func(t *testing.T) {
			aws := awsfake.Start(t)
			aws.SetEnv(t)
			f := newFixture(t)
			f.config = f.write("lake.yaml", "warehouse: s3://lake\nlock: false\ncatalog: {type: glue}")
			if kind == "rest" {
				url := restfake.Start(t, aws, restfake.Options{}).URL
				f.config = f.write("lake.yaml", "catalog: {type: rest, location: s3://lake, uri: "+url+"}\nlock: false")
			}
			for allowed := int64(0); allowed < 8; allowed += 2 {
				f.load(keyed, put(1, "a"), put(2, "a"))
				f.load(keyed, put(1, "b"))
				var deleted atomic.Int64
				aws.SetFault(func(call awsfake.Call) awsfake.Fault {
					if strings.HasPrefix(call.Operation, "DeleteObject") && deleted.Add(1) > allowed {
						return awsfake.Deny
					}
					return awsfake.None
				})
				f.fails(1, "drop", "t", "--purge", "--yes")
				aws.SetFault(nil)
				f.contains(f.run(target.Run, 1, into("t", "c")).log, "raw.t --purge")
				f.contains(f.fails(1, "verify").out, "raw.t --purge")
				f.cli("drop", "t", "--purge", "--yes")
				f.equal([]any{aws.Keys("lake/raw/t"), f.tableNames()}, "[[] []]")
			}
		})
	}
}

func TestDrop_LeavesTheFilesToACatalogThatOwnsThem(t *testing.T) {
	aws := awsfake.Start(t)
	aws.SetEnv(t)
	f := newFixture(t)
	f.config = f.write(
		"lake.yaml",
		"catalog: {type: rest, flavor: unity, uri: "+restfake.Start(t, aws, restfake.Options{}).URL+"}",
	)
	f.load(keyed, put(1, "a"))
	f.contains(f.fails(1, "drop", "t", "--dry-run").log, "pass --purge")
	f.contains(f.cli("drop", "t", "--purge", "--yes").out, "by the catalog")
	f.equal([]any{aws.Keys("rest/raw/t/"), f.tableNames()}, "[[] []]")
}

func TestDrop_DistrustsAServerThatRegistersNoTable(t *testing.T) {
	aws := awsfake.Start(t)
	aws.SetEnv(t)
	f := newFixture(t)
	f.config = f.write(
		"lake.yaml",
		"catalog: {type: rest, uri: "+restfake.Start(t, aws, restfake.Options{NoRegister: true}).URL+"}",
	)
	f.load(keyed, put(1, "a"))
	f.contains(f.fails(1, "drop", "t", "--yes").log, "pass --purge")
	for _, key := range aws.Keys("rest/raw/t/metadata/") {
		aws.DeleteObject(key)
	}
	f.contains(f.fails(1, "recover", "t", "--location", "s3://rest/raw/t").log, "may delete the files")
	for _, key := range aws.Keys("rest/raw/t/") {
		aws.DeleteObject(key)
	}
	f.cli("drop", "t", "--yes")
}

func TestBrokenTable_StopsNoOther(t *testing.T) {
	for _, gone := range []string{"raw/a", "raw/a/data"} {
		t.Run(gone, func(t *testing.T) {
			f := newFixture(t)
			f.load(into("a", "x"), into("t", "x"), state(1))
			f.load(keyed, put(2, "y"), state(2))
			f.remove(gone)
			f.equal(f.cli("state").out, `{"run":2}`+"\n")
			f.cli("unlock")
			f.cli("discover")
			f.cli("relocate")
			f.contains(f.replay("--discover"), `"t"`)
			for _, args := range [][]string{nil, {"--test"}} {
				sent := f.run(tap.Run, 1, "", args...)
				f.contains(sent.out, `"stream":"t"`, `"RECORD"`)
				f.equal(strings.Contains(sent.out, `"a"`), false)
			}
			for _, command := range [][]string{
				{"tables"}, {"verify"}, {"compact"}, {"expire"}, {"clean"}, {"maintain"},
				{"forget", "--where", "v=x", "--yes"}, {"sync", "--to", newFixture(t).config},
			} {
				var out, log strings.Builder
				args := append(command, "--config", f.config)
				lake.Run(f.Context(), &program.Process{Args: args, Stdout: &out, Stderr: &log})
				if !strings.Contains(out.String(), "\nt ") && !strings.Contains(out.String(), "t: ok") {
					t.Errorf("%s did not serve t:\n%s%s", command, &out, &log)
				}
			}
			f.equal(f.column("t", "v"), "y")
			f.write("old/t/t-20240101T000000.singer", keyed+"\n"+put(3, "z"))
			f.cli("import", filepath.Join(filepath.Dir(f.root), "old"))
			f.cli("drop", "a", "--yes")
			f.cli("verify")
		})
	}
}

func TestRename_IsFollowedByTheSettingsAndAReplay(t *testing.T) {
	f := newFixture(t)
	f.load(keyed, put(1, "a"))
	bookmark := f.write("state.json", earlyBookmark(f))
	f.contains(f.fails(2, "alter", "t", "--name", "My Events").log, "my_events")
	f.fails(2, "alter", "t", "--name", "u", "--key", "id")
	f.contains(f.fails(1, "alter", "t", "--name", "u").log, "nothing was changed")
	f.contains(f.cli("alter", "t", "--name", "shop.events", "--dry-run").log, `table: events and namespace: "shop"`)
	f.equal(f.tableNames(), "[t]")

	f.configure("streams: [{name: t, namespace: shop, table: events}]")
	f.contains(f.cli("alter", "t", "--name", "shop.events", "--yes").log, "goes to shop.events")
	f.loseCatalog()
	f.cli("discover")
	f.load(keyed, put(2, "b"))
	f.equal([]any{f.tableNames(), f.column("events", "v")}, "[[shop.events] a b]")
	sent := f.replay("--state", bookmark)
	f.equal([]any{strings.Count(sent, `"RECORD"`), strings.Count(sent, `"v":"b"`)}, "[1 1]")
	f.sweep()
	f.cli("verify")
}

func TestMirror_WhoseFilesHaveExpired(t *testing.T) {
	for _, metadataToo := range []bool{false, true} {
		f := newFixture(t)
		f.load(keyed, put(1, "a"))
		mirror := f.syncTo()
		first := f.files(".metadata.json")[0]
		text, err := os.ReadFile(first)
		f.check(err)
		f.load(keyed, put(1, "b"))
		f.sweep()
		if !metadataToo {
			f.check(os.WriteFile(first, text, 0o666))
		}
		f.contains(mirror.fails(1, "verify").out, "a mirror of", "expired", "sync it again")
		f.contains(mirror.fails(1, "recover", "t").log, "a mirror of")
		mirror.cli("discover", f.root)
		mirror.fails(1, "compact", "t")
		f.cli("sync", "--to", mirror.config)
		mirror.cli("verify")
	}
}

func TestPromote(t *testing.T) {
	f := newFixture(t)
	f.load(keyed, put(1, "a"))
	mirror := f.syncTo()
	f.load(keyed, put(2, "b"))
	f.contains(mirror.fails(1, "alter", "t", "--promote", "--yes").log, "still has the table", "--from")
	f.contains(
		mirror.fails(1, "alter", "t", "--promote", "--from", f.config).log,
		"raw.t becomes the mirror",
		"nothing was changed",
	)
	mirror.cli("alter", "t", "--promote", "--from", f.config, "--yes")
	f.contains(mirror.cli("alter", "t", "--promote").out, "no mirror")
	f.refusesLoad("mirror")
	mirror.load(keyed, put(3, "c"))
	mirror.sweep()
	mirror.cli("sync", "--to", f.config)
	f.equal(f.column("t", "v"), "a b c")

	f.cli("drop", "t", "--yes")
	f.contains(f.cli("discover").log, "was promoted")
	f.equal(f.tableNames(), "[]")
}

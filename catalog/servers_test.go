package catalog_test

import (
	"cmp"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/singerlake/singerlake/catalog"
	"github.com/singerlake/singerlake/iceberg"
	"github.com/singerlake/singerlake/internal/ops/erase"
	"github.com/singerlake/singerlake/internal/ops/upkeep"
	"github.com/singerlake/singerlake/internal/testkit/awsfake"
	"github.com/singerlake/singerlake/internal/testkit/restfake"
	sim "github.com/singerlake/singerlake/internal/testkit/simulation"
	"github.com/singerlake/singerlake/reader"
	"github.com/singerlake/singerlake/writer"
)

// server is a stand-in with a real server's rules, the settings that the docs give for it, and what cannot be done
// there. The product must refuse those things by itself.
type server struct {
	name   string
	rules  restfake.Rules
	config catalog.Config
	lacks  string
}

var servers = []server{
	{"old Java", restfake.OldJava, catalog.Config{}, ""},
	{"Polaris", restfake.Polaris, catalog.Config{Flavor: "polaris", Credential: "id:hunter2"}, ""},
	{"Lakekeeper", restfake.Lakekeeper, catalog.Config{Flavor: "lakekeeper"}, ""},
	{"Nessie", restfake.Nessie, catalog.Config{}, "deleting rollback folders"},
	{"Unity", restfake.Unity, catalog.Config{Flavor: "unity", Token: "t"}, "deleting register drop folders levels"},
	{
		"S3 Tables",
		restfake.S3Tables,
		catalog.Config{SigningName: "s3tables"},
		"deleting discarding register drop folders levels",
	},
	{"Glue", restfake.GlueREST, catalog.Config{Flavor: "glue", Location: "s3://own"}, "register rename levels"},
	{
		"BigLake",
		restfake.BigLake,
		catalog.Config{Flavor: "biglake", Token: "t", Properties: map[string]string{"header.x-goog-user-project": "p"}},
		"",
	},
	{
		"Horizon",
		restfake.Horizon,
		catalog.Config{Flavor: "horizon", Credential: "hunter2", Scope: "session:role:LOADER"},
		"deleting rollback register drop folders levels",
	},
}

// needs says what the cases of the conformance suite ask of a catalog, beyond tables and commits.
var needs = map[string]string{
	"list with paging": "register",
	"commit":           "discarding",
	"conflict":         "discarding",
	"a handle does not commit to its table's successor": "drop",
	"lost reply":           "register drop",
	"register":             "register drop",
	"repoint":              "register",
	"drop keeps the files": "drop folders",
	"odd names":            "levels",
}

func (v server) has(abilities string) bool {
	return !slices.ContainsFunc(strings.Fields(abilities), func(a string) bool { return strings.Contains(v.lacks, a) })
}

func serverNamed(name string) server {
	return servers[slices.IndexFunc(servers, func(v server) bool { return v.name == name })]
}

func (v server) start(t *testing.T) (*subject, *restfake.Server) {
	s := &subject{aws: startAWS(t), config: v.config}
	s.aws.SetFault(func(call awsfake.Call) awsfake.Fault {
		if v.rules.Storage != nil {
			return cmp.Or(v.rules.Storage(call), s.fate())
		}
		return s.fate()
	})
	fake := restfake.Start(t, s.aws, restfake.Options{Rules: v.rules})
	fake.SetFault(func(restfake.Call) awsfake.Fault { return s.fate() })
	// A commit that the server takes for a conflict must fail the test soon.
	s.config.Type, s.config.URI, s.config.RetryTimeout = catalog.REST, fake.URL, 5*time.Second
	s.Catalog = open(t, s.config)
	return s, fake
}

func eachServer(t *testing.T, test func(*testing.T, server, *subject)) {
	for _, v := range servers {
		t.Run(v.name, func(t *testing.T) {
			s, _ := v.start(t)
			test(t, v, s)
		})
	}
}

func TestEachServerConforms(t *testing.T) {
	for _, v := range servers {
		for _, c := range conformance {
			if v.has(needs[c.name]) {
				t.Run(v.name+"/"+c.name, func(t *testing.T) {
					s, _ := v.start(t)
					c.run(t, s)
				})
			}
		}
	}
}

// follower is a target that upserts what a replay sends.
type follower struct {
	*sim.Lake
	state []byte
}

// follow replays a catalog from where the last call stopped, and returns how many records that took.
func (f *follower) follow(t *testing.T, c *catalog.Catalog) (records int) {
	t.Helper()
	var out strings.Builder
	must(must(reader.New(c, reader.Config{})).Write(t.Context(), &out, f.state))
	_, states, err := f.Try(writer.Config{HardDelete: true}, strings.NewReader(out.String()))
	if check(t, err); len(states) > 0 {
		f.state = []byte(states[len(states)-1])
	}
	return strings.Count(out.String(), `"RECORD"`)
}

func TestATablesLifeOnEachServer(t *testing.T) {
	const id, text = `"id":{"type":"integer"}`, `"v":{"type":"string"}`
	first := sim.Schema(
		"s",
		id+`,"n":{"type":"integer"},"o":{"properties":{"a":{"type":"string"}},"required":["a"]},`+text,
		"id",
	)
	second := sim.Schema("s", id+`,"n":{"type":"number"},"u":{"type":"string","format":"uuid"},`+text, "id")
	put := func(n int, v string) string { return sim.Record("s", fmt.Sprintf(`{"id":%d,"v":%q}`, n, v)) }
	config := writer.Config{
		Upkeep:     &writer.Upkeep{},
		HardDelete: true,
		Streams:    []writer.Stream{{Name: "*", OnTypeChange: writer.Widen}},
	}
	eachServer(t, func(t *testing.T, v server, s *subject) {
		ctx, lake, target := t.Context(), sim.Open(t, s.config), &follower{Lake: sim.Local(t)}
		expect := func(rows ...string) {
			t.Helper()
			lake.Expect("s", rows...)
			target.follow(t, s.Catalog)
			target.Expect("s", rows...)
		}
		lake.Load(config, first, put(1, "a"), put(2, "a"), put(3, "a"), put(4, "secret"), sim.State(1))
		expect(`{"id":1,"v":"a"}`, `{"id":2,"v":"a"}`, `{"id":3,"v":"a"}`, `{"id":4,"v":"secret"}`)
		start := lake.Table("s").Current().SnapshotID

		// One commit widens a column, takes two versions' rows, replaces some and retires another.
		lake.Load(config, first, sim.Versioned("s", 7, `{"id":1,"v":"b"}`), sim.Versioned("s", 7, `{"id":5,"v":"b"}`),
			sim.Versioned("s", 6, `{"id":6,"v":"b"}`), second, sim.Versioned("s", 7, `{"id":5,"n":0.5}`),
			sim.Record("s", `{"id":3,"_sdc_deleted_at":"2026-01-01T00:00:00Z"}`), sim.Activate("s", 7), sim.State(2))
		rows := []string{`{"id":1,"v":"b"}`, `{"id":2,"v":"a"}`, `{"id":4,"v":"secret"}`, `{"id":5,"n":0.5}`}
		expect(rows...)
		table := lake.Table("s")
		if state := must(table.Current().State()); string(state) != `{"at":2}` || len(must(table.Layout()).Key) != 1 {
			t.Errorf("the snapshot has the STATE %s, and the key is %v", state, must(table.Layout()).Key)
		}

		must(upkeep.Compact(ctx, table, upkeep.CompactOptions{Sizes: upkeep.SizesOf(128, 512)}))
		expect(rows...)
		refuses := func(ability string, err error) {
			t.Helper()
			if v.has(ability) && err != nil || !v.has(ability) && !says(err, "this catalog") {
				t.Errorf("%s gave %v", ability, err)
			}
		}
		_, err := upkeep.Rollback(ctx, table, start, true)
		refuses("rollback", err)
		files := s.aws.Keys("")
		_, err = upkeep.Expire(ctx, table, upkeep.ExpireOptions{OlderThan: -time.Hour})
		refuses("deleting", err)
		_, err = upkeep.Clean(ctx, lake.Catalog, table, -time.Hour, false)
		refuses("deleting", err)
		_, err = erase.Forget(ctx, table, erase.Erasure{Column: "v", Values: []string{"secret"}})
		refuses("deleting", err)
		if v.has("deleting") {
			rows = slices.Delete(rows, 2, 3)
			if holders := lake.Holders("s", "secret"); holders != nil {
				t.Errorf("the value is still in %v", holders)
			}
		} else if !slices.Equal(s.aws.Keys(""), files) {
			t.Errorf("the refusals turned %v into %v", files, s.aws.Keys(""))
		}
		expect(rows...)
		for _, call := range s.aws.Calls() {
			if v.rules.Storage != nil && v.rules.Storage(call) != awsfake.None {
				t.Errorf("the storage has no %s", call.Operation)
			}
		}
	})
}

func TestWhatAServerLacksIsRefusedWithAReason(t *testing.T) {
	eachServer(t, func(t *testing.T, v server, s *subject) {
		check(t, s.create(t, id("a")))
		head := s.table(t, "a").Head()
		for _, c := range []struct {
			ability, reason string
			err             error
		}{
			{"levels", "must not have a dot", s.create(t, iceberg.Ident{Namespace: "one.two.three", Name: "a"})},
			{"register", "lacks the register call", s.Register(t.Context(), id("b"), head)},
			{"drop", "keep its files", s.Unregister(t.Context(), id("a"))},
		} {
			if v.has(c.ability) && c.err != nil || !v.has(c.ability) && !says(c.err, c.reason) {
				t.Errorf("%s gave %v", c.ability, c.err)
			}
		}
		if _, kept := s.aws.Object(head.Location); !kept {
			t.Error("the table's files are gone")
		}
	})
}

func TestSettingsThatDoNotFitAFlavorAreRefused(t *testing.T) {
	aws := startAWS(t)
	uri := restfake.Start(t, aws, restfake.Options{}).URL
	for want, config := range map[string]catalog.Config{
		"use one of biglake, glue":          {Type: catalog.REST, URI: uri, Flavor: "snow"},
		"is for REST catalogs":              {Warehouse: t.TempDir(), Flavor: "unity"},
		"set catalog.scope to session:role": {Type: catalog.REST, URI: uri, Flavor: "horizon", Credential: "hunter2"},
		"set catalog.location":              {Type: catalog.REST, URI: uri, Flavor: "glue"},
	} {
		c, err := catalog.Open(t.Context(), config)
		if err == nil {
			err = errors.Join(load(t, c, "a"), c.Close())
		}
		if !says(err, want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestPartitionsThatAServerLacksAreRefusedBeforeAnyRow(t *testing.T) {
	s, _ := serverNamed("Unity").start(t)
	lake, head := sim.Open(t, s.config), sim.Schema("s", `"id":{"type":"integer"}`)
	try := func(term string) error {
		config := writer.Config{Streams: []writer.Stream{{Name: "*", PartitionBy: []string{term}}}}
		_, _, err := lake.Try(config, sim.Input(head, sim.Record("s", `{"id":1}`)))
		return err
	}
	for _, table := range []string{"new", "existing"} {
		files := s.aws.Keys("")
		err := try("bucket(4, id)")
		if !says(err, `cannot partition by bucket of "id"`) || !slices.Equal(s.aws.Keys(""), files) {
			t.Errorf("the %s table gave %v", table, err)
		}
		check(t, try("id"))
	}
}

func TestOneSnapshotStandsForAllOfACommit(t *testing.T) {
	s, _ := serverNamed("Unity").start(t)
	lake := sim.Open(t, s.config)
	first := sim.Schema("s", `"id":{"type":"integer"}`, "id")
	second := sim.Schema("s", `"id":{"type":"integer"},"v":{"type":"string"}`, "id")
	lake.Load(writer.Config{}, first, sim.Record("s", `{"id":1}`), second, sim.Record("s", `{"id":2,"v":"a"}`))
	lake.Load(writer.Config{}, first, sim.Versioned("s", 1, `{"id":1}`), sim.Versioned("s", 1, `{"id":3}`),
		second, sim.Versioned("s", 2, `{"id":2,"v":"b"}`), sim.Activate("s", 2), sim.State(1))
	lake.Expect("s", `{"id":1,"deleted":true}`, `{"id":2,"v":"b"}`, `{"id":3,"deleted":true}`)
	lake.ExpectTidy("s")
	main := lake.History("s").Main
	var got []string
	for _, snapshot := range main {
		got = append(
			got,
			fmt.Sprint(
				snapshot.SequenceNumber,
				" ",
				snapshot.Action(),
				" ",
				snapshot.Number(iceberg.SumAdded),
				snapshot.Number(
					iceberg.SumReplaced,
				),
				snapshot.Number(iceberg.SumDeleted),
				snapshot.Number("total-records"),
			),
		)
	}
	if want := []string{"1 load 2 0 0 2", "2 activate 3 2 2 3"}; !slices.Equal(got, want) {
		t.Errorf("got the snapshots %q, want %q", got, want)
	}
	for _, version := range must(lake.Table("s").Ledger()) {
		if version.SnapshotID != main[0].SnapshotID {
			t.Errorf("the ledger names the snapshot %d, not %d", version.SnapshotID, main[0].SnapshotID)
		}
	}
}

func TestAServerWithoutDeleteFilesGetsDeletionVectorsInFormat3(t *testing.T) {
	for format, want := range map[int]int{2: 0, 3: 1} {
		s, _ := serverNamed("Unity").start(t)
		lake, head := sim.Open(t, s.config), sim.Schema("s", `"id":{"type":"integer"},"v":{"type":"string"}`, "id")
		config := writer.Config{FormatVersion: format}
		lake.Load(config, head, sim.Record("s", `{"id":1}`), sim.Record("s", `{"id":2}`))
		lake.Load(config, head, sim.Record("s", `{"id":1,"v":"a"}`))
		lake.Expect("s", `{"id":1,"v":"a"}`, `{"id":2}`)
		if got := len(lake.Files("s").Deletes); got != want {
			t.Errorf("format %d has %d delete files, want %d", format, got, want)
		}
	}
}

func TestAReservedPropertyIsRefusedBeforeTheTableIsMade(t *testing.T) {
	for name, key := range map[string]string{"S3 Tables": "history.expire.min-snapshots-to-keep", "Unity": "write.metadata.previous-versions-max"} {
		s, _ := serverNamed(name).start(t)
		config := writer.Config{TableProperties: map[string]string{key: "5"}}
		_, _, err := sim.Open(t, s.config).Try(config, sim.Input(sim.Schema("s", `"id":{"type":"integer"}`)))
		if !says(err, "take it out of table_properties") || len(s.aws.Keys("")) > 0 {
			t.Errorf("%s gave %v, and has %v", name, err, s.aws.Keys(""))
		}
	}
}

func TestSnapshotsExpireBeforeACommitWouldPassTheCap(t *testing.T) {
	s, _ := serverNamed("BigLake").start(t)
	lake, head := sim.Open(t, s.config), sim.Schema("s", `"id":{"type":"integer"}`, "id")
	// Each snapshot names the tap, so this one's fill the metadata quickly.
	config := writer.Config{NoLock: true, TapName: strings.Repeat("t", 40_000)}
	var rows []string
	var err error
	for err == nil && len(rows) < 30 {
		rows = append(rows, fmt.Sprintf(`{"id":%d}`, len(rows)))
		_, _, err = lake.Try(config, sim.Input(head, sim.Record("s", rows[len(rows)-1])))
	}
	if !says(err, "expire its snapshots") {
		t.Fatalf("without upkeep, the last load gave %v", err)
	}
	config.Upkeep = &writer.Upkeep{}
	lake.Load(config, head, sim.Record("s", rows[len(rows)-1]))
	lake.Expect("s", rows...)
	lake.ExpectTidy("s")
}

func TestGoogleSignIn(t *testing.T) {
	fake := restfake.Start(
		t,
		startAWS(t),
		restfake.Options{Rules: restfake.BigLake, Authorization: "Bearer " + restfake.IssuedToken},
	)
	// The key file sends Google's library to this address, which passes its requests on as the stand-in's own.
	google := inFront(t, fake, func(_ http.ResponseWriter, r *http.Request) bool {
		r.URL.RawQuery = "client_secret=" + restfake.ClientSecret
		return false
	})
	key := must(x509.MarshalPKCS8PrivateKey(must(rsa.GenerateKey(rand.Reader, 1024))))
	file := filepath.Join(t.TempDir(), "account.json")
	check(t, os.WriteFile(file, must(json.Marshal(map[string]string{
		"type": "service_account", "client_email": "loader@example.com", "token_uri": google + "/v1/oauth/tokens",
		"private_key": string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})),
	})), 0o600))
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", file)
	t.Setenv("GOOGLE_AUTH_TRUST_BOUNDARY_ENABLED", "false")

	config := serverNamed("BigLake").config
	config.Type, config.URI, config.Token = catalog.REST, fake.URL, ""
	s := &subject{Catalog: open(t, config)}
	check(t, s.create(t, id("a")))
	check(t, count(t, s.table(t, "a"), iceberg.Load, fake.RevokeTokens))
	s.wantCount(t, "a", 2)
}

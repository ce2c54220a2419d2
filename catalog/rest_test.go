package catalog_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/apache/iceberg-go/table"

	"github.com/singerlake/singerlake/catalog"
	"github.com/singerlake/singerlake/iceberg"
	"github.com/singerlake/singerlake/internal/testkit/awsfake"
	"github.com/singerlake/singerlake/internal/testkit/restfake"
)

// inFront puts a server behind a new address. answer may reply in its place, and then returns true.
func inFront(t *testing.T, server http.Handler, answer func(http.ResponseWriter, *http.Request) bool) string {
	var mu sync.Mutex
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		if !answer(w, r) {
			server.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(front.Close)
	return front.URL
}

func isCommit(r *http.Request) bool {
	return r.Method == http.MethodPost && strings.Contains(r.URL.Path, "/tables/")
}

func TestTheServersSettingsApplyBeforeAndAfterTheUsers(t *testing.T) {
	fake := restfake.Start(t, startAWS(t), restfake.Options{Rules: restfake.Rules{
		Defaults:  map[string]string{"header.A": "default", "header.B": "default", "prefix": "a%2Fb/c"},
		Overrides: map[string]string{"header.C": "override", "namespace-separator": "%2E"},
	}})
	var paths []string
	uri := inFront(t, fake, func(_ http.ResponseWriter, r *http.Request) bool {
		paths = append(paths, fmt.Sprint(r.URL.RequestURI(), " ", r.Header["A"], r.Header["B"], r.Header["C"]))
		return false
	})
	s := &subject{Catalog: open(t, catalog.Config{
		Type:       catalog.REST,
		URI:        uri + "/",
		Warehouse:  "a&b",
		Properties: map[string]string{"header.B": "user", "header.C": "user"},
	})}
	check(t, s.create(t, iceberg.Ident{Namespace: "x.y", Name: "a+b/c"}))
	must(s.Tables(t.Context(), "x.y"))
	for _, want := range []string{
		"/v1/config?warehouse=a%26b [] [user] [user]",
		"/v1/a%2Fb/c/namespaces/x%2Ey/tables/a%2Bb%2Fc?snapshots=all [default] [user] [override]",
		"/v1/a%2Fb/c/namespaces/x%2Ey/tables?pageSize=100&pageToken= [default] [user] [override]",
	} {
		if !slices.Contains(paths, want) {
			t.Errorf("no request was %s:\n%s", want, strings.Join(paths, "\n"))
		}
	}
}

func TestACallThatTheServerDoesNotListIsNotMade(t *testing.T) {
	missing := []string{"registerTable", "loadNamespaceMetadata"}
	s, fake := server{rules: restfake.Rules{Missing: missing, ListsEndpoints: true}}.start(t)
	fake.SetFault(func(call restfake.Call) awsfake.Fault {
		if slices.Contains(missing, call.Operation) {
			t.Errorf("%s was called", call.Operation)
		}
		return awsfake.None
	})
	check(t, s.create(t, id("a")))
	if err := s.Register(t.Context(), id("b"), s.table(t, "a").Head()); !says(err, "lacks the register call") {
		t.Errorf("got %v", err)
	}
}

func TestATableThatOnlyTheServerMayPlanIsRefused(t *testing.T) {
	s, _ := server{rules: restfake.Rules{Overrides: map[string]string{"scan-planning-mode": "server"}}}.start(t)
	if err := load(t, s.Catalog, "a"); !says(err, "plans each read") {
		t.Errorf("got %v", err)
	}
}

func TestRevokedTokensAreRenewed(t *testing.T) {
	for _, tableTokens := range []bool{false, true} {
		s, fake := server{
			rules:  restfake.Rules{TableTokens: tableTokens},
			config: catalog.Config{Credential: "id:hunter2"},
		}.start(
			t,
		)
		check(t, s.create(t, id("a")))
		check(t, count(t, s.table(t, "a"), iceberg.Load, fake.RevokeTokens))
		s.wantCount(t, "a", 2)
	}
	s, fake := server{config: catalog.Config{Token: restfake.IssuedToken}}.start(t)
	check(t, s.create(t, id("a")))
	if err := count(t, s.table(t, "a"), iceberg.Load, fake.RevokeTokens); !says(err, "refused the sign-in") {
		t.Errorf("a token that cannot be renewed gave %v", err)
	}
}

func TestARequestKeepsItsIdempotencyKeyUntilItIsAnswered(t *testing.T) {
	fake := restfake.Start(t, startAWS(t), restfake.Options{Rules: restfake.Rules{IdempotencyKeys: true}})
	var keys []string
	uri := inFront(t, fake, func(w http.ResponseWriter, r *http.Request) bool {
		if !isCommit(r) {
			return false
		}
		keys = append(keys, r.Header.Get("Idempotency-Key"))
		status := map[int]int{1: http.StatusBadGateway, 2: http.StatusConflict}[len(keys)]
		if status != 0 {
			w.WriteHeader(status)
		}
		return status != 0
	})
	s := &subject{Catalog: open(t, catalog.Config{Type: catalog.REST, URI: uri})}
	check(t, s.create(t, id("a")))
	if len(keys) != 3 || len(keys[0]) != 36 || keys[0][14] != '7' || keys[1] != keys[0] || keys[2] == keys[0] {
		t.Errorf("the commit was sent with the keys %q", keys)
	}
}

func TestRetryAfterIsKeptTo(t *testing.T) {
	fake := restfake.Start(t, startAWS(t), restfake.Options{})
	var calls []time.Time
	uri := inFront(t, fake, func(w http.ResponseWriter, _ *http.Request) bool {
		if calls = append(calls, time.Now()); len(calls) == 1 {
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusTooManyRequests)
		}
		return len(calls) == 1
	})
	open(t, catalog.Config{Type: catalog.REST, URI: uri})
	if waited := calls[1].Sub(calls[0]); waited < time.Second {
		t.Errorf("the call came again after %s", waited)
	}
}

func TestARedirectedCommitIsNotTakenForDone(t *testing.T) {
	fake := restfake.Start(t, startAWS(t), restfake.Options{})
	uri := inFront(t, fake, func(w http.ResponseWriter, r *http.Request) bool {
		if isCommit(r) {
			http.Redirect(w, r, r.URL.Path, http.StatusFound)
		}
		return isCommit(r)
	})
	if err := load(t, open(t, catalog.Config{Type: catalog.REST, URI: uri}), "a"); !says(err, "302") {
		t.Errorf("got %v", err)
	}
}

func TestPagesThatNeverEndAreRefused(t *testing.T) {
	uri := inFront(
		t,
		restfake.Start(t, startAWS(t), restfake.Options{}),
		func(w http.ResponseWriter, r *http.Request) bool {
			if strings.HasSuffix(r.URL.Path, "/tables") {
				_, _ = io.WriteString(w, `{"identifiers":[],"next-page-token":"again"}`)
			}
			return strings.HasSuffix(r.URL.Path, "/tables")
		},
	)
	_, err := open(t, catalog.Config{Type: catalog.REST, URI: uri}).Tables(t.Context(), "raw")
	if !says(err, "circle") {
		t.Errorf("got %v", err)
	}
}

func TestAnEntryIsDroppedOnlyIfTheServerIgnoresOverwrite(t *testing.T) {
	for _, ignores := range []bool{false, true} {
		s, fake := server{rules: restfake.Rules{IgnoresOverwrite: ignores}}.start(t)
		var dropped atomic.Bool
		fake.SetFault(func(call restfake.Call) awsfake.Fault {
			dropped.CompareAndSwap(false, call.Operation == "dropTable")
			return awsfake.None
		})
		testRepoint(t, s)
		if dropped.Load() != ignores {
			t.Errorf("overwrite ignored: %v; entry dropped: %v", ignores, dropped.Load())
		}
		head := s.table(t, "a").Head()
		if s.Repoint(
			t.Context(),
			id("a"),
			head.Location,
			iceberg.NewHead(head.Metadata, head.Location+".gone"),
		) == nil {
			t.Error("a missing file was registered")
		}
		s.wantCount(t, "a", 1)
	}
}

func TestAMirrorIsFollowedOnAServerThatCopiesItsMetadata(t *testing.T) {
	to, _ := server{rules: restfake.Rules{CopiesMetadata: true, IgnoresOverwrite: true}}.start(t)
	from := open(t, sqliteCatalog(t, to.aws, nil))
	for _, action := range []string{"created", "updated"} {
		check(t, load(t, from, "a"))
		wantSync(t, from, to.Catalog, false, action)
		wantSync(t, from, to.Catalog, false, "current")
	}
	check(t, from.Unregister(t.Context(), id("a")))
	wantSync(t, from, to.Catalog, false, "pruned")
}

// A commit to another branch passes every requirement of ours, but takes its sequence number.
func TestAStaleSequenceNumberIsAConflict(t *testing.T) {
	s, _ := serverNamed("old Java").start(t)
	check(t, s.create(t, id("a")))
	check(t, count(t, s.table(t, "a"), iceberg.Load, func() {
		ctx, other := t.Context(), s.table(t, "a")
		side := other.Current().Snapshot
		side.ParentSnapshotID, side.SnapshotID, side.SequenceNumber = new(side.SnapshotID), 1, 2
		location := other.Location() + "/metadata/00002-branch.metadata.json"
		head, text, err := other.Head().
			Apply(iceberg.Change{Updates: []table.Update{table.NewAddSnapshotUpdate(&side)}}, location)
		check(t, err, other.Storage.Write(ctx, location, text), s.Repoint(ctx, id("a"), other.Head().Location, head))
	}))
	s.wantCount(t, "a", 2)
}

func TestSnapshotsAreInOrderHoweverTheyCome(t *testing.T) {
	s, _ := serverNamed("Lakekeeper").start(t)
	check(t, s.create(t, id("a")))
	handle := s.table(t, "a")
	oldest := handle.Current().Time()
	for commits := 2; commits < 24; commits++ { // from 17 on, only the newest are parsed at once
		check(t, count(t, handle, iceberg.Load, nil))
		history := must(handle.History())
		if !slices.Equal(history.All, history.Main) || len(history.All) != commits ||
			!handle.Head().Oldest().Equal(oldest) {
			t.Fatalf("after %d commits, the snapshots are %v", commits, history.All)
		}
	}
}

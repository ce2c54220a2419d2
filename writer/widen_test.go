package writer_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/singerlake/singerlake/iceberg"
	sim "github.com/singerlake/singerlake/internal/testkit/simulation"
	"github.com/singerlake/singerlake/writer"
)

const (
	asLong   = `{"type":["null","integer"]}`
	asDouble = `{"type":["null","number"]}`
	asCents  = `{"type":["null","number"],"multipleOf":0.01}`
	asMills  = `{"type":["null","number"],"multipleOf":0.001}`
	asBool   = `{"type":["null","boolean"]}`
	asText   = `{"type":["null","string"]}`
	asDate   = `{"type":["null","string"],"format":"date"}`
	asTime   = `{"type":["null","string"],"format":"date-time"}`
	asJSON   = `{}`
)

var widening = writer.Config{OnTypeChange: writer.Widen}

func listOf(items string) string { return `{"type":["null","array"],"items":` + items + `}` }
func objectOf(fields string) string {
	return `{"type":["null","object"],"properties":{` + fields + `}}`
}

// withN declares a key, n of some type, and a column after it.
func withN(n string) string { return sim.Schema("s", `"id":`+asLong+`,"n":`+n+`,"z":`+asText, "id") }

func rowOfN(id int, n string) string { return fmt.Sprintf(`{"id":%d,"n":%s}`, id, n) }
func nIs(id int, n string) string    { return sim.Record("s", rowOfN(id, n)) }

// expectTypes compares the names and types of the columns that properties fill.
func expectTypes(t *testing.T, lake *sim.Lake, want string) {
	t.Helper()
	var got []string
	for _, c := range lake.Table("s").Schema().Fields() {
		if !strings.HasPrefix(c.Name, "_sdc_") {
			got = append(got, c.Name+":"+strings.ReplaceAll(c.Type.String(), " ", ""))
		}
	}
	if text := fieldIDs.ReplaceAllString(strings.Join(got, " "), "$1"); text != want {
		t.Fatalf("the columns are %s, want %s", text, want)
	}
}

var fieldIDs = regexp.MustCompile(`([<,])\d+:|optional`)

// expectNoFormerFields checks that an engine which knows nothing of widening finds every value.
func expectNoFormerFields(t *testing.T, lake *sim.Lake) {
	t.Helper()
	table := lake.Table("s")
	for _, f := range lake.Files("s").Data {
		for id := range f.Metrics().Values {
			if _, ok := table.Schema().FindFieldByID(id); !ok {
				t.Fatalf("%s has the field %d, which the table lacks", f.Path, id)
			}
		}
		if f.Partition.Spec != table.Head().Metadata.DefaultPartitionSpec() {
			t.Fatalf("%s is under the former spec %d", f.Path, f.Partition.Spec)
		}
	}
	lake.ExpectTidy("s")
}

// inOneRunOrMany loads some runs one by one, and then as a single one, in both upsert modes.
func inOneRunOrMany(t *testing.T, config writer.Config, runs [][]string, check func(*testing.T, *sim.Lake)) {
	for name, runs := range map[string][][]string{
		"apart":       runs,
		"together":    {slices.Concat(runs...)},
		"after first": {runs[0], slices.Concat(runs...)},
	} {
		if name == "after first" && config.LoadMethod == writer.AppendOnly {
			continue
		}
		for _, config.CopyOnWrite = range []bool{false, true} {
			t.Run(fmt.Sprint(name, ", copy-on-write ", config.CopyOnWrite), func(t *testing.T) {
				lake := sim.Local(t)
				for _, lines := range runs {
					lake.Load(config, lines...)
				}
				check(t, lake)
				expectNoFormerFields(t, lake)
			})
		}
	}
}

func TestWidenedColumnHoldsOldAndNewValues(t *testing.T) {
	for _, c := range []struct{ from, old, to, next, column, converted string }{
		{asLong, `330`, asCents, `220.74`, "decimal(38,2)", `330`},
		{asLong, `-7`, asDouble, `0.5`, "double", `-7`},
		{asCents, `1.25`, asMills, `0.125`, "decimal(38,3)", `1.25`},
		{asCents, `1.25`, asDouble, `1e-30`, "double", `1.25`},
		{asDate, `"2024-01-02"`, asTime, `"2024-01-03T10:00:00+00:00"`, "timestamptz", `"2024-01-02T00:00:00+00:00"`},
		{asBool, `true`, asText, `"maybe"`, "string", `"true"`},
		{asText, `"a\"b"`, asJSON, `[1]`, "string", `"a\"b"`},
		{asLong, `1`, objectOf(`"a":` + asLong), `{"a":2}`, "string", `1`},
		{objectOf(`"a":` + asLong), `{"a":2}`, listOf(asLong), `[3]`, "string", `{"a":2}`},
		{listOf(asLong), `[1,null]`, listOf(asText), `["x"]`, "list<string>", `["1",null]`},
		{listOf(asLong), `[]`, listOf(listOf(asLong)), `[[1]]`, "string", `[]`},
		{
			listOf(objectOf(`"a":` + asLong + `,"b":` + asLong)), `[{"a":1,"b":2},null,{"a":null,"b":3}]`,
			listOf(objectOf(`"a":` + asText + `,"b":` + asLong)), `[{"a":"x","b":4}]`,
			"list<struct<a:string,b:long>>", `[{"a":"1","b":2},null,{"a":null,"b":3}]`,
		},
	} {
		t.Run(c.column, func(t *testing.T) {
			t.Parallel()
			runs := [][]string{
				{withN(c.from), nIs(1, c.old), nIs(2, `null`), nIs(3, c.old)},
				{withN(c.to), nIs(3, c.next)},
			}
			inOneRunOrMany(t, widening, runs, func(t *testing.T, lake *sim.Lake) {
				expectTypes(t, lake, "id:long n:"+c.column+" z:string")
				lake.Expect("s", rowOfN(1, c.converted), `{"id":2}`, rowOfN(3, c.next))
				expectQuery(t, lake, "_sdc_rescued", "null", "null", "null")
			})
		})
	}
}

func TestWideningRescuesWhatDoesNotFitAndFoldsInWhatDoes(t *testing.T) {
	const odd = "9007199254740993" // no double has this value
	inner := func(a string) string { return withN(objectOf(`"a":` + a)) }
	runs := [][]string{
		{inner(asLong), nIs(1, `{"a":`+odd+`}`), nIs(2, `{"a":1.5}`), change(`"id":3,"n":{"a":2.5},"extra":true`)},
		{inner(asDouble)},
	}
	inOneRunOrMany(t, widening, runs, func(t *testing.T, lake *sim.Lake) {
		lake.Expect("s", rowOfN(1, `{"a":`+odd+`}`), rowOfN(2, `{"a":1.5}`), `{"id":3,"n":{"a":2.5},"extra":true}`)
		expectQuery(t, lake, "id _sdc_rescued", `1 "{\"n\":{\"a\":`+odd+`}}"`, `2 null`, `3 "{\"extra\":true}"`)
	})
}

func TestColumnWidensSeveralTimesAndTakesNarrowerTypesAfterwards(t *testing.T) {
	runs := [][]string{
		{withN(asLong), nIs(1, `1`)},
		{withN(asDouble), nIs(2, `2.5`)},
		{withN(asLong), nIs(3, `3`)},
		{withN(asText), nIs(4, `"x"`)},
		{withN(asLong), nIs(5, `5`)},
	}
	for _, method := range []writer.LoadMethod{writer.AppendOnly, writer.Upsert} {
		config := widening
		config.LoadMethod = method
		inOneRunOrMany(t, config, runs, func(t *testing.T, lake *sim.Lake) {
			expectTypes(t, lake, "id:long n:string z:string")
			expectQuery(t, lake, "n", `"1"`, `"2.5"`, `"3"`, `"x"`, `"5"`)
		})
	}
}

func keyOf(id string) string { return sim.Schema("s", `"id":`+id+`,"n":`+asLong, "id") }

func TestKeyWidensAndStillMatches(t *testing.T) {
	runs := [][]string{
		{keyOf(asLong), nIs(1, `1`), nIs(2, `1`), nIs(3, `1`)},
		{keyOf(asText), change(`"id":"1","n":2`), change(`"id":"a","n":2`)},
		{keyOf(asLong), nIs(2, `3`)},
	}
	inOneRunOrMany(t, widening, runs, func(t *testing.T, lake *sim.Lake) {
		expectQuery(t, lake, "id n", `"1" 2`, `"2" 3`, `"3" 1`, `"a" 2`)
		table := lake.Table("s")
		if len(table.Schema().IdentifierFieldIDs) != 1 || table.Property("singer.key.log") != "" {
			t.Errorf("the key did not stay the same: %v", table.Schema())
		}
	})
}

func TestKeyWidensOnlyIfEveryLiveKeyIsHeldExactly(t *testing.T) {
	const odd = `"id":9007199254740993`
	config := widening
	config.HardDelete = true
	first, second := []string{
		keyOf(asLong),
		change(odd),
		nIs(1, `1`),
	}, []string{
		keyOf(asDouble),
		change(`"id":9007199254740992`),
	}
	lake := sim.Local(t)
	_, _, err := lake.Try(config, sim.Input(slices.Concat(first, second)...))
	expectError(t, err, "line 4", `the key "id"`, "singerlake alter raw.s --column id --type string")
	lake.Load(config, first...)
	_, _, err = lake.Try(config, sim.Input(second...))
	expectError(t, err, "line 1", `the key "id"`, "singerlake alter raw.s --column id --type string")

	lake.Load(config, keyOf(asLong), change(odd+`,"_sdc_deleted_at":"2024-01-01T00:00:00Z"`))
	lake.Load(config, second...)
	expectQuery(t, lake, "id", "1", "9007199254740992")

	_, _, err = lake.Try(config, sim.Input(keyOf(asText)))
	expectError(t, err, "spells", "singerlake alter raw.s --column id --type string")
}

func TestWideningKeepsHeldRecords(t *testing.T) {
	config := widening
	config.OnMissingProperty = writer.KeepMissing
	runs := [][]string{
		{withN(asLong), change(`"id":1,"n":1,"z":"a"`), change(`"id":1,"z":"b"`), change(`"id":2,"n":2`)},
		{withN(asText), change(`"id":1,"z":"c"`), change(`"id":2,"z":"d"`), nIs(3, `"x"`)},
	}
	inOneRunOrMany(t, config, runs, func(t *testing.T, lake *sim.Lake) {
		expectQuery(t, lake, "id n z", `1 "1" "c"`, `2 "2" "d"`, `3 "x" null`)
	})
}

func TestWideningAddsNoVersionToAHistory(t *testing.T) {
	config := widening
	config.LoadMethod, config.SequenceBy = writer.History, "n"
	runs := [][]string{
		{withN(asLong), nIs(1, `9`), nIs(1, `10`)},
		{withN(asCents), nIs(1, `10`), nIs(1, `9.5`), nIs(1, `10.5`)},
	}
	inOneRunOrMany(t, config, runs, func(t *testing.T, lake *sim.Lake) { expectQuery(t, lake, "n", "9", "10", "10.5") })
}

func TestWidenedColumnStillOrdersRecords(t *testing.T) {
	config := widening
	config.SequenceBy = "n"
	runs := [][]string{{withN(asLong), nIs(1, `10`), nIs(2, `10`)}, {withN(asText), nIs(1, `"9"`), nIs(2, `"11"`)}}
	inOneRunOrMany(
		t,
		config,
		runs,
		func(t *testing.T, lake *sim.Lake) { expectQuery(t, lake, "id n", `1 "10"`, `2 "11"`) },
	)
}

func TestOverwriteTakesTheNewTypesAndRewritesNothing(t *testing.T) {
	lake, config := sim.Local(t), widening
	config.LoadMethod = writer.Overwrite
	lake.Load(config, withN(asText), nIs(1, `"x"`), sim.State(1))
	before := lake.Table("s").Current().SnapshotID
	lake.Load(config, withN(asLong), nIs(2, `2`), nIs(3, `3`), withN(asDouble), nIs(3, `0.5`), sim.State(2))
	expectTypes(t, lake, "id:long n:double z:string")
	lake.Expect("s", rowOfN(2, `2`), rowOfN(3, `0.5`))
	expectNoFormerFields(t, lake)
	for _, snapshot := range lake.History("s").Main {
		if snapshot.Action() == iceberg.ActionWiden {
			t.Error("the old rows were rewritten")
		}
	}
	if got := lake.RowsAt("s", before); !slices.Equal(got, []string{rowOfN(1, `"x"`)}) {
		t.Errorf("before the overwrite, the table had %s", got)
	}
}

func TestPartitionsFollowAWidenedColumn(t *testing.T) {
	config := widening
	config.Streams = []writer.Stream{{Name: "s", PartitionBy: []string{"month(n)", "bucket(4, id)"}}}
	runs := [][]string{
		{
			withN(asDate),
			nIs(1, `"2024-01-02"`),
			nIs(2, `"2024-02-02"`),
			sim.Schema("s", `"id":`+asLong, "id"),
			change(`"id":4`),
		},
		{withN(asTime), nIs(2, `"2024-03-02T10:00:00Z"`)},
	}
	inOneRunOrMany(t, config, runs, func(t *testing.T, lake *sim.Lake) {
		lake.Expect("s", rowOfN(1, `"2024-01-02T00:00:00+00:00"`), rowOfN(2, `"2024-03-02T10:00:00+00:00"`), `{"id":4}`)
		for _, refusing := range []writer.Config{config, widening} {
			_, _, err := lake.Try(refusing, sim.Input(withN(asText)))
			expectError(t, err, "line 1", "partition", "month", "string")
		}
	})
}

func TestReplayPassesOverRewrittenRows(t *testing.T) {
	inEitherMode(t, func(t *testing.T, lake *sim.Lake, config writer.Config) {
		config.OnTypeChange, config.HardDelete = writer.Widen, true
		lake.Load(config, keyOf(asLong), nIs(1, `1`), nIs(2, `2`), nIs(3, `3`))
		before, downstream := lake.Table("s").Current().SnapshotID, &follower{lake: lake}
		downstream.expect(t, rowOfN(1, `1`), rowOfN(2, `2`), rowOfN(3, `3`))
		lake.Load(
			config,
			keyOf(asText),
			change(`"id":"1","n":5`),
			change(`"id":"2","_sdc_deleted_at":"2024-01-01T00:00:00Z"`),
		)
		changes := []string{`{"id":"1","n":5}`, `{"id":"2","n":2,"deleted":true}`}
		downstream.expect(t, changes...)
		(&follower{lake: lake}).expect(t, append(changes, rowOfN(1, `1`), rowOfN(2, `2`), rowOfN(3, `3`))...)
		if got := lake.RowsAt("s", before); len(got) != 3 || got[1] != `{"id":"2","n":2}` {
			t.Errorf("before the widening, the table had %s", got)
		}
	})
}

func TestTagOutlivesWidening(t *testing.T) {
	lake := sim.Local(t)
	lake.Load(withRules(pii("s", "n.a", "tag")), withN(objectOf(`"a":`+asText)), nIs(1, `{"a":"secret"}`))
	lake.Load(widening, withN(asLong), nIs(2, `2`))
	n, _ := lake.Table("s").Schema().FindFieldByName("n")
	for _, f := range lake.Files("s").Data {
		if bound := f.Metrics().Lower[n.ID]; bound != nil {
			t.Errorf("a manifest shows %s", bound)
		}
	}
	lake.Expect("s", rowOfN(1, `{"a":"secret"}`), rowOfN(2, `2`))
}

func TestChangedTypeFailsOrNamesAlter(t *testing.T) {
	const command = "singerlake alter raw.s --column n --type 'decimal(38,2)'"
	lake, failing := sim.Local(t), writer.Config{OnTypeChange: writer.FailOnTypeChange}
	lake.Load(failing, withN(asLong), nIs(1, `1`))
	_, _, err := lake.Try(failing, sim.Input(withN(asCents), nIs(2, `2.5`)))
	expectError(t, err, "on_type_change", `"n"`, "from long to decimal(38,2)", command)
	_, _, err = lake.Try(defaults, sim.Input(sim.Schema("s", `"id":`+asText, "id")))
	expectError(t, err, "singerlake alter raw.s --column id --type string")
	expectLog(t, warningsOf(lake, defaults, withN(asCents), nIs(2, `2.5`)), "n__decimal", command)

	lake.Load(widening, withN(asText), nIs(3, `"x"`))
	expectTypes(t, lake, "id:long n:string z:string")
	expectQuery(t, lake, "n", `"1"`, `"2.5"`, `"x"`)
}

func TestLoadRefusesToRewriteAHugeTable(t *testing.T) {
	lake := sim.Local(t)
	lake.Load(defaults, withN(asLong), nIs(1, `1`))
	stored := lake.Files("s").Data[0]
	huge := *stored
	huge.Path, huge.Size, huge.Sequence = stored.Path+".huge", 11<<30, 0
	sim.Check(t, lake.Table("s").Commit(t.Context(), iceberg.Upkeep, func(tx *iceberg.Tx) error {
		return tx.Snapshot(t.Context(), iceberg.Delta{Add: []*iceberg.File{&huge}})
	}))
	_, _, err := lake.Try(widening, sim.Input(withN(asText)))
	expectError(t, err, "line 1", "11 GiB", "singerlake alter raw.s --column n --type string")
}

// Whatever types a property goes through, each row ends in one column, and gives back the value that it was loaded with.
func TestRandomChangesOfTypeLoseNoValue(t *testing.T) {
	kinds := []struct{ declared, value string }{
		{asLong, `%d`}, {asLong, `900719925474099%d`}, {asCents, `%d.25`}, {asDouble, `%d.125`}, {asText, `"t%d"`},
		{listOf(asLong), `[%d]`}, {objectOf(`"a":` + asLong), `{"a":%d}`},
	}
	for seed := range uint64(24) {
		random, lake, config := rand.New(rand.NewPCG(seed, 1)), sim.Local(t), widening
		config.CopyOnWrite, config.FormatVersion = seed%2 == 0, 2+int(seed/2%2)
		if seed%3 == 0 {
			config.OnMissingProperty = writer.KeepMissing
		}
		model, lines := map[int]string{}, []string(nil)
		for step := range 6 {
			kind := kinds[random.IntN(min(len(kinds), 3+step))]
			if seed%4 == 1 {
				config.OnNewProperty, lines = writer.AddNew, append(lines, sim.Schema("s", `"id":`+asLong, "id"))
			} else {
				lines = append(lines, withN(kind.declared))
			}
			for range 3 {
				id := random.IntN(8)
				model[id] = fmt.Sprintf(kind.value, 1+random.IntN(9))
				lines = append(lines, nIs(id, model[id]))
			}
			if step == 5 || random.IntN(2) == 0 {
				lake.Load(config, lines...)
				lines = nil
			}
		}
		var want []string
		for id, value := range model {
			want = append(want, rowOfN(id, value))
		}
		unquoted := func(rows []string) string {
			text := strings.NewReplacer(`"`, "").Replace(strings.Join(rows, " "))
			return strings.Join(slices.Sorted(strings.FieldsSeq(text)), " ")
		}
		if got := lake.Rows("s"); unquoted(got) != unquoted(want) {
			t.Fatalf("seed %d: the rows are %s, want %s", seed, got, want)
		}
		if strings.Contains(lake.Table("s").Schema().String(), "n__") {
			t.Fatalf("seed %d: n has a sibling", seed)
		}
		expectNoFormerFields(t, lake)
	}
}

func TestInferredColumnWidensAfterRowsWereMerged(t *testing.T) {
	for _, method := range []writer.LoadMethod{writer.AppendOnly, writer.Upsert, writer.History, writer.Overwrite} {
		lake, config := sim.Local(t), writer.Config{OnNewProperty: writer.AddNew, LoadMethod: method}
		lines, padding := []string{sim.Schema("s", `"id":`+asLong, "id")}, strings.Repeat("p", 300<<10)
		var want []string
		for id, value := range []string{`1`, `2`, `3`, `4`, `5`, `6.5`, `7`, `8`, `9`, `10`, `"x"`, `12`} {
			if lines = append(lines, change(fmt.Sprintf(`"id":%d,"n":%s,"p":%q`, id, value, padding))); id == 7 {
				lines = append(lines, sim.Schema("s", `"id":`+asLong+`,"z":`+asText, "id"))
			}
			want = append(want, `"`+strings.Trim(value, `"`)+`"`)
		}
		lake.Load(config, append(lines, sim.State(1))...)
		expectQuery(t, lake, "n", want...)
		expectNoFormerFields(t, lake)

		config.OnNewProperty, config.OnTypeChange = writer.RescueNew, writer.FailOnTypeChange
		lake.Load(config, withN(listOf(asLong)), nIs(20, `[1]`), sim.State(2))
		if !slices.Contains(lake.Rows("s"), rowOfN(20, `[1]`)) {
			t.Errorf("%s: the declared list is missing", method)
		}
	}
}

package scalar_test

import (
	"encoding/json"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/singerlake/singerlake/internal/wire/scalar"
)

func TestTimestamp(t *testing.T) {
	for text, want := range map[string]struct {
		utc string
		fit scalar.Fit
	}{
		"2024-03-01 10:00:00+02":              {"2024-03-01T08:00:00", scalar.Exact},
		"2018-05-15T11:30Z":                   {"2018-05-15T11:30:00", scalar.Exact},
		"2024-03-01t10:00:00,5 -0130":         {"2024-03-01T11:30:00.500000", scalar.Exact},
		"2024-03-01 10:00:00 UTC":             {"2024-03-01T10:00:00", scalar.Exact},
		"2024-02-29":                          {"2024-02-29T00:00:00", scalar.Exact},
		"1969-12-31T23:59:59.999999000Z":      {"1969-12-31T23:59:59.999999", scalar.Exact},
		"1969-12-31T23:59:59.9999999Z":        {"1969-12-31T23:59:59.999999", scalar.Rounded},
		"9999-12-31T23:59:59.000000-05:00":    {"10000-01-01T04:59:59", scalar.Rounded},
		"0000-00-00 00:00:00":                 {fit: scalar.Invalid},
		"2023-02-29T00:00:00Z":                {fit: scalar.Invalid},
		"2024-03-01T24:00:00Z":                {fit: scalar.Invalid},
		"01/02/2024":                          {fit: scalar.Invalid},
		"2024-03-01T10:00:00.000000+00:00 am": {fit: scalar.Invalid},
		"":                                    {fit: scalar.Invalid},
	} {
		micros, fit := scalar.Timestamp([]byte(text))
		if fit != want.fit || fit != scalar.Invalid && string(scalar.AppendTimestamp(nil, micros)) != want.utc {
			t.Errorf("%q: got %s with fit %d, want %v", text, scalar.AppendTimestamp(nil, micros), fit, want)
		}
	}
}

var rfc3339 = regexp.MustCompile(`^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)$`)

func FuzzTimestamp(f *testing.F) {
	for _, seed := range []string{"2024-03-01T10:00:00.123456+05:30", "0001-01-01T00:00:00Z", "1900-02-29T00:00:00Z", "2000-02-29T23:59:59.1-00:01", "2024-03-01T10:00:0:.123456+00:00", "2024-02-29T23:59:59.000001+00:00", "1969-12-31T00:00:59Z"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		micros, fit := scalar.Timestamp([]byte(text))
		quoted, end := scalar.QuotedTimestamp([]byte(text+`", "next": "a value that fills the line"`), 0)
		if end == len(text)+1 && (quoted != micros || fit != scalar.Exact) {
			t.Fatalf("%q: quoted it is %d, and else %d with fit %d", text, quoted, micros, fit)
		}
		if !rfc3339.MatchString(text) {
			return
		}
		want, err := time.Parse(time.RFC3339Nano, text)
		if valid := err == nil &&
			want.Year() > 0; valid != (fit != scalar.Invalid) ||
			valid && micros != want.UnixMicro() {
			t.Fatalf("%q: got %d with fit %d, want %d (%v)", text, micros, fit, want.UnixMicro(), err)
		}
	})
}

func FuzzAppendTimestamp(f *testing.F) {
	for _, seed := range []int64{0, -1, 951_782_400_000_000, scalar.FirstDay * scalar.MicrosPerDay, (scalar.LastDay+1)*scalar.MicrosPerDay - 1, 1 << 60} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, micros int64) {
		layout := "2006-01-02T15:04:05.000000"
		if micros%1e6 == 0 {
			layout = layout[:19]
		}
		got, want := scalar.AppendTimestamp(nil, micros), time.UnixMicro(micros).UTC().Format(layout)
		if string(got) != want {
			t.Fatalf("%d: got %s, want %s", micros, got, want)
		}
	})
}

var jsonNumber = regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d{1,3})?$`)

func FuzzNumbers(f *testing.F) {
	for _, seed := range []string{"0", "-4.8", "1E+3", "0.005", "-0.0049", "9223372036854775807", "9223372036854775808", "12345678901234567.89", "0.1", "1e400", "1e-400", "0.4", "999999999999999999999999999999999999.995", "x"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		unscaled, decimalFit := scalar.Unscaled([]byte(text), 38, 2)
		long, longFit := scalar.Long([]byte(text))
		double, doubleFit := scalar.Float([]byte(text), 64)
		if !jsonNumber.MatchString(text) {
			return
		}
		exact, _ := new(big.Rat).SetString(text)
		same := func(spelled string) bool {
			value, ok := new(big.Rat).SetString(spelled)
			return ok && value.Cmp(exact) == 0
		}
		// FloatString rounds half away from zero too.
		rounded, _ := new(big.Int).SetString(new(big.Rat).Mul(exact, big.NewRat(100, 1)).FloatString(0), 10)
		fits := len(new(big.Int).Abs(rounded).String()) <= 38 && rounded.Sign() == exact.Sign()
		if fits != (decimalFit != scalar.Invalid) || fits && unscaled.Cmp(rounded) != 0 {
			t.Fatalf("%s as a decimal: got %v with fit %d, want %v", text, unscaled, decimalFit, rounded)
		}
		if decimalFit != scalar.Invalid &&
			same(
				string(scalar.AppendDecimal(nil, scalar.AppendUnscaled(nil, unscaled), 2, 0)),
			) != (decimalFit == scalar.Exact) {
			t.Fatalf("%s as a decimal has the wrong fit, %d", text, decimalFit)
		}
		if (exact.IsInt() && exact.Num().IsInt64()) != (longFit == scalar.Exact) ||
			longFit == scalar.Exact && long != exact.Num().Int64() {
			t.Fatalf("%s as a long: got %d with fit %d", text, long, longFit)
		}
		want, err := strconv.ParseFloat(text, 64)
		fits = err == nil && (want != 0 || exact.Sign() == 0)
		if fits != (doubleFit != scalar.Invalid) ||
			fits &&
				(double != want || same(strconv.FormatFloat(want, 'e', -1, 64)) != (doubleFit == scalar.Exact)) {
			t.Fatalf("%s as a double: got %v with fit %d", text, double, doubleFit)
		}
	})
}

func FuzzAppendFloat(f *testing.F) {
	for _, seed := range []float64{0, 0.1, -12.3456, 1e21, 1e-7, 123456789012345.6, 5e-324, 0.3 - 0.1, 1e15, 4.35} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, v float64) {
		got := scalar.AppendFloat(nil, v, 64)
		back, _ := strconv.ParseFloat(string(got), 64)
		if math.Float64bits(back) != math.Float64bits(v) && !math.IsNaN(v) {
			t.Fatalf("%v became %s", v, got)
		}
		if want, err := json.Marshal(v); err == nil && v != 0 && math.Abs(v) >= 1e-6 && string(got) != string(want) {
			t.Fatalf("got %s, want %s", got, want)
		}
	})
}

// BenchmarkTime compares the package's timestamps with the standard library's.
func BenchmarkTime(b *testing.B) {
	const text = "2026-01-17T23:53:22.104477+00:00"
	quoted, out := []byte(text+`", "next": 1}`), make([]byte, 0, 64)
	at, _ := time.Parse(time.RFC3339Nano, text)
	for name, run := range map[string]func(){
		"parse/scalar":  func() { scalar.QuotedTimestamp(quoted, 0) },
		"parse/time":    func() { _, _ = time.Parse(time.RFC3339Nano, text) },
		"format/scalar": func() { scalar.AppendTimestamp(out, at.UnixMicro()) },
		"format/time":   func() { at.AppendFormat(out, time.RFC3339Nano) },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				run()
			}
		})
	}
}

// FuzzShortest holds Shortest against math/big: it takes a double's exact value, and no number next to that.
func FuzzShortest(f *testing.F) {
	for _, seed := range []float64{19.99, -1.1, 0.1, 5e-324, 1e23, 0.5, 1234567890123456.25} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, v float64) {
		if math.IsNaN(v) || math.IsInf(v, 0) {
			return
		}
		long := strings.TrimRight(new(big.Rat).SetFloat64(v).FloatString(1074), "0")
		short, ok := scalar.Shortest([]byte(long))
		want, whole := scalar.AppendFloat(nil, v, 64), v == math.Trunc(v)
		isLonger := len(strings.TrimLeft(strings.Replace(long, ".", "", 1), "-0")) > 15
		if ok != (!whole && isLonger) || ok && string(short) != string(want) {
			t.Fatalf("%s gave %s (%t), want %s", long, short, ok, want)
		}
		if _, ok := scalar.Shortest([]byte(long + "0000000000000000000005")); ok && !whole {
			t.Fatalf("a number next to %s counts as its long spelling", long)
		}
	})
}

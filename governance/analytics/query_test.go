package analytics_test

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/tuplegrid/tuplegrid/governance/analytics"
	"github.com/tuplegrid/tuplegrid/space"
)

func TestTypesAreTablesWithTypedColumns(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.check(space.Declare(t.Context(), f,
		space.Type{Name: "Order", Fields: []space.FieldType{{Name: "price", Kind: space.KindFloat}, {Name: "at", Kind: space.KindTime}}},
		space.Type{Name: "Rush", Extends: "Order"}))
	f.expect(`SELECT count(*) AS n, sum(price) AS total FROM Order WHERE "at" < now()`, `{"n":0,"total":null}`)
	f.write("Order", `{"price":2,"quantity":3,"paid":true,"customer":{"name":"ada"}}`)
	f.write("Rush", `{"price":1.5,"note":"soon"}`)
	_, err := space.Do(t.Context(), f, space.ClaimOp{Search: space.Find(space.Match("Rush"), 1), Lease: patience})
	f.check(err)
	f.expect(`SELECT string_agg(column_name || ' ' || column_type, ', ') AS c FROM (DESCRIBE Order)`,
		`{"c":"price DOUBLE, at TIMESTAMP_NS, quantity BIGINT, paid BOOLEAN, customer JSON, note VARCHAR, _id BIGINT, _type VARCHAR, _time TIMESTAMP_NS, _writer VARCHAR"}`)
	f.expect(`SELECT _type, price, customer->>'name' AS who FROM "order" WHERE _time > current_timestamp - INTERVAL 1 HOUR ORDER BY _id`,
		`{"_type":"Order","price":2,"who":"ada"} {"_type":"Rush","price":1.5,"who":null}`)
	f.expect(`CREATE TABLE t AS FROM Rush; SELECT t.note, o.note FROM t JOIN Order o USING (_id); -- done`, `{"note":"soon","note_1":"soon"}`)
	f.expect(`show  tables`, `{"name":"Order","script":null} {"name":"Rush","script":null}`)
	if plan, err := f.rows("", "EXPLAIN FROM Rush"); !strings.Contains(plan, "PARQUET") {
		t.Errorf("got %s, %v", plan, err)
	}
}

func TestValuesComeBackExact(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	moment := time.Date(2027, time.January, 15, 10, 17, 30, 123456789, time.UTC)
	f.write("T",
		space.NewFields(space.F("n", math.MaxInt64), space.F("t", moment), space.F("b", []byte{0, 255}), space.F("f", math.Inf(-1)),
			space.F("until", time.Date(9999, time.December, 31, 0, 0, 0, 0, time.UTC)), space.F("either", moment), space.F("Name", "a")),
		space.NewFields(space.F("n", 9007199254740993), space.F("until", moment), space.F("either", "never"), space.F("name", "b")),
		`{"list":[9007199254740993,{"a":null}],"number":9007199254740993,"ref":123,"it's \"odd\"":1,"_type":"forged"}`,
		`{"number":0.5,"ref":"007"}`)
	for column, want := range map[string]string{
		"n":              `[9223372036854775807,9007199254740993]`,
		"number":         `[9007199254740993,0.5]`,
		"list":           `[[9007199254740993,{"a":null}]]`,
		"ref":            `["123","007"]`,
		"name":           `["a","b"]`,
		"either":         `["2027-01-15T10:17:30.123456789Z","never"]`,
		`"it's ""odd"""`: `[1]`,
	} {
		f.expect(fmt.Sprintf("SELECT list(%s ORDER BY _id) AS v FROM T WHERE %[1]s IS NOT NULL", column), `{"v":`+want+`}`)
	}
	f.expect(`SELECT n, t, b, f, until, _type FROM T WHERE t = '2027-01-15T11:17:30.123456789+01:00'`,
		`{"n":9223372036854775807,"t":"2027-01-15T10:17:30.123456789Z","b":"AP8=","f":"-Inf","until":"9999-12-31T00:00:00Z","_type":"T"}`)
	f.expect(`SELECT sum(n) AS large, sum(n) FILTER (name = 'b') AS fits FROM T`, `{"large":"9232379236109516800","fits":9007199254740993}`)
	f.expect(`SELECT 1.10 AS a, 12345678901234567.891 AS b, DATE '2027-01-15' AS c, INTERVAL 1 DAY AS d, {z: 1, a: [2]} AS e, NULL AS f, 2.00 AS g`,
		`{"a":1.1,"b":"12345678901234567.891","c":"2027-01-15","d":"1 day","e":{"z":1,"a":[2]},"f":null,"g":2}`)
}

func TestLiveAndStoredActivityAreOneTable(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.storeActivity()
	f.lead(f)
	f.write("Call", `{"api":"a","ms":9007199254740993}`, `{"api":"b","ms":2}`)
	f.write("Activity", `{"api":1}`)
	f.awaitPacked()
	f.expect("SELECT sum(ms) AS ms FROM Call", `{"ms":9007199254740995}`)
	for n := 3; n < 12; n++ { // while the store packs and merges
		f.write("Call", `{"api":"a","late":true}`)
		f.expect("SELECT count(*) AS n, count(DISTINCT _id) AS ids, count(late) AS late FROM Call", fmt.Sprintf(`{"n":%d,"ids":%[1]d,"late":%d}`, n, n-2))
	}
	f.expect("SELECT _type, min(api) AS api FROM Activity GROUP BY ALL ORDER BY ALL", `{"_type":"Activity","api":"1"} {"_type":"Call","api":"a"}`)

	f.awaitPacked()
	f.expect("SELECT count(*) AS n FROM Activity", `{"n":12}`)
	cached, err := os.ReadDir(filepath.Join(f.dir, "sql", "segments"))
	if f.check(err); len(cached) == 0 {
		t.Fatal("no segment is cached")
	}
	for _, file := range cached {
		path := filepath.Join(f.dir, "sql", "segments", file.Name())
		f.check(os.Chmod(path, 0o600))
		f.check(os.WriteFile(path, []byte("spoilt"), 0o600))
	}
	f.expect("SELECT count(*) AS n FROM Activity", `{"n":12}`)
}

func TestAQuerySeesOnlyWhatItsCallerMayRead(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.storeActivity()
	f.lead(f)
	f.write("Salary", `{"amount":1}`)
	f.write("Call", `{"api":"a"}`)
	f.write("Activity", `{"api":"hidden"}`)
	f.awaitPacked()
	f.save(analytics.Script{Name: "pay", SQL: "CREATE OR REPLACE TABLE payroll AS SELECT sum(amount) AS total FROM Salary"})
	f.save(analytics.Script{Name: "copy", SQL: "CREATE OR REPLACE TABLE derived AS FROM payroll"})
	f.save(analytics.Script{Name: "use", SQL: "CREATE OR REPLACE TABLE apis AS SELECT api FROM Call"})
	for _, name := range []string{"pay", "copy", "use"} {
		f.run(name, analytics.Succeeded)
	}
	f.WithToken(t, space.Token{Name: "viewer", Grants: space.Grants{Read: []string{"Call"}}})
	f.expectAs("viewer", "SELECT api FROM Call UNION ALL FROM apis", `{"api":"a"} {"api":"a"}`)
	f.expectAs("viewer", "SHOW TABLES", `{"name":"Call","script":null} {"name":"apis","script":"use"}`)
	f.expectAs("viewer", "CREATE TABLE t AS FROM Call; SELECT list(DISTINCT api) AS apis FROM read_parquet('table*')", `{"apis":["a"]}`)
	for _, table := range []string{"Salary", "Activity", "payroll", "pay.payroll", "derived", "query_table('Sal' || 'ary')"} {
		_, err := f.rows("viewer", "FROM "+table)
		f.refused(err, space.ErrDenied, "lacks the grant read:")
	}
	_, err := f.rows("viewer", `FROM "space.Token"`)
	f.refused(err, space.ErrInvalid, "there is no table")
	_, err = f.rows("viewer", "FROM read_blob('../segments/*')")
	f.refused(err, space.ErrInvalid, "no access to files")
}

func TestMistakesNameTheirLine(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.write("Payment", `{"amount":"many"}`)
	for sql, want := range map[string]string{
		"SELECT 1;\nSELECT 1,\n  2 FORM x y": `line 3: syntax error at or near "x"`,
		"SELECT *\nFROM Paymnet":             `line 2: there is no table "Paymnet": a type is one once it is declared or has entries; did you mean Payment?`,
		"SELECT amuont FROM Payment":         `"amuont" not found`,
		"\nSELECT amount::INT FROM Payment":  "line 2: Could not convert string 'many'",
		"DELETE FROM Payment":                "must end with a SELECT",
		"DELETE FROM Payment; SELECT 1":      "line 1: Can only delete from base table",
		"PIVOT Payment ON amount":            "must list its values",
		"SELECT 1) TO 'x' --":                "syntax error",
	} {
		_, err := f.rows("", sql)
		f.refused(err, space.ErrInvalid, want)
	}
}

func TestExport(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	export := func(sql string, format analytics.Format) []byte {
		var out bytes.Buffer
		f.check(f.engine.Export(t.Context(), f, "", analytics.Query{SQL: sql}, format, &out))
		return out.Bytes()
	}
	f.write("Note", `{"text":"=1+1","n":-1}`, `{"text":" @x","n":-9223372036854775807}`, `{"text":"-2"}`, `{"text":"\t+"}`, `{"text":"a,\"b\"\nc"}`)
	for sql, want := range map[string]string{
		`SELECT text AS "=t", n FROM Note ORDER BY _id`: "'=t,n\n'=1+1,-1\n' @x,-9223372036854775807\n'-2,\n'\t+,\n\"a,\"\"b\"\"\nc\",\n",
		`SELECT 2 * sum(n) AS n FROM Note`:              "n\n-18446744073709551616\n",
		`VALUES (1), (NULL), (2)`:                       "col0\n1\n\"\"\n2\n",
		`SELECT n FROM Note WHERE false`:                "n\n",
	} {
		if got := string(export(sql, analytics.CSV)); got != want {
			t.Errorf("%s: got %q, want %q", sql, got, want)
		}
	}
	data := export("SELECT min(n) AS n, min(text) FILTER (n = -1) AS text, sum(n) AS total FROM Note", analytics.Parquet)
	type row struct {
		N    int64  `parquet:"n"`
		Text string `parquet:"text"`
	}
	rows, err := parquet.Read[row](bytes.NewReader(data), int64(len(data)))
	if f.check(err); len(rows) != 1 || rows[0] != (row{-math.MaxInt64, "=1+1"}) {
		t.Errorf("got %v", rows)
	}
	file, err := parquet.OpenFile(bytes.NewReader(data), int64(len(data)))
	if f.check(err); !strings.Contains(file.Schema().String(), "total (DECIMAL(38,0))") {
		t.Errorf("the sum is not exact in %s", file.Schema())
	}
}

func TestWithoutCgoSQLSaysWhatIsMissing(t *testing.T) {
	if analytics.Available() {
		t.Skip("this build has SQL")
	}
	_, queryErr := analytics.NewEngine(t.TempDir()).Query(t.Context(), nil, "", analytics.Query{SQL: "SELECT 1"})
	checkErr := (&analytics.Script{Name: "s", SQL: "SELECT 1"}).Check(t.Context())
	for _, err := range []error{queryErr, checkErr} {
		if err == nil || !strings.Contains(err.Error(), "CGO_ENABLED=1") {
			t.Errorf("got %v", err)
		}
	}
}

func TestAFieldPastTheLimitOfColumnsIsNotTakenForNull(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	fields := make([]space.Field, 300)
	for i := range fields {
		fields[i] = space.F(fmt.Sprintf("f%03d", i), i)
	}
	f.write("Wide", space.NewFields(fields...))
	f.expect("SELECT count(*) AS n, sum(f007) AS total FROM Wide", `{"n":1,"total":7}`)
	_, err := f.rows("", "SELECT sum(f299) FROM Wide")
	f.refused(err, space.ErrInvalid, "f299 cannot be read")
}

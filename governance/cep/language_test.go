package cep_test

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/tuplegrid/tuplegrid/governance/cep"
	"github.com/tuplegrid/tuplegrid/governance/cep/siddhiql"
	"github.com/tuplegrid/tuplegrid/governance/cep/vepl"
	"github.com/tuplegrid/tuplegrid/space"
)

const streams = "define stream A (k string, v int); define stream B (k string, v int); define stream C (k string, v int);\n"

// script reads events such as A:x:1@500, whose key, value and time may be left
// out. The time stays if it is, and "@500" only moves the clock.
func script(text string) (events []cep.Event) {
	var now int64
	for word := range strings.FieldsSeq(text) {
		what, at, timed := strings.Cut(word, "@")
		if timed {
			now, _ = strconv.ParseInt(at, 10, 64)
		}
		parts := append(strings.Split(what, ":"), "", "")
		v, _ := strconv.Atoi(parts[2])
		events = append(events, cep.Event{Type: parts[0], Time: now, Fields: space.NewFields(space.F("k", parts[1]), space.F("v", v))})
	}
	return events
}

// brief prints rows as values@time.
func brief(outputs []output) string {
	var rows []string
	for _, o := range outputs {
		var values []string
		for _, v := range o.fields.All() {
			values = append(values, strings.Trim(v.String(), `"`))
		}
		rows = append(rows, fmt.Sprint(strings.Join(values, ","), "@", o.time))
	}
	return strings.Join(rows, " ")
}

var siddhiBehaviours = []struct{ name, query, events, want string }{
	{"a counted pattern fires again", "from every (a=A<2> -> b=B<2>) select a[0].v as first, b[1].v as last insert into O",
		"A::1 A::2 B::3 B::4 A::5 A::6 B::7 B::8", "1,4@0 5,8@0"},
	{"so does one with every on its first step", "from every a=A<2> -> b=B<2> select a[0].v as first, b[1].v as last insert into O",
		"A::1 A::2 B::3 B::4 A::5 A::6 B::7 B::8", "1,4@0 5,8@0"},
	{"one event completes all attempts", "from every a=A -> b=B select a.v as x, b.v as y insert into O", "A::1 A::2 B::3 B::4", "1,3@0 2,3@0"},
	{"every on a later step keeps the first", "from a=A -> every b=B select a.v as x, b.v as y insert into O", "A::1 A::2 B::3 B::4", "1,3@0 1,4@0"},
	{"order by takes a qualified name", "from A#window.lengthBatch(2) select * order by A.v desc insert into O", "A:x:1 A:y:2", "y,2@0 x,1@0"},
	{"which means the input's attribute", "from A#window.lengthBatch(2) select k as v, v as w order by A.v insert into O", "A:x:2 A:y:1", "y,1@0 x,2@0"},
	{"of that side of a join", "from A#window.length(2) as a join B as b select b.v as x, a.v as y order by a.v desc insert into O", "A::1 A::2 B::3", "3,2@0 3,1@0"},
	{"within includes its edge", "from every a=A -> b=B[k == a.k] within 1 sec select a.k insert into O", "A:x A:y B:x@1000 B:y@1001", "x@1000"},
	{"a window excludes its edge", "from A#window.time(1 sec) select count() as n insert into O", "A A@999 A@1000", "1@0 2@999 2@1000"},
	{"a group restarts after a timeout", "from every (a=A -> b=B) within 1 sec select a.v insert into O", "A::1 A::2@500 A::3@2000 B@2500", "3@2500"},
	{"a leading absence repeats", "from every not A for 1 sec select currentTimeMillis() as t insert into O", "@0 A@2500 @4600", "1000@1000 2000@2000 3500@3500 4500@4500"},
	{"both absences must last", "from every a=A -> not B for 1 sec and not C for 2 sec select a.v insert into O", "A::1 B@1500 A::2@3000 C@4500 @9000", "1@2000"},
	{"an absence or an event", "from every a=A -> not B[k == a.k] for 1 sec or c=C[k == a.k] select a.k, c.v insert into O", "A:x A:y B:y C:y:7@1500", "x,null@1000 y,7@1500"},
	{"and takes its second leg first", "from a=A and b=B select a.v as x, b.v as y insert into O", "B::1 A::2", "2,1@0"},
	{"a filter sees its own last event", "from every a=A, b=A[v > ifThenElse(b[last].v is null, a.v, b[last].v)]+, c=A[v < b[last].v] select a.v as low, b[last].v as peak insert into O",
		"A::1 A::2 A::3 A::4 A::0", "1,4@0"},
	{"having tests a batch's final totals", "from A#window.lengthBatch(3) select count() as n having n < 3 insert into O", "A A A", ""},
	{"each key has its own batches", "partition with (k of A) begin from A#window.timeBatch(1 sec) select k, count() as n insert into O; end", "A:x A:y@300 A:x@600 @2000", "x,2@600 y,1@300"},
	{"a streaming batch resets", "from A#window.lengthBatch(2, true) select count() as n insert into O", "A A A", "1@0 2@0 1@0"},
	{"other streams reach every key", "partition with (k of A) begin from A#window.length(1) as a join B as b select a.k, b.v insert into O; end", "A:x A:y B::5", "x,5@0 y,5@0"},
	{"pairs leave a join's aggregates", "from A#window.time(1 sec) as a join B#window.time(1 sec) as b on a.k == b.k select count() as n, max(a.v) as top insert into O",
		"A:x:9 A:x:1@500 B:x@600 B:x@1200", "2,9@600 2,1@1200"},
	{"a table join aggregates each event's rows", "define table T (k string, v int); from B insert into T; from A join T on A.k == T.k select sum(T.v) as total insert into O",
		"B:x:1 B:x:2 A:x A:x", "3@0 3@0"},
	{"an updated row is found by its new value", "define table T (k string, v int); from B insert into T; from C update T set T.v = v on T.k == k; from A[T.v == v in T] select v insert into O",
		"B:x:1 C:x:2 A::1 A::2", "2@0"},
	{"last every period", "from A select k, v group by k output last every 1 sec insert into O", "A:x:1 A:y:2@100 A:x:3@200 A:x:4@1500 @3000", "x,3@200 y,2@100 x,4@1500"},
	{"a snapshot repeats the window", "from A#window.time(2 sec) select v output snapshot every 1 sec insert into O", "@0 A::1@100 A::2@1500 @5000", "1@1000 1@2000 2@2000 2@3000"},
	{"a snapshot of groups", "from A#window.time(2 sec) select k, count() as n group by k output snapshot every 1 sec insert into O", "@0 A:x@100 A:x@1500 @5000", "x,1@1000 x,2@2000 x,1@3000"},
	{"a query may feed itself", "from A[v < 3] select k, v + 1 as v insert into A; from A select v insert into O", "A::1", "3@0 2@0 1@0"},
	{"numbers behave as Java's", "from A select 2147483647 + v as wraps, -7 / 2 as q, maximum(-3, -v) as m, convert(1e10, 'string') as s, 0.1f as f insert into O", "A::1", "-2147483648,-3,-1,1.0E10,0.1@0"},
	{"forever aggregates outlive the window", "from A#window.length(1) select maxForever(v) as top, or(v > 5) as high insert into O", "A::9 A::1", "9,true@0 9,false@0"},
	{"an event ends a repeated absence", "from every a=A -> every not B[k == a.k] for 1 sec select a.k insert into O", "A:x B:x@2500 @9000", "x@1000 x@2000"},
	{"a group that ends in an absence starts again", "from every (a=A -> not B for 1 sec) select a.v insert into O", "A::1 B@500 A::2@600 @9000", "2@1600"},
	{"a veto holds under every", "from every (not A and b=B) select b.v insert into O", "B::1 A A B::2 B::3", "1@0 3@0"},
	{"a veto ends the one attempt", "from not A and b=B select b.v insert into O", "A B::1 B::2", ""},
	{"a sequence's absence is its newest attempt's", "from every a=A, not B for 1 sec select a.v insert into O", "A::1 A::2@500 @9000", "2@1500"},
	{"a sequence with a leading star fires once", "from every a=A*, b=B select a[last].v as x, b.v as y insert into O", "A::1 A::2 B::1 B::2 A::3 B::3", "2,1@0 null,2@0 3,3@0"},
	{"so does one with a leading option", "from every a=A?, b=B select a[0].v insert into O", "A::1 A::2 B", "2@0"},
	{"a leading absence starts again", "from not A for 1 sec -> b=B select b.v insert into O", "@0 A@500 B::1@1200 B::2@1500 B::3", "2@1500"},
	{"an event ends one attempt and opens another", "from every a=A -> b=A select a.v as x, b.v as y insert into O", "A::1 A::2 A::3", "1,2@0 2,3@0"},
	{"without every a timeout is the end", "from a=A -> b=B within 1 sec select a.v insert into O", "A::1 A::2@2000 B", ""},
	{"a count ignores its surplus", "from a=A<1:2> -> B select a[last].v as x, a[2].v as y insert into O", "A::1 A::2 A::3 B", "2,null@0"},
	{"only the first event starts a lone sequence", "from a=A[v > 0], b=B select a.v insert into O", "A::0 A::1 B", ""},
	{"another stream does not break a sequence", "from every a=A, b=B select a.v insert into O; from C[false] insert into P", "A::1 C B", "1@0"},
	{"a sequence takes both legs in any order", "from every a=A, b=B and c=C select a.v insert into O", "A::1 C B A::2 B B C", "1@0"},
	{"a row has its deadline's time", "from every a=A -> not B for 1 sec select a.k insert into M; from M select eventTimestamp() as t insert into O", "A@100 @5000", "1100@1100"},
	{"sessions that end together are one step", "from A#window.session(1 sec, k) select count() as n insert expired events into O", "A:x A:y A:z@500 @9000", "1@1000 0@1500"},
	{"a session's key does not group", "from A#window.session(1 sec, k) select count() as n insert into O", "A:x A:y@500 A:y@1000", "1@0 2@500 2@1000"},
	{"a batch's grid starts after the filter", "from A[v > 0]#window.timeBatch(1 sec) select count() as n insert into O", "A::0 A::1@600 A::1@1500 @9000", "2@1500"},
	{"a batch gives groups as first seen", "from A#window.lengthBatch(3) select k, v, count() as n group by k insert into O", "A:y:1 A:x:2 A:y:3", "y,3,2@0 x,2,1@0"},
	{"a batch expires when an empty one closes", "from A#window.timeBatch(1 sec) select v insert expired events into O", "A::1 @9000", "1@2000"},
	{"an emptied window", "from A#window.time(1 sec) select count() as n, sum(v) as s, avg(v) as a, min(v) as lo, stdDev(v) as d insert expired events into O", "A::1 @1000", "0,null,null,null,null@1000"},
	{"null is unequal, and counted", "from A select v / 0 != v / 0 as ne, v / 0 == v / 0 as eq, count(v / 0) as n, distinctCount(v / 0) as d, sum(v / 0) as s insert into O", "A", "true,false,1,1,null@0"},
	{"words are not numbers", "from A select convert(k, 'double') is null as d, convert(k, 'int') as i, convert(k, 'bool') as b insert into O", "A:inf A:nan A:0.75", "true,null,false@0 true,null,false@0 false,null,false@0"},
	{"a null key is in no partition", "partition with (10 / v of A) begin from A select count() as n insert into O; end", "A::0 A::1 A::0 A::1", "1@0 2@0"},
	{"a side with no window holds nothing", "from A as a right outer join B#window.length(2) as b on a.k == b.k select a.v as x, b.v as y insert into O", "A:x:1 B:x:2 A:x:3", "null,2@0 3,2@0"},
	{"a primary key drops a duplicate", "@PrimaryKey('k') define table T (k string, v int); from B insert into T; from A join T on A.k == T.k select T.v insert into O", "B:x:1 B:x:2 A:x", "1@0"},
	{"first mutes from the row that passed", "from A select v output first every 1 sec insert into O", "@0 A::1@300 A::2@1299 A::3@1300", "1@300 3@1300"},
	{"a late event is processed", "from A#window.time(1 sec) select count() as n insert into O", "A@5000 A@4500 A@6000", "1@5000 2@4500 1@6000"},
}

func TestSiddhiQL(t *testing.T) {
	t.Parallel()
	for _, c := range siddhiBehaviours {
		t.Run(c.name, func(t *testing.T) {
			if got, _ := playEveryWay(t, compile(t, streams+c.query), cep.Options{}, script(c.events)); brief(got) != c.want {
				t.Errorf("got %q, want %q", brief(got), c.want)
			}
		})
	}
}

func compile(t interface{ Fatal(...any) }, source string) *cep.Program {
	p, err := siddhiql.Compile("test.siddhi", source)
	must(t, err)
	return p
}

const atoms = "atomicEvent A(k: String, v: int) atomicEvent B(k: String, v: int) atomicEvent C(k: String, v: int) { check { v >= 0 && !k.startsWith('no') } }\n"

var veplBehaviours = []struct {
	name, pattern string
	context       vepl.Context
	events, want  string
}{
	{"variables reach every step", "A(k, _) -> B(k, _) -> C(k, _)", "", "A:x B:y C:y A:y B:y C:y@5", "y@5"},
	{"variables reach repeats", "A(k, _){+} -> B(k, _)", "", "A:x A:y B:y B:y", "y@0"},
	{"a count slides", "A(k, _){3}", vepl.Chronicle, "A:x@1 A:x@2 A:x@3 A:x@4", "x@3 x@4"},
	{"each match has its own window", "A(k, _){3}[100]", "", "A:x@0 A:x@90 A:x@150 A:x@180", "x@180"},
	{"a window starts at its first event", "((A -> B) -> C)[100]", "", "A@0 B@90 C@150", ""},
	{"an inner window", "A -> (B -> C)[100]", "", "A@0 B@900 C@1000", "null@1000"},
	{"an overrun match uses its event", "A{2}[100]", vepl.StrictImmediate, "A@0 A@200 A@250 A@300", "null@300"},
	{"alternatives may begin alike", "(A -> B) OR (A -> C)", "", "A C@1 A B@2", "null@1 null@2"},
	{"and takes any order", "A AND B AND C", vepl.StrictImmediate, "A C B@1", "null@1"},
	{"and takes six events", "A AND B AND C AND A AND B AND C", vepl.StrictImmediate, "C C A B B A@1", "null@1"},
	{"a star may be empty", "A -> B{*} -> C", "", "A C@1 A B B C@2", "null@1 null@2"},
	{"until", "A U B", "", "B A A B@1", "null@1"},
	{"a failed check is not noise", "A -> B", vepl.Immediate, "A C:nope C::-1 B@1", "null@1"},
	{"not of a choice", "A -> NOT (A OR B)", "", "A B C@1", "null@1"},
	{"a named pattern", "pair(k){2}", "", "A:x B:x A:y B:y A:x B:x@1", "x@1"},
	{"a count slides when immediate", "A{3}", vepl.Immediate, "A@1 A@2 A@3 A@4 A@5", "null@3 null@4 null@5"},
	{"a new start spares older matches", "A -> B -> C", vepl.Immediate, "A B A C@1", "null@1"},
	{"tokens in different states share an event", "A AND B", "", "A B@1 A@2", "null@1 null@2"},
	{"not takes any other event", "A -> NOT B -> C", vepl.StrictImmediate, "A C C@1 A B C", "null@1"},
	{"a last plus fires at once", "A -> B{+}", "", "A B@1 B@2", "null@1"},
	{"a context clause", "A -> B context immediate", "", "A C B", ""},
	{"the rule's context overrides it", "A -> B context immediate", vepl.Chronicle, "A C B", "null@0"},
}

func veplSource(pattern string) string {
	return atoms + "complexEvent pair(j: String) { as A(j, _) -> B(j, _) }\ncomplexEvent p(k: String) { as " + pattern + " }\nrule r on p { }"
}

func TestVEPL(t *testing.T) {
	t.Parallel()
	for _, c := range veplBehaviours {
		t.Run(c.name, func(t *testing.T) {
			p, err := vepl.Compile("test.vepl", veplSource(c.pattern), c.context)
			must(t, err)
			if got, _ := playEveryWay(t, p, cep.Options{}, script(c.events)); brief(got) != c.want {
				t.Errorf("got %q, want %q", brief(got), c.want)
			}
		})
	}
}

func TestArgumentsMayLeaveOutTraits(t *testing.T) {
	p, err := vepl.Compile("test.vepl", `trait valued { v: int } atomicEvent A(k: String) with valued { check { v > 1 } }
		complexEvent p(k: String, v: int) { as A(k) -> A(k, v) } rule r on p { }`, "")
	must(t, err)
	if got, _ := playEveryWay(t, p, cep.Options{}, script("A:x:1 A:x:2 A:y:3 A:x:4")); brief(got) != "x,4@0" {
		t.Errorf("got %s", brief(got))
	}
}

func TestQueryEventsFollowEntries(t *testing.T) {
	p, err := vepl.Compile("test.vepl", `queryEvent up(k: String) as A(k, v > 5) found
		IQPatternEvent down(k: String, entry: A) { iqPatternRef: A(v > 5) iqChangeType: EXISTING_MATCH_LOST }
		rule Rose on up { } rule Fell on down { }`, "")
	must(t, err)
	events := script("A:x:1@1 A:x:6@2 A:x:7@3 A:y:7@4 A:y:1@5 A:y:9@6 A:y:9@7")
	for i := range events {
		events[i].ID, events[i].Removed = 42, i == len(events)-1
	}
	if got, stats := playEveryWay(t, p, cep.Options{}, events); brief(got) != "x@2 y@4 x,42@4 y,42@5 y@6 y,42@7" || stats.StateBytes != 0 {
		t.Errorf("got %s, and %+v", brief(got), stats)
	}
}

func TestErrorsGiveThePlaceAndTheCause(t *testing.T) {
	t.Parallel()
	siddhi := map[string]string{
		"from A[v > ] insert into O":                                "2:12: expected a value",
		"from A[nope > 1] insert into O":                            "2:8: there is no attribute nope; the attributes are: k, v",
		"from D select v insert into O":                             "2:6: the stream D is not defined",
		"from A[k < 'a'] insert into O":                             "2:10: < needs numbers",
		"from A select k + 'a' as s insert into O":                  "2:17: + needs numbers",
		"from A[v = 1] insert into O":                               `2:10: expected "=="`,
		"from A select coalesce(v, 1L) as c insert into O":          "2:27: coalesce needs values of one type",
		"from A select k having v > 1 insert into O":                "2:24: having sees only what is selected",
		"from A select v + 1 as v order by A.v insert into O":       "2:35: order by sees only what is selected",
		"from A select k, 1L as v insert into B":                    "2:38: B has the attributes (k string, v int)",
		"from A[count() > 1] insert into O":                         "2:8: the aggregate count can be used only",
		"from a=A -> b=B select v insert into O":                    "2:24: v is ambiguous",
		"from a=A -> not B insert into O":                           "2:17: this absence needs an end",
		"@source(type='http') define stream D (a int);":             "2:1: @source is not supported",
		"@store(type='rdbms') define table D (a int);":              "2:1: @store is not supported",
		"define function f[JavaScript] return int { return 1; };":   "2:8: define function is not supported",
		"from A select str:upper(k) as u insert into O":             "2:15: the extension str:upper is not supported",
		"from A#window.cron('* * * * * ?') insert into O":           "2:15: the window cron is not supported",
		"from A#window.time(1m) insert into O":                      `2:21: "m" is not a unit of time`,
		"from a=A -> B within 5s insert into O":                     `2:23: "s" is not a unit of time`,
		"from A#log() insert into O":                                "2:7: the stream function #log is not supported",
		"from A[k == 'x] insert into O":                             "2:13: this ' is never closed",
		"from A[" + strings.Repeat("(", 9000) + "] insert into O":   "nests deeper than the limit",
		"from A[" + strings.Repeat("1+", 9000) + "1] insert into O": "nests deeper than the limit",
	}
	check := func(source, want string, err error) {
		if _, placed := errors.AsType[*cep.SyntaxError](err); !placed || !errors.Is(err, space.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80s: got %v, want %s", source, err, want)
		}
	}
	for source, want := range siddhi {
		_, err := siddhiql.Compile("f", streams+source)
		check(source, want, err)
	}
	for source, want := range map[string]string{
		"rule r on A { new File(\"x\").delete() }":        "2:15: the only Java that an action can have",
		"rule r on D { }":                                 "2:11: there is no event named D",
		"rule a on A { }":                                 "2:6: the name a is already used at line 1",
		"complexEvent p { as A{1} }":                      "2:23: expected +, * or a count of at least 2",
		"complexEvent p { as A -> B{*} }":                 "2:27: {*} cannot come last",
		"complexEvent p { as A[5] }":                      "2:22: a window needs more than one event",
		"complexEvent p { as NOT (A AND B) }":             "2:28: NOT applies to events",
		"complexEvent p { as A(\"x\", _) }":               "2:23: an argument is a variable",
		"complexEvent p { as A -> p }":                    "2:26: p is defined in terms of itself",
		"complexEvent p { as A{999999999} }":              "2:14: the pattern p is too large",
		"atomicEvent D(s: String) { check { s.foo() } } ": "2:38: the Java method foo is not supported",
	} {
		_, err := vepl.Compile("f", atoms+source, "")
		check(source, want, err)
	}
}

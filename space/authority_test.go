package space_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/spacetest"
)

var everyType = []string{"*"}

func TestGrants(t *testing.T) {
	grants := map[string]space.Grants{
		"none": {}, "admin": {Admin: true}, "deploy": {Deploy: true}, "host": {Host: true},
		"reader": {Read: everyType}, "writer": {Write: everyType}, "taker": {Take: []string{"Ord*", "Activity"}},
	}
	// Who may read, and who may write.
	for typeName, want := range map[string][2]string{
		"Order":                    {"admin reader taker", "admin writer"},
		"Payment":                  {"admin reader", "admin writer"},
		"Artifact":                 {"admin reader", ""},
		"RegistryActivity":         {"admin reader taker", ""},
		"space.ActivitySegment":    {"admin reader taker", ""},
		"space.Audit":              {"admin", ""},
		"space.Collection/debtors": {"admin reader", "admin"},
		"space.Policy/rate":        {"admin reader", "admin writer"},
		"space.Policy":             {"admin deploy host reader", "admin deploy"},
		"space.Collection":         {"admin deploy host reader", "admin deploy"},
		"space.Deployment":         {"admin deploy host", "admin deploy"},
		"space.Host":               {"admin deploy host", "admin deploy host"},
		space.TokenEntries:         {"admin", "admin"},
		space.SettingEntries:       {"none admin deploy host reader writer taker", "admin"},
	} {
		for name, g := range grants {
			for i, access := range []space.Access{space.ReadAccess, space.WriteAccess} {
				if got := g.Allows(access, typeName); got != strings.Contains(want[i], name) {
					t.Errorf("%s may %s %s: %t", name, access, typeName, got)
				}
			}
		}
	}
}

// A realm is a space with an Order, a Secret and a token of each kind.
type realm struct {
	*spacetest.Space
	as            map[string]space.Space
	order, secret space.ID
}

func newRealm(t *testing.T) realm {
	r := realm{Space: spacetest.New(), as: map[string]space.Space{}}
	orders := []string{"Order"}
	for name, grants := range map[string]space.Grants{
		"admin": {Admin: true}, "host": {Host: true}, "reader": {Read: orders}, "writer": {Write: orders}, "spy": {Read: everyType},
		"deployer": {Deploy: true, Write: orders, Take: orders}, "rival": {Deploy: true},
	} {
		r.as[name] = r.WithToken(t, space.Token{Name: name, Grants: grants})
	}
	r.order = must(space.Do(t.Context(), r.as["admin"], space.WriteOp{Type: "Order", Unique: "u"})).Last().ID
	r.secret = must(space.Do(t.Context(), r.as["admin"], space.WriteOp{Type: "Secret"})).Last().ID
	must(space.Do(t.Context(), r.as["deployer"], durable("orders", "Order")))
	must(space.Do(t.Context(), r, durable("audit", space.TokenEntries), durable("secrets", "Secret")))
	return r
}

func durable(name, typeName string) space.SubscribeOp {
	return space.SubscribeOp{Name: name, Templates: []space.Template{space.Match(typeName)}, Durable: true}
}

func readOf(t space.Template) space.ReadOp { return space.ReadOp{Search: space.Find(t, 10)} }
func takeOf(t space.Template) space.TakeOp { return space.TakeOp{Search: space.Find(t, 10)} }

func TestNoTokenReachesPastItsGrants(t *testing.T) {
	r := newRealm(t)
	token := must(space.Put("mine", space.Token{Name: "mine", Grants: space.Grants{Admin: true}, Digest: "d"}))
	for name, c := range map[string]struct {
		token, as string
		op        space.Op
	}{
		"reading another type":               {"reader", "", readOf(space.Match("Secret"))},
		"checking its entry":                 {"reader", "", space.CheckOp{ID: r.secret}},
		"watching it":                        {"reader", "", space.SubscribeOp{Name: "s", Templates: []space.Template{space.Match("Secret")}}},
		"taking with a read grant":           {"reader", "", takeOf(space.Match("Order"))},
		"cancelling with it":                 {"reader", "", space.CancelOp{ID: r.order}},
		"subscribing for good":               {"reader", "", durable("s", "Order")},
		"reading another's queue":            {"spy", "", readOf(space.Template{Queue: "orders"})},
		"reading tokens with a wildcard":     {"spy", "", readOf(space.Match(space.TokenEntries))},
		"updating with a write grant":        {"writer", "", space.UpdateOp{ID: r.order}},
		"replacing another's entry":          {"writer", "", space.WriteOp{Type: "Order", Unique: "u", Replace: true}},
		"shortening its lease":               {"writer", "", space.ExtendOp{ID: r.order, TTL: 1}},
		"acting as another":                  {"writer", "admin", space.TickOp{}},
		"a deployer making a token":          {"deployer", "", token},
		"a deployer adopting a type":         {"deployer", "", must(space.Put("Secret", space.Type{Name: "Secret", Extends: "Order"}))},
		"a deployer expiring a type":         {"deployer", "", must(space.Put("Secret", space.Type{Name: "Secret", TTL: 1}))},
		"a deployer extending the platform":  {"deployer", "", must(space.Put("Order", space.Type{Name: "Order", Extends: space.TokenEntries}))},
		"a deployer reading a rival's queue": {"rival", "", readOf(space.Template{Queue: "orders"})},
		"or taking it over":                  {"rival", "", space.SubscribeOp{Name: "orders", Durable: true}},
		"or sending to it":                   {"rival", "", space.SendOp{Queue: "orders", Type: "Order"}},
		"a host on its own":                  {"host", "", readOf(space.Match("Order"))},
		"a host as no deployer":              {"host", "spy", readOf(space.Match("Order"))},
		"a host past its deployer":           {"host", "deployer", readOf(space.Match("Secret"))},
		"a host ending a subscription":       {"host", "deployer", space.UnsubscribeOp{Name: "orders"}},
		"a host making a token as admin":     {"host", "admin", token},
		"or as the system":                   {"host", space.System, token},
		"a host reading the audit's queue":   {"host", space.System, readOf(space.Template{Queue: "audit"})},
		"an admin ending it":                 {"admin", "", space.UnsubscribeOp{Name: "audit"}},
		"an admin writing an artifact":       {"admin", "", space.WriteOp{Type: "Artifact"}},
		"or doing so as the system":          {"admin", space.System, space.WriteOp{Type: "Artifact"}},
	} {
		if _, err := r.as[c.token].Do(t.Context(), space.Command{Ops: []space.Op{c.op}, As: c.as, Platform: true}); !errors.Is(err, space.ErrDenied) {
			t.Errorf("%s gives %v", name, err)
		}
	}
	_, err := space.Do(t.Context(), r.as["admin"], token)
	wantError(t, err, space.ErrDenied, "belong to the platform")
}

func TestAnUntypedTemplateSeesOnlyWhatItsTokenMay(t *testing.T) {
	ctx, r := t.Context(), newRealm(t)
	for token, want := range map[string]int{"reader": 1, "spy": 2, "admin": 2, "writer": 0} {
		s := r.as[token]
		watcher := must(space.Watch(ctx, s, space.SubscribeOp{Templates: []space.Template{{}}}))
		must(space.Do(ctx, r, space.UpdateOp{ID: r.order}, space.UpdateOp{ID: r.secret}))
		if read, heard := must(space.Do(ctx, s, readOf(space.Template{}))).Last().Entries, must(watcher.Next(ctx, 0)); len(read) != want || len(heard) != want {
			t.Errorf("%s reads %d entries and hears of %d, want %d", token, len(read), len(heard), want)
		}
	}
	if types := must(space.Do(ctx, r.as["reader"], space.StatsOp{})).Last().Stats.Types; len(types) != 1 || types[0].Name != "Order" {
		t.Errorf("the reader's stats list %v", types)
	}
}

func TestAHostWorksWithItsDeployersRights(t *testing.T) {
	ctx, r := t.Context(), newRealm(t)
	hosted := space.As(r.as["host"], "deployer")
	must(space.Do(ctx, hosted, space.WriteOp{Type: "Order"}, space.SendOp{Queue: "orders", Type: "Note"}))
	queued := must(space.Do(ctx, hosted, takeOf(space.Template{Queue: "orders"}))).Last().Entries
	if len(queued) != 2 || queued[0].Writer != "deployer" || queued[1].Writer != "deployer" {
		t.Errorf("the queue has %+v", queued)
	}
}

func TestAStepCannotKeepAnothersStampOnAPlatformEntry(t *testing.T) {
	ctx, r := t.Context(), newRealm(t)
	deployments, deployer := space.Match("space.Deployment"), space.OnPlatform(r.as["deployer"])
	must(space.Do(ctx, space.OnPlatform(r.as["admin"]), space.WriteOp{Type: deployments.Type}))
	claimed := must(space.Do(ctx, deployer, space.ClaimOp{Search: space.Find(deployments, 1)})).Last().Entries[0]
	if e := must(space.Do(ctx, deployer, space.AdvanceOp{Claim: claimed.Claim()}, readOf(deployments))).Last().Entries[0]; e.Writer != "deployer" {
		t.Errorf("the writer is %s", e.Writer)
	}
}

func TestTheCatalogStaysConsistent(t *testing.T) {
	ctx, s := t.Context(), space.OnPlatform(newRealm(t))
	_, err := space.Do(ctx, s, space.ClaimOp{Search: space.Find(space.Match(space.TokenEntries), 1)})
	wantError(t, err, space.ErrInvalid, "cannot be claimed")

	// Two names would let a type extend itself unnoticed.
	twoFaced := must(space.DecodeFields("\x83\xa4name\xa1A\xa4name\xa1B\xa7extends\xa1A"))
	_, err = space.Do(ctx, s, space.WriteOp{Type: space.TypeEntries, Unique: "A", Fields: twoFaced})
	wantError(t, err, space.ErrInvalid, "its name as its unique value")
}

func TestRevokingEndsWaitsAndIsAudited(t *testing.T) {
	ctx, r := t.Context(), newRealm(t)
	failed := make(chan error)
	go func() {
		_, err := space.Read[Order](ctx, r.as["reader"], space.Eq("state", "NEVER"), space.Wait(time.Hour))
		failed <- err
	}()
	r.AwaitBlocked(1)
	audit := durable("audit", space.TokenEntries)
	audit.On = space.Removals
	must(space.Do(ctx, r, audit))
	must(space.Take[space.Token](ctx, space.OnPlatform(r.as["admin"]), space.WithUnique("reader")))
	wantError(t, <-failed, space.ErrUnauthenticated, "revoked")
	if e := must(space.Do(ctx, r, readOf(space.Template{Queue: "audit", Unique: "reader"}))).Last().Entries; len(e) != 1 || e[0].Writer != "admin" {
		t.Errorf("the audit has %+v", e)
	}
}

func TestRevokingAbortsTransactions(t *testing.T) {
	ctx, r := t.Context(), newRealm(t)
	txn := must(space.Begin(ctx, r.as["reader"], space.Forever))
	must(space.Read[Order](ctx, txn))
	must(space.Take[space.Token](ctx, space.OnPlatform(r), space.WithUnique("spy")))
	_, err := space.Take[Order](ctx, r)
	wantError(t, err, space.ErrNotFound, "no Order")
	must(space.Take[space.Token](ctx, space.OnPlatform(r), space.WithUnique("reader")))
	must(space.Take[Order](ctx, r))
}

func TestAReaderCannotLockThePlatformsEntries(t *testing.T) {
	ctx, r := t.Context(), newRealm(t)
	quota := must(space.Put(space.QuotaSetting, space.Setting{Name: space.QuotaSetting, Value: 1 << 30}))
	must(space.Do(ctx, space.OnPlatform(r), quota))
	txn := must(space.Begin(ctx, r.as["reader"], space.Forever))
	must(space.Read[space.Setting](ctx, space.OnPlatform(txn)))
	must(space.Do(ctx, space.OnPlatform(r.as["admin"]), quota))
}

func TestConsumingWhatExistsNeedsTheTakeGrant(t *testing.T) {
	ctx, r := t.Context(), newRealm(t)
	s := r.WithToken(t, space.Token{Name: "watcher", Grants: space.Grants{Deploy: true, Read: everyType, Take: []string{"Order"}}})
	must(space.Do(ctx, s, space.SubscribeOp{Name: "all", Templates: []space.Template{{}}, Durable: true, Existing: true, Consume: true}))
	if left := must(space.Do(ctx, r, readOf(space.Template{}))).Last().Entries; len(left) != 1 || left[0].ID != r.secret {
		t.Errorf("the space has %+v", left)
	}
}

func TestARefNeverMeansALaterTokenOfItsName(t *testing.T) {
	ctx, r := t.Context(), newRealm(t)
	ref := must(space.Read[space.Token](ctx, r, space.WithUnique("deployer"))).Value.Ref()
	if e := must(space.Do(ctx, space.As(r, ref), space.WriteOp{Type: "Order", Priority: 1}, readOf(space.Match("Order")))).Last().Entries[0]; e.Writer != "deployer" {
		t.Errorf("the writer is %s", e.Writer)
	}
	r.WithToken(t, space.Token{Name: "deployer", Grants: space.Grants{Admin: true}})
	_, err := space.Count[Order](ctx, space.As(r, ref))
	wantError(t, err, space.ErrUnauthenticated, "revoked")
}

package authority

import (
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/writehold/writehold/internal/store/statekey"
	"github.com/writehold/writehold/internal/testenv"
)

func TestALaptopObeysOnlyItsCompanysNewestKeyAndLatestOrders(t *testing.T) {
	keyOf := func(secrets string) *statekey.Key { return testenv.Must(statekey.Source{Text: secrets}.Load()) }
	first := statekey.NewSecret()
	retired, rotated, stranger := keyOf(first), keyOf(first+" "+statekey.NewSecret()), keyOf(statekey.NewSecret())
	testenv.Must(rotated.Generation(1)).Adopt()
	orders := func(key *statekey.Key, purpose, laptop, baseline string, epoch int64, freezes ...CompanyFreeze) Envelope {
		at := Position{Epoch: epoch}
		return Enclose(key, purpose, testenv.Must(json.Marshal(Orders{
			Laptop: laptop, Key: KeyInForce(key), Baseline: baseline, BaselineAt: at, Freezes: freezes, FreezesAt: at,
		})))
	}
	m := &Membership{Terms: Terms{Laptop: "mine"}, Orders: Orders{Key: KeyInForce(retired)}}
	m = testenv.Must(m.after(orders(rotated, FromCompany, "mine", "strict", 5, CompanyFreeze{})))

	for name, message := range map[string]Envelope{
		"another signer's":  orders(stranger, FromCompany, "mine", "{}", 9),
		"a retired key's":   orders(retired, FromCompany, "mine", "{}", 9),
		"another laptop's":  orders(rotated, FromCompany, "yours", "{}", 9),
		"a laptop's word":   orders(rotated, FromLaptop, "mine", "{}", 9),
		"an altered one":    orders(rotated, FromCompany, "mine", "{}", 9) + " ",
		"one that is older": orders(rotated, FromCompany, "mine", "{}", 4),
		"no message":        "",
	} {
		if next, _ := m.after(message); next.Orders.Baseline != "strict" || !next.stops(false) {
			t.Errorf("%s has loosened it: %+v", name, next.Orders)
		}
	}
	if next := testenv.Must(m.after(orders(rotated, FromCompany, "mine", "{}", 6))); next.stops(false) {
		t.Errorf("later orders were not taken: %+v", next.Orders)
	}
}

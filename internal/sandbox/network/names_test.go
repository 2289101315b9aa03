package network

import (
	"fmt"
	"net/netip"
	"testing"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/writehold/writehold/internal/testenv"
)

func query(name string, kind dnsmessage.Type) []byte {
	message := dnsmessage.Message{
		Header:    dnsmessage.Header{ID: 7, RecursionDesired: true},
		Questions: []dnsmessage.Question{{Name: dnsmessage.MustNewName(name), Type: kind, Class: dnsmessage.ClassINET}},
	}
	return testenv.Must(message.Pack())
}

func TestAnswers(t *testing.T) {
	var n names
	for _, c := range []struct {
		name string
		kind dnsmessage.Type
		want string
	}{
		{"shop.test.", dnsmessage.TypeA, "198.18.0.1"},
		{"db.", dnsmessage.TypeA, "198.18.0.2"},
		{"sHoP.tEsT.", dnsmessage.TypeA, "198.18.0.1"},
		{"shop.test.", dnsmessage.TypeAAAA, "RCodeSuccess"},
		{"shop.test.", dnsmessage.TypeTXT, "RCodeSuccess"},
		{"app.localhost.", dnsmessage.TypeA, "127.0.0.1"},
		{"app.localhost.", dnsmessage.TypeAAAA, "::1"},
		{"nothing.invalid.", dnsmessage.TypeA, "RCodeNameError"},
		{"1.0.18.198.in-addr.arpa.", dnsmessage.TypePTR, "RCodeNameError"},
		{"\x1b[2J.test.", dnsmessage.TypeA, "RCodeNameError"},
		{"\u212a.test.", dnsmessage.TypeA, "RCodeNameError"}, // its lower case is k
		{".", dnsmessage.TypeA, "RCodeNameError"},
	} {
		var reply dnsmessage.Message
		if err := reply.Unpack(n.answer(query(c.name, c.kind))); err != nil || reply.ID != 7 {
			t.Fatalf("%q: %v, %v", c.name, reply, err)
		}
		got := reply.RCode.String()
		for _, record := range reply.Answers {
			switch body := record.Body.(type) {
			case *dnsmessage.AResource:
				got = netip.AddrFrom4(body.A).String()
			case *dnsmessage.AAAAResource:
				got = netip.AddrFrom16(body.AAAA).String()
			}
		}
		if got != c.want {
			t.Errorf("%q %v: got %s, want %s", c.name, c.kind, got, c.want)
		}
	}
}

func TestAFloodOfNamesIsBoundedAndSparesThoseInUse(t *testing.T) {
	var n names
	busy := netip.AddrPortFrom(n.address("busy.test"), 443)
	for i := range 3 * maxNames {
		name := fmt.Sprint(i, ".test")
		if got := n.endpoint(netip.AddrPortFrom(n.address(name), 80)); got.host != name {
			t.Fatalf("the address of %s leads to %s", name, got.host)
		}
		if got := n.endpoint(busy); got.host != "busy.test" {
			t.Fatalf("after %d names, the address in use leads to %s", i, got.host)
		}
	}
	if len(n.byAddress) != maxNames || len(n.byName) != maxNames {
		t.Errorf("it keeps %d addresses and %d names", len(n.byAddress), len(n.byName))
	}
}

func FuzzAnswer(f *testing.F) {
	f.Add(query("shop.test.", dnsmessage.TypeA))
	f.Add(query("a.localhost.", dnsmessage.TypeAAAA))
	f.Add(make([]byte, 12))
	f.Fuzz(func(t *testing.T, packet []byte) {
		var n names
		if answer := n.answer(packet); len(answer) > 512 || n.answer(answer) != nil {
			t.Errorf("the answer is too long, or is answered in turn: %q", answer)
		}
	})
}

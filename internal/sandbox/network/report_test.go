package network

import (
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/writehold/writehold/internal/config"
)

func TestOnlyWhatWasMeantForTheMachineIsTold(t *testing.T) {
	var r report
	for _, port := range []uint16{5432, 6379, 9000} {
		r.refuse(refusal{endpoint{"127.0.0.1", port}, false})
	}
	r.served(9000, time.Minute)
	r.served(9001, time.Second)
	r.served(40000, time.Minute)
	got := r.lines(planOf("{}"), func() []netip.AddrPort {
		return []netip.AddrPort{netip.MustParseAddrPort("[::]:5432"), netip.MustParseAddrPort("127.0.0.1:9000")}
	})
	want := []string{
		"Refused localhost:5432 of this machine. To allow it: exec: {ports: [5432]}",
		"The server at port 9000 inside was closed to this machine. " +
			"To open it, in place of the usual ports: exec: {publish: [9000]}",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestAScanIsToldInFewLines(t *testing.T) {
	var r report
	for port := range uint16(5000) {
		r.refuse(refusal{endpoint{"db.test", port}, false})
	}
	if got := r.lines(planOf("{}"), nil); len(got) != maxTold+1 || !strings.Contains(got[maxTold], "more hosts") {
		t.Errorf("got %q", got)
	}
}

func TestEachSuggestedLineIsValidPolicy(t *testing.T) {
	for _, e := range []endpoint{
		{"forge.test", 22}, {"db.test", 5432}, {"a_b.test", 8443}, {"192.0.2.1", 8443}, {"2001:db8::1", 8443},
		{"2001:db8::1", 22}, {strings.Repeat("long.", 40) + "test", 81}, {"internet", 81},
	} {
		advice := refusal{e, false}.advice()
		line := advice[strings.LastIndex(advice[:strings.Index(advice, ": {")], " ")+1:]
		if _, err := config.Parse("policy.yaml", []byte(line)); err != nil {
			t.Errorf("%s: %v", line, err)
		}
	}
}

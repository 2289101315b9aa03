package company

import (
	"fmt"
	"testing"

	"github.com/writehold/writehold/e2e/harness"
)

// BenchmarkReadAsOnesOwn times a read by each of some connected people in turn.
func BenchmarkReadAsOnesOwn(b *testing.B) {
	for _, n := range []int{1, 200} {
		b.Run(fmt.Sprint(n, " people"), func(b *testing.B) {
			var people []string
			for i := range n {
				people = append(people, fmt.Sprintf("p%03d", i))
			}
			o := newOffice(b, people...)
			var hosts []*harness.Host
			for i, person := range people {
				o.connected(person)
				hosts = append(hosts, o.agent(person))
				harness.Contains(b, hosts[i].Call("get_note", `{}`).OK().Text, person)
			}
			cpu := o.gateway.CPU()
			for i := 0; b.Loop(); i++ {
				hosts[i%n].Call("get_note", `{}`).OK()
				hosts[i%n].Forget()
			}
			b.ReportMetric(float64((o.gateway.CPU()-cpu).Microseconds())/float64(b.N), "gateway-µs/op")
			b.ReportMetric(float64(o.gateway.PeakMiB()), "MiB")
		})
	}
}

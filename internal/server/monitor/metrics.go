package monitor

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/budget"
	"github.com/writehold/writehold/internal/record/evidence"
)

// Metrics are one gateway's. Every label is a constant of writehold's or a server of the policy.
type Metrics struct {
	registry                          *prometheus.Registry
	calls                             *prometheus.CounterVec
	durations, decisions              *prometheus.HistogramVec
	commits                           prometheus.Histogram
	storeFailures, credentialFailures prometheus.Counter
}

// NewMetrics returns metrics in a registry of their own.
func NewMetrics(health *Health, version string) *Metrics {
	counter := func(name, help string) prometheus.CounterOpts {
		return prometheus.CounterOpts{Namespace: "writehold", Name: name, Help: help}
	}
	histogram := func(name, help string, buckets ...float64) prometheus.HistogramOpts {
		return prometheus.HistogramOpts{Namespace: "writehold", Name: name, Help: help, Buckets: buckets}
	}
	m := &Metrics{
		registry: prometheus.NewRegistry(),
		calls: prometheus.NewCounterVec(counter("calls_total", "Calls whose end this gateway recorded."),
			[]string{"server", "class", "verdict", "state", "code"}),
		durations: prometheus.NewHistogramVec(histogram("call_duration_seconds", "Time from a call's arrival to its end, with any wait for people.",
			.001, .005, .025, .1, .25, 1, 2.5, 10, 60, 600, 3600), []string{"server", "class", "verdict"}),
		decisions: prometheus.NewHistogramVec(histogram("decision_duration_seconds", "Time from a held call's arrival to people's decision.",
			5, 15, 45, 120, 300, 900, 3600, 4*3600, 24*3600), []string{"server", "decision"}),
		commits: prometheus.NewHistogram(histogram("store_commit_duration_seconds", "Time that each successful transaction took.",
			.0005, .001, .0025, .005, .01, .025, .1, .5, 2.5)),
		storeFailures:      prometheus.NewCounter(counter("store_failures_total", "Transactions that failed.")),
		credentialFailures: prometheus.NewCounter(counter("credential_failures_total", "Calls that ended for lack of a credential.")),
	}
	build := prometheus.NewGauge(prometheus.GaugeOpts{Name: "writehold_build_info", Help: "Always 1.", ConstLabels: prometheus.Labels{"version": version}})
	build.Set(1)
	m.registry.MustRegister(m.calls, m.durations, m.decisions, m.commits, m.storeFailures, m.credentialFailures,
		prometheus.NewCounterFunc(counter("overloaded_total", "Requests and answers that there was no room for."),
			func() float64 { return float64(budget.Process().Counts().Refused) }),
		prometheus.NewCounterFunc(counter("clients_cut_off_total", "Clients that stalled, or made way for others."),
			func() float64 { return float64(budget.Process().Counts().Cut) }),
		build, gauges{health}, collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return m
}

// Handler serves the metrics.
func (m *Metrics) Handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{MaxRequestsInFlight: 4})
}

func (m *Metrics) committed(took time.Duration, err error) {
	if err != nil {
		m.storeFailures.Inc()
	} else {
		m.commits.Observe(took.Seconds())
	}
}

func (m *Metrics) moved(c *call.Call) {
	server := knownServer(c)
	// An approval is counted as it is spent, since a process without metrics may have recorded it.
	if !c.DecidedAt.IsZero() && (c.State == call.Sending || c.State == call.Rejected) {
		decision := call.Approved
		if c.State == call.Rejected {
			decision = call.Rejected
		}
		m.decisions.WithLabelValues(server, string(decision)).Observe(c.DecidedAt.Sub(c.RequestedAt).Seconds())
	}
	if !over(c) {
		return
	}
	m.calls.WithLabelValues(server, string(c.Class), string(c.Verdict), string(c.State), string(c.Code)).Inc()
	m.durations.WithLabelValues(server, string(c.Class), string(c.Verdict)).Observe(c.ChangedAt.Sub(c.RequestedAt).Seconds())
	if c.Code == call.CodeCredentialUnavailable {
		m.credentialFailures.Inc()
	}
}

// gauges are read from the store when somebody asks, so every replica gives the same.
type gauges struct{ health *Health }

// Describe names nothing, which lets Collect give whichever gauges it can.
func (gauges) Describe(chan<- *prometheus.Desc) {}

// Collect leaves out what a failing store cannot tell, so that the counters still arrive.
func (g gauges) Collect(out chan<- prometheus.Metric) {
	put := func(name, help string, value int, labels prometheus.Labels) {
		desc := prometheus.NewDesc("writehold_"+name, help, nil, labels)
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value))
	}
	problem := g.health.Problem(context.Background())
	put("ready", "1 if /readyz answers 200.", oneIf(problem == ""), nil)
	load := budget.Process().Counts()
	put("memory_budget_bytes", "Memory that requests may hold together.", int(load.Memory), nil)
	put("memory_held_bytes", "Memory that requests are charged for now.", int(load.MemoryHeld), nil)
	if problem == noStore {
		return
	}
	s := g.health.Store
	counts, countsErr := s.OpenCounts()
	leases, leasesErr := s.Leases()
	snapshot, err := g.health.Authority.Current()
	if errors.Join(countsErr, leasesErr, err) != nil {
		return
	}
	for _, state := range []call.State{call.Pending, call.Approved, call.Sending, call.Uncertain} {
		labels := prometheus.Labels{"state": string(state)}
		put("open_calls", "Calls in the store that have not ended.", counts[string(state)], labels)
	}
	var unrevoked, unsent, failing int
	for _, lease := range leases {
		unrevoked += oneIf(lease.Failures > 0)
	}
	put("credentials_unrevoked", "Credentials whose revocation has failed so far.", unrevoked, nil)
	receivers, err := evidence.Statuses(s, snapshot.File.Evidence)
	if err != nil {
		return
	}
	for _, r := range receivers {
		unsent, failing = max(unsent, r.Undelivered), failing+oneIf(r.Failures > 0)
	}
	put("evidence_unsent_records", "Records that the receiver which is furthest behind lacks.", unsent, nil)
	put("evidence_failing_receivers", "Receivers of evidence whose last delivery failed.", failing, nil)
}

func oneIf(holds bool) int {
	if holds {
		return 1
	}
	return 0
}

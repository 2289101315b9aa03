package authority

import (
	"cmp"
	"slices"
	"time"

	"github.com/writehold/writehold/internal/config"
)

// Orders are what a company's gateway tells one laptop to apply.
type Orders struct {
	Laptop string   `json:"laptop"`
	Key    StoreKey `json:"key"` // the company's newest

	// Baseline is config.Fleet.Canonical, as text so that what is not understood still arrives. A leaver gets none.
	Baseline   string   `json:"baseline"`
	BaselineAt Position `json:"baseline_at"`

	Freezes   []CompanyFreeze `json:"freezes,omitempty"`
	FreezesAt Position        `json:"freezes_at"`
	// Rewound says that the company's store may have forgotten a freeze, so none is lifted until an admin has looked.
	Rewound bool `json:"rewound,omitzero"`
}

// A CompanyFreeze stops every agent of a laptop, on every server.
type CompanyFreeze struct {
	Reads  bool      `json:"reads,omitzero"`
	Reason string    `json:"reason,omitzero"`
	Since  time.Time `json:"since"`
}

func (f CompanyFreeze) same(other CompanyFreeze) bool {
	return f.Reads == other.Reads && f.Since.Equal(other.Since)
}

// A Position orders a store's statements.
// A restore sets their count back, and what is signed after it is later all the same.
type Position struct {
	Restored time.Time `json:"restored,omitzero"` // the latest restore before it
	Epoch    int64     `json:"epoch"`
}

// Compare is negative if p is the earlier.
func (p Position) Compare(other Position) int {
	return cmp.Or(p.Restored.Compare(other.Restored), cmp.Compare(p.Epoch, other.Epoch))
}

// issued is where a company's store stands in what it tells laptops.
type issued struct {
	restored              time.Time
	baselineAt, freezesAt Position
}

// after notes a statement, which has led from one snapshot to the next.
//
// A restore does not make the backup's baseline new. The first revision after it does, since an admin signs that.
func (i issued) after(st statement, was, is *Snapshot) issued {
	if st.Restores != "" && len(st.Freezes) == 1 {
		i.restored = st.Freezes[0].Since
	}
	here := Position{i.restored, is.Epoch}
	if st.isPolicy() && (!i.baselineAt.Restored.Equal(i.restored) || is.File.Fleet.Digest() != was.File.Fleet.Digest()) {
		i.baselineAt = here
	}
	if st.Freezes != nil {
		i.freezesAt = here
	}
	return i
}

// ReachesLaptops is false of a freeze that names an agent or a server. It stays at the gateway, whose names those are.
func (f Freeze) ReachesLaptops() bool { return f.Agent == "" && f.Server == "" }

// OrdersFor returns what is in force for a person's laptop, without its Laptop and Key.
func (s *Snapshot) OrdersFor(person string) Orders {
	o := Orders{Baseline: s.File.Fleet.Canonical(), BaselineAt: s.issued.baselineAt, FreezesAt: s.issued.freezesAt}
	for _, f := range s.freezes {
		switch {
		case f.rewinds: // it keeps the gateway from sending a call twice, which no laptop would
			o.Rewound = true
		case f.ReachesLaptops() && (f.Person == "" || f.Names(s.File, person)):
			o.Freezes = append(o.Freezes, CompanyFreeze{f.Reads, f.Reason, f.Since})
		}
	}
	return o
}

// OrdersForLeaver is OrdersFor somebody who has been removed. Their laptop may have been asleep since before they were
// frozen, so it hears of that. It learns nothing else of the company, and lifts no freeze.
func (s *Snapshot) OrdersForLeaver(person string) Orders {
	o := Orders{Rewound: true}
	for _, f := range s.freezes {
		if f.ReachesLaptops() && f.Names(s.File, person) {
			o.Freezes = append(o.Freezes, CompanyFreeze{Reads: f.Reads, Since: f.Since})
		}
	}
	return o
}

// Digest names the baseline, as config.Fleet.Digest does.
func (o Orders) Digest() string { return config.Revision([]byte(o.Baseline)) }

// then returns what a laptop applies once it has been offered newer, or older, orders.
// It takes no older baseline, and lifts a freeze only on the company's later word.
func (o Orders) then(offered Orders) Orders {
	if offered.Baseline != "" && offered.BaselineAt.Compare(o.BaselineAt) >= 0 {
		o.Baseline, o.BaselineAt = offered.Baseline, offered.BaselineAt
	}
	later := offered.FreezesAt.Compare(o.FreezesAt) >= 0
	if later {
		o.FreezesAt = offered.FreezesAt
	}
	kept := slices.DeleteFunc(slices.Clone(o.Freezes), func(f CompanyFreeze) bool {
		return later && !offered.Rewound && !slices.ContainsFunc(offered.Freezes, f.same)
	})
	for _, f := range offered.Freezes {
		if !slices.ContainsFunc(kept, f.same) {
			kept = append(kept, f)
		}
	}
	o.Freezes = kept
	return o
}

// sameEffect leaves out FreezesAt, which moves with the freezes of other people too.
func (o Orders) sameEffect(other Orders) bool {
	return o.Key == other.Key && o.Baseline == other.Baseline && o.BaselineAt.Compare(other.BaselineAt) == 0 &&
		slices.EqualFunc(o.Freezes, other.Freezes, CompanyFreeze.same)
}

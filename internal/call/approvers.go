package call

import (
	"slices"
	"strings"
	"time"
)

// An Escalation adds approvers to a demand once its call has waited for some time. The quorum stays as it is.
type Escalation struct {
	After     Delay    `json:"after,omitzero"`
	Approvers []string `json:"approvers,omitempty"`
}

// Equal reports whether both add the same people at the same time.
func (e Escalation) Equal(other Escalation) bool {
	return e.After == other.After && slices.Equal(e.Approvers, other.Approvers)
}

// A Delay is a time.Duration that JSON holds as text.
type Delay time.Duration

// String gives the one spelling that revisions are digests of, so it never changes: 4h, and not 4h0m0s.
func (d Delay) String() string {
	return strings.Replace(strings.Replace(time.Duration(d).String(), "m0s", "m", 1), "h0m", "h", 1)
}

// MarshalText implements encoding.TextMarshaler.
func (d Delay) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Delay) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	*d = Delay(parsed)
	return err
}

// DecidedFor gives, by the name of each delegate, the approver for whom they decided.
type DecidedFor map[string]string

// Names returns people's names, each delegate's as in "kim for dana".
func (d DecidedFor) Names(people []string) (names []string) {
	for _, name := range people {
		if d[name] != "" {
			name += " for " + d[name]
		}
		names = append(names, name)
	}
	return names
}

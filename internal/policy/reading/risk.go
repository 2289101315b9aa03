package reading

import "slices"

// A Risk is a reason to look twice at a call.
type Risk struct {
	Kind Kind   `json:"kind"`
	Text string `json:"text"` // follows "It", as in "deletes every row of orders"
}

// A Kind of risk is what rules match.
type Kind string

// The kinds of risk.
const (
	DropsData        Kind = "drops_data"        // in a database or another system: DROP, or kubectl delete
	LosesWork        Kind = "loses_work"        // on this machine: git reset --hard, rm -r of sources
	RewritesHistory  Kind = "rewrites_history"  // that others may have: a forced push, a deleted remote branch
	OutsideProject   Kind = "outside_project"   // changes this machine beyond the project's folders
	Privileged       Kind = "privileged"        // runs as another user, or changes who may do what
	Deploys          Kind = "deploys"           // runs something that is named for deploying, publishing or migrating
	RunsLater        Kind = "runs_later"        // changes a file that runs by itself later, or that steers agents
	ReadsCredentials Kind = "reads_credentials" // shows, copies or sends a credential
	NotUnderstood    Kind = "not_understood"    // has a part that could not be read, such as an unknown program
)

// Kinds lists every kind of risk, the gravest first.
var Kinds = []Kind{
	DropsData, RewritesHistory, LosesWork, ReadsCredentials, Privileged,
	OutsideProject, Deploys, RunsLater, NotUnderstood,
}

func (k Kind) destroys() bool {
	return slices.Contains([]Kind{DropsData, LosesWork, RewritesHistory, OutsideProject, Privileged}, k)
}

package preview

// KindKubernetes is the built-in preview of a write to a cluster. Its value is a Kubernetes.
const KindKubernetes = "kubernetes"

// Kubernetes is what a write makes of an object. It leaves out what changes by itself, and the values of secrets.
type Kubernetes struct {
	Before any `json:"before"` // nil if there is none, or it is Hidden
	After  any `json:"after"`  // nil if there would be none

	// DryRun says that After is the server's own answer. Otherwise writehold worked it out, and WhyNot says why.
	DryRun bool   `json:"dry_run"`
	WhyNot string `json:"why_not,omitzero"`
	// Hidden says that the object may not be read. Without a dry run, After is then only what the request sets.
	Hidden bool `json:"hidden,omitzero"`
	// Restores says that it is an undo, and that both sides are as they were kept with the write.
	Restores bool `json:"restores,omitzero"`
	// WhyNoUndo says what about the object keeps the write from being undone. It follows "because".
	WhyNoUndo string `json:"why_no_undo,omitzero"`

	// Identity tells the object from a later one of its name, and a secret from its other versions.
	Identity string `json:"identity,omitzero"`

	// Deleted has the resource and name of what goes with a collection or a namespace, or the first of them.
	Deleted [][2]string `json:"deleted,omitzero"`
	More    bool        `json:"more,omitzero"`
}

package preview

// The kinds of built-in preview of what a host's own tools do. Package local makes them.
const (
	KindFiles = "files" // its value is a Files
	KindGit   = "git"   // its value is a Git
)

// Files is what a call does to files.
type Files struct {
	Files []File `json:"files"`
	// Covers names the arguments all of whose text is in the Files' parts.
	Covers []string `json:"covers,omitempty"`
}

// A File is what a call does to one file.
type File struct {
	Path    string `json:"path"`
	Action  string `json:"action"`            // as a patch.Action
	To      string `json:"to,omitzero"`       // where it is moved or copied
	LeadsTo string `json:"leads_to,omitzero"` // the file itself, if Path goes through a link
	Mode    string `json:"mode,omitzero"`     // its new mode
	Folder  bool   `json:"folder,omitzero"`   // it is one, and is added or deleted
	// Version differs when the file does. It is Missing if there is no file, and empty if nobody looked.
	Version string `json:"version,omitzero"`

	// Parts are the changed lines of the file with some around them or, if there is a Why, the call's own text.
	Parts []Part `json:"parts,omitempty"`
	Why   string `json:"why,omitzero"` // it was not compared with the file; follows "because"
}

// Missing is the Version of a file that does not exist.
const Missing = "missing"

// A Part is a piece of a file, before and after.
type Part struct {
	Line   int    `json:"line,omitzero"`  // the number of its first line; 0 if that is not known
	Shift  int    `json:"shift,omitzero"` // how many lines further down it is afterwards
	Before string `json:"before"`
	After  string `json:"after"`
}

// Git is what a push to a site, or the commits and pushes in a shell command, would do.
type Git struct {
	Steps []GitStep `json:"steps"`
}

// A GitStep is one git commit or git push.
type GitStep struct {
	Command    string   `json:"command"` // "commit" or "push"
	Repository string   `json:"repository,omitzero"`
	Unknown    string   `json:"unknown,omitzero"` // why nothing more can be said; follows "because"
	Notes      []string `json:"notes,omitempty"`

	// Of a commit.
	Branch string   `json:"branch,omitzero"` // empty if HEAD is detached
	Head   string   `json:"head,omitzero"`
	Amends *Commit  `json:"amends,omitzero"` // the commit that it replaces, whose changes it keeps
	Files  GitFiles `json:"files,omitzero"`

	// Of a push.
	URLs    []string `json:"urls,omitempty"`
	Updates []Update `json:"updates,omitempty"`
	Options []string `json:"options,omitempty"`
}

// GitFiles are the files that a commit changes.
type GitFiles struct {
	Count   int       `json:"count"`
	First   []GitFile `json:"first,omitempty"`
	Version string    `json:"version,omitzero"` // of them all, if the commit is not yet made
}

// A GitFile is one file of a commit.
type GitFile struct {
	Path       string `json:"path"`
	State      string `json:"state"` // "added", "modified" or "deleted"
	Credential bool   `json:"credential,omitzero"`
}

// An Update is what a push does to one branch or tag of a remote.
type Update struct {
	Target  string `json:"target"`       // such as origin/main
	Old     string `json:"old,omitzero"` // the commit that it is at; empty if it is new or was never fetched
	New     string `json:"new,omitzero"` // the last commit that exists already
	Forced  bool   `json:"forced,omitzero"`
	Deletes bool   `json:"deletes,omitzero"`
	// Exact says that the remote itself was asked. Otherwise it is taken as it was last fetched.
	Exact bool `json:"exact,omitzero"`
	// Unknown says why its commits are not shown, and follows "because".
	Unknown string `json:"unknown,omitzero"`

	Unmade int     `json:"unmade,omitzero"` // how many commits it sends that the same command makes first
	Sent   Commits `json:"sent"`
	// Dropped are the commits that Target has and would not keep. Unless it is forced, the push then fails.
	Dropped Commits `json:"dropped"`

	Diff *GitDiff `json:"diff,omitzero"`
	Tag  string   `json:"tag,omitzero"` // the text of an annotated tag
}

// A GitDiff is what an update does to the files of its target.
type GitDiff struct {
	Base  string `json:"base,omitzero"` // the commit that it compares with; empty for none
	Count int    `json:"count"`
	Files []File `json:"files,omitempty"`
	// Passing are what commits add and later ones take away again, which stays in the history.
	Passing []Passing `json:"passing,omitempty"`
}

// A Passing is the lines that only one commit's version of a file has.
type Passing struct {
	Commit string `json:"commit"`
	File   File   `json:"file"`
}

// Commits are a run of commits.
type Commits struct {
	Count  int      `json:"count"`
	Newest []Commit `json:"newest,omitempty"`
}

// A Commit is one that exists.
type Commit struct {
	ID      string   `json:"id"`
	Author  string   `json:"author"`
	Subject string   `json:"subject"`
	Body    string   `json:"body,omitzero"` // the rest of its message, and any unusual headers
	Files   GitFiles `json:"files,omitzero"`
}

package preview

// KindSubject is the preview of a write to something that a site keeps, such as a pull request. Its value is a Subject.
const KindSubject = "subject"

// A Subject is what a write to a site is about, as the site describes it.
type Subject struct {
	Facts   []Fact   `json:"facts,omitempty"`
	Texts   []Fact   `json:"texts,omitempty"` // what the call would publish, such as a comment
	Commits Commits  `json:"commits,omitzero"`
	Diffs   []Diff   `json:"diffs,omitempty"`
	Notes   []string `json:"notes,omitempty"`
	// Covers names the arguments that need not be listed, and CoversInput the members of `input`.
	Covers      []string `json:"covers,omitempty"`
	CoversInput []string `json:"covers_input,omitempty"`
}

// A Fact is a named value.
type Fact struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// A Diff is how one file changes.
type Diff struct {
	Path    string `json:"path"`
	Summary string `json:"summary"`
	Patch   string `json:"patch,omitzero"` // the hunks of a unified diff
}

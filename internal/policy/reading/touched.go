package reading

// Touched names what a call is about, so that many calls can be summed up. It is payload.
// It says what the call names, and not that the call was made.
type Touched struct {
	FilesChanged []string `json:"files_changed,omitempty"`
	FilesRead    []string `json:"files_read,omitempty"`
	// Credentials are the files of credentials that it reads or, where there is no file, the text of that risk.
	Credentials []string `json:"credentials,omitempty"`
	Tables      []Table  `json:"tables,omitempty"` // that it changes
	Branches    []string `json:"branches,omitempty"`
	Hosts       []string `json:"hosts,omitempty"` // other than this machine
}

// A Table is one that a call changes.
type Table struct {
	Name string `json:"name"`
	Rows *int   `json:"rows,omitzero"` // nil unless a preview counted them
}

//go:build !unix

package fspath

// HasHardLinks finds none on these systems.
func HasHardLinks(string) bool { return false }

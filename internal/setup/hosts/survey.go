package hosts

import (
	"errors"
	"io/fs"
	"slices"
	"syscall"
)

// A Survey is the host files of a machine.
type Survey struct {
	Files  []*File
	Broken []error // one for each file that is left alone, with its path, line and cause
}

// Find reads the files named by from or, without any, those of every host at
// user level and in the current project.
func Find(m Machine, from ...string) *Survey {
	var locations []location
	for _, path := range from {
		locations = append(locations, m.locate(path))
	}
	if len(from) == 0 {
		locations = append(m.userLocations(), m.projectLocations()...)
	}
	survey, seen := &Survey{}, map[string]bool{}
	for _, at := range locations {
		target := resolve(at.path)
		if seen[target] {
			continue
		}
		seen[target] = true
		file, err := open(m, at)
		switch {
		case err == nil:
			survey.Files = append(survey.Files, file)
		case len(from) > 0 || !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR):
			survey.Broken = append(survey.Broken, err)
		}
	}
	for _, entry := range survey.Entries() {
		for _, settings := range survey.settingsOf(entry) {
			refused := settings.doc.Root.Get("disabledMcpjsonServers").List()
			entry.Disabled = entry.Disabled || entry.File.Project != "" && slices.Contains(refused, entry.Key)
		}
	}
	return survey
}

// Entries returns the entries of all files.
func (s *Survey) Entries() (entries []*Entry) {
	for _, file := range s.Files {
		entries = append(entries, file.Entries...)
	}
	return entries
}

// Changed returns the files that Save has work for.
func (s *Survey) Changed() (changed []*File) {
	for _, file := range s.Files {
		if file.doc.Text != file.saved.Text || len(file.undone) > 0 {
			changed = append(changed, file)
		}
	}
	return changed
}

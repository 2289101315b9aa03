// Package hosts finds, reads and edits the files in which agent hosts list
// their MCP servers. It starts no program and opens no connection.
//
// Edits change a file in memory; nothing is written before Save. Setting up:
//
//	survey := hosts.Find(machine, from...) // survey.Broken names the files that cannot be read
//	for _, entry := range survey.Entries() {
//		if entry.Disabled || entry.Unusable != "" {
//			continue
//		}
//		if entry.Floating != nil {
//			err = entry.SetVersion("1.2.3") // before Launch is trusted
//		}
//		launch, err := entry.Expand() // start this to list the tools, and trust entry.Launch
//		err = entry.Wrap(hosts.Wrapping{Program: self, Flags: []string{"--agent", string(entry.File.Host)}})
//		err = survey.AllowWait(entry)
//	}
//	for _, file := range survey.Changed() {
//		tracked, err := file.Tracked() // ask first: teammates share it
//		fmt.Print(file.Diff())         // or:
//		err = file.Save(backups)
//	}
//
// An entry's env also reaches writehold itself and may set HOME, so give --config
// and --state in Flags, as absolute paths.
//
// Undo returns a Survey too, so the last loop also serves for undoing. To check
// a machine, look at each entry's Wrapped and Secrets. Survey.Rules gives the
// hosts' own permissions as starting rules.
//
// Any of these files may have come with a cloned repository, so pass their
// names, keys, diffs and errors through package inert before showing them.
package hosts

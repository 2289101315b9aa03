package netfs

import (
	"path/filepath"

	"golang.org/x/sys/windows"
)

func kind(dir string) string {
	if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		dir = resolved
	}
	root, err := windows.UTF16PtrFromString(filepath.VolumeName(dir) + `\`) // a drive, or \\server\share\
	if err != nil || windows.GetDriveType(root) != windows.DRIVE_REMOTE {
		return ""
	}
	return "a network drive"
}

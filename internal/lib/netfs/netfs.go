// Package netfs tells whether a folder is on a network file system.
package netfs

import (
	"os"
	"path/filepath"
)

// Kind names the network file system that a folder is on, or would be made on. It is "" for any other, and in doubt.
func Kind(dir string) string {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return ""
	}
	for dir != filepath.Dir(dir) {
		if _, err := os.Stat(dir); err == nil {
			break
		}
		dir = filepath.Dir(dir)
	}
	return kind(dir)
}

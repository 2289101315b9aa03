package local

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/writehold/writehold/internal/approval/preview"
	"github.com/writehold/writehold/internal/lib/fspath"
	"github.com/writehold/writehold/internal/policy/reading"
)

// The most bytes that are read of one file, and of all the files of one call.
const (
	MaxFile  = 8 << 20
	MaxFiles = 32 << 20
)

// A disk reads the files of one call.
type disk struct {
	machine
	spent   int64
	changed map[string]bool
}

// A content is what is at a path.
type content struct {
	text             string
	version, leadsTo string
	why              string // there is no text; follows "because"
}

func (c content) missing() bool { return c.version == preview.Missing }

// read looks at a path as a reading.File has it.
func (d *disk) read(path string) content {
	if !d.here {
		return content{why: notHere}
	}
	if !reading.IsAbsolute(path) {
		return content{why: "the folder that its path starts from is not known"}
	}
	path = filepath.FromSlash(path)
	reached, known := fspath.Resolve(path)
	if !known {
		return content{why: "it is not certain where its path leads"}
	}
	c := d.readResolved(reached, d.isCredential(path) || d.isCredential(reached))
	if reached != filepath.Clean(path) {
		c.leadsTo = reached
	}
	if strings.Contains(c.text, "\x00") || !utf8.ValidString(c.text) {
		c.text, c.why = "", "it is a binary file, or not UTF-8"
	}
	return c
}

// readResolved follows no link at the end of the path, and takes any bytes for text.
func (d *disk) readResolved(path string, credential bool) content {
	info, err := os.Lstat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return content{version: preview.Missing}
	case err != nil:
		return content{why: "it could not be read: " + err.Error()}
	case !info.Mode().IsRegular():
		return content{version: info.Mode().Type().String(), why: "it is not a regular file"}
	case credential: // even a digest would let a short password be guessed
		return content{version: stamp(info), why: "it is a credential file, which writehold does not read"}
	case info.Size() > MaxFile:
		return content{version: stamp(info), why: fmt.Sprintf("it is over the limit of %d MiB", MaxFile>>20)}
	case d.spent+info.Size() > MaxFiles:
		why := fmt.Sprintf("the call's files together are over the limit of %d MiB", MaxFiles>>20)
		return content{version: stamp(info), why: why}
	}
	d.spent += info.Size()
	data, err := readRegular(path, info)
	if err != nil {
		return content{version: stamp(info), why: "it could not be read: " + err.Error()}
	}
	return content{text: string(data), version: fmt.Sprintf("sha256:%x", sha256.Sum256(data))}
}

// stamp stands in for the digest of a file that is not read.
func stamp(info fs.FileInfo) string {
	return fmt.Sprintf("%d bytes, changed at %d", info.Size(), info.ModTime().UnixNano())
}

// readRegular reads the file that info describes. It does not wait for a pipe that has taken its place since.
func readRegular(path string, info fs.FileInfo) ([]byte, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if opened, err := file.Stat(); err != nil || !os.SameFile(info, opened) || !opened.Mode().IsRegular() {
		return nil, errors.New("it was replaced just then")
	}
	data := make([]byte, info.Size())
	_, err = io.ReadFull(file, data)
	return data, err
}

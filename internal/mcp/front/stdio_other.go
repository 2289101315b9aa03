//go:build !unix

package front

import "os"

func openStdio() (in, out *os.File, restore func()) { return os.Stdin, os.Stdout, func() {} }

//go:build !unix

package front

import "os"

func pollable(file *os.File) (_ *os.File, restore func()) { return file, func() {} }

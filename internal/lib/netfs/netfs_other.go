//go:build !linux && !darwin && !windows

package netfs

func kind(string) string { return "" }

// Package compat takes real agent hosts through the built writehold, and prints
// the table in docs/reference/hosts.md. It downloads the hosts and takes minutes, so it
// has a build tag:
//
//	go test -C compat -tags compat
package compat

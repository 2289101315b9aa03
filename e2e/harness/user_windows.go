package harness

import "os/exec"

func withoutRoot(*exec.Cmd) error { return nil }

func (*World) DropRoot(*exec.Cmd) {}

func (*World) handOver(string) {}

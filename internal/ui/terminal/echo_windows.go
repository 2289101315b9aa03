package terminal

// stopEcho has nothing to do: a console echoes keys only as they are read.
func stopEcho(int) error { return nil }

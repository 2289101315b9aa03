package testenv

// Must returns the value of a step of a test's set-up, and panics if the step failed.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

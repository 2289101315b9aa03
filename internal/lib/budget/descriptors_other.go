//go:build !unix

package budget

func descriptors() int { return 1 << 20 }

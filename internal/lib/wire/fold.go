package wire

import "strings"

// Fold returns the same text for names that a reader who ignores case could take as the same. Beyond ASCII, the
// Kelvin sign is a k and the long s an s, as in encoding/json, and the Turkish forms of i are an i, as in Java.
func Fold(name string) string { return strings.ToLower(strings.ToUpper(name)) }

package testenv

import "slices"

// Edit returns whole with text in the place of cut bytes from at. It is for fuzzing what is signed or sealed:
// each of the fuzzer's processes has keys of its own, so an input has to be an edit, and not the thing itself.
func Edit(whole []byte, at, cut uint16, text []byte) []byte {
	from := int(at) % (len(whole) + 1)
	return slices.Concat(whole[:from], text, whole[min(from+int(cut), len(whole)):])
}

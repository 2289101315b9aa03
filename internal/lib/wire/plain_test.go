package wire

import "testing"

func TestPlainNumbersUndoesTheCanonicalSpelling(t *testing.T) {
	const text = `{"a\"1e2":["17e0",17,120,0,-1.5,0.25,0.007,9007199254740993,1e400,1e-400]}`
	value, err := Decode([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	if got := PlainNumbers(string(AppendCanonical(nil, value))); got != text {
		t.Errorf("got %s", got)
	}
}

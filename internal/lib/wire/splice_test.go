package wire

import (
	"bytes"
	"testing"
)

func TestSpliceLeavesEveryOtherByte(t *testing.T) {
	for object, want := range map[string]string{
		`{}`:                                   `{"ref":"x"}`,
		`{ }`:                                  `{ "ref":"x"}`,
		`{ "\u0061" : 1.50, "b":{"ref":"}"} }`: `{ "\u0061" : 1.50, "b":{"ref":"}"} ,"ref":"x"}`,
		`{"r\u0065f" : [1, 2] , "a":1e2}`:      `{"r\u0065f" : "x" , "a":1e2}`,
	} {
		if got := Splice(Value(object), "ref", String("x")); string(got) != want {
			t.Errorf("%s became %s, want %s", object, got, want)
		}
	}
}

func TestAsSentIsWhatAMessageCarries(t *testing.T) {
	value := Value("{\r\n\t\"a\": \"\\n\"\n}")
	if sent := (Message{Method: "m", Params: Object{{"arguments", value}}}).Append(nil); !bytes.Contains(sent, AsSent(value)) {
		t.Errorf("%q lacks %q", sent, AsSent(value))
	}
}

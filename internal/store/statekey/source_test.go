package statekey

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAKeyIsReadAsPeopleSaveIt(t *testing.T) {
	secret := bytes.Repeat([]byte{0xab}, Size)
	inHex := hex.EncodeToString(secret)
	want, _ := New(secret)
	for text, problem := range map[string]string{
		string(secret): "", inHex: "", "\ufeff" + strings.ToUpper(inHex) + "\r\n": "", base64.StdEncoding.EncodeToString(secret) + "\n": "",
		"\xff\xfe" + strings.Join(strings.Split(inHex, ""), "\x00") + "\x00": "", inHex + ", " + NewSecret(): "",
		"\n": "holds no secret", inHex[:Size]: "secret 1 in", inHex + "\nhunter2": "secret 2 in", inHex + " " + inHex: "repeats",
	} {
		source := Source{File: filepath.Join(t.TempDir(), "key")}
		if err := os.WriteFile(source.File, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		key, err := source.Load()
		switch message := fmt.Sprint(err); {
		case problem == "" && (err != nil || key.Public() != want.Public()):
			t.Errorf("%q: %v", text, err)
		case !strings.Contains(message, problem), strings.Contains(message, "abab"), strings.Contains(message, "hunter2"):
			t.Errorf("%q: got %v, want %q", text, err, problem)
		}
	}
}

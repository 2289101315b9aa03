package admin

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/authority/signature"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/testenv"
)

func FuzzSignatures(f *testing.F) {
	dana := signature.Signer{Approver: "dana", Key: signature.RecoveryKey("dana")}
	policy := "approvers: {dana: {key: " + signature.RecoveryKey("dana").Public() + "}}\nadmins: [dana]\n"
	file := testenv.Must(config.Parse("p", []byte(policy))).File
	seed := Signatures{Base: Base{Next: authority.Place{Store: "s", Number: 1}}}
	seed.Signed = seed.Base.Propose(file, nil)
	testenv.Must(0, seed.Signed.Sign(dana))
	path := filepath.Join(f.TempDir(), "writehold.yaml.sig")
	for _, s := range []Signatures{seed, {Base: seed.Base.after(seed.Signed), Signed: seed.Signed}} {
		testenv.Must(0, s.Save(path))
		f.Add(testenv.Must(os.ReadFile(path)))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		testenv.Must(0, os.WriteFile(path, text, 0o600))
		s, err := ReadSignatures(path)
		if err != nil || s.Signed == nil {
			return
		}
		if slices.Contains(s.Base.Tally(s.Signed).Signed, "dana") && !s.Signed.SameAs(seed.Signed) {
			t.Errorf("dana's signature counts for %+v", s.Signed)
		}
		s.MoveOn(&config.File{}, nil)
	})
}

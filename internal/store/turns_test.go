package store

import "testing"

// The release before knows only the table holds, with one process for each instance.
func TestTurnsAndTheHoldsOfAnEarlierReleaseSeeEachOther(t *testing.T) {
	dir := t.TempDir()
	first, second := openTest(t, dir), openTest(t, dir)
	var turns []Turn
	for _, s := range []*Store{first, second} {
		owner, err := s.Enlist()
		must(t, err)
		turns = append(turns, Turn{ID: owner, Instance: "i", Owner: owner, Touches: owner, Guards: true})
	}
	step := func(f func(*Tx) error, wantHolder string, wantGuards int) {
		t.Helper()
		must(t, first.Update(f))
		var guards []Turn
		must(t, first.Update(func(tx *Tx) (err error) {
			guards, err = tx.Guards("i")
			return err
		}))
		holder, err := value[string](first.Reader, `SELECT owner FROM holds`)
		if err != nil || holder != wantHolder || len(guards) != wantGuards {
			t.Fatalf("the holder is %q, and the guards are %v: %v", holder, guards, err)
		}
	}
	step(func(tx *Tx) error { return tx.exec(`INSERT INTO holds VALUES ('i', ?)`, second.self) }, second.self, 1)
	step(func(tx *Tx) error { return tx.exec(`DELETE FROM holds`) }, "", 0)
	step(func(tx *Tx) error { return tx.PutTurn(turns[0]) }, first.self, 1)
	step(func(tx *Tx) error { return tx.PutTurn(turns[1]) }, second.self, 2)
	vanish(t, second, first)
	step(nothing, first.self, 1)
	step(func(tx *Tx) error { return tx.DropTurn(turns[0]) }, "", 0)
}

package store

import (
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/store/backup"
	"github.com/writehold/writehold/internal/store/statekey"
)

func backupOf(t *testing.T, s *Store) []byte {
	t.Helper()
	var file bytes.Buffer
	must(t, s.Backup(t.Context(), &file))
	return file.Bytes()
}

// rowsIn returns the rows of each of a backup's tables as text, sorted.
func rowsIn(t *testing.T, s *Store, file []byte) map[string][]string {
	t.Helper()
	r, err := backup.Open(bytes.NewReader(file), s.Key)
	must(t, err)
	rows := map[string][]string{}
	must(t, r.Rows(func(table backup.Table, row backup.Row) error {
		rows[table.Name] = append(rows[table.Name], string(bytes.Join(row, []byte("|"))))
		return nil
	}))
	for _, texts := range rows {
		slices.Sort(texts)
	}
	return rows
}

func TestBackupCarriesEveryTable(t *testing.T) {
	s := openTest(t, t.TempDir())
	addReads(t, s, 3)
	must(t, s.Update(func(tx *Tx) (err error) {
		for i := range 2100 { // more than a page, and than a batch
			err = errors.Join(err, tx.exec(`INSERT INTO once_keys VALUES (?, 'tag')`, i))
		}
		return err
	}))
	tables, err := s.tables(s.db)
	must(t, err)
	// These are compared by their meaning, since a restore reads or adds to them.
	meaningful := []string{"head", "records", "checkpoints", "archived_tiles"}
	for _, table := range tables {
		if slices.Contains(meaningful, table.Name) {
			continue
		}
		var args []any
		for _, column := range table.Columns {
			value, _ := typed(column, map[string][]byte{backup.Number: []byte("9007199254740993"), backup.Text: []byte("é'\x00\xff"), backup.Bytes: {0, 0xff}}[column.Type])
			args = append(args, value)
		}
		tamper(t, s, `INSERT INTO `+table.Name+` VALUES (?`+string(bytes.Repeat([]byte(`, ?`), len(args)-1))+`)`, args...)
	}
	file := backupOf(t, s)
	before := rowsIn(t, s, file)

	// Into SQLite, whichever database it came from.
	place := Location{Dir: t.TempDir(), Key: s.KeySource(), Freeze: freezeNothing}
	_, err = place.Restore(t.Context(), bytes.NewReader(file))
	must(t, err)
	restored, err := place.Open(t.Context(), false)
	must(t, err)
	defer restored.Close()
	after := rowsIn(t, restored, backupOf(t, restored))
	if got, want := verified(t, restored), verified(t, s)+1; got != want {
		t.Errorf("the restored log has %d records, want %d", got, want)
	}

	files, _ := fs.Glob(migrations, "migrations/*.sql")
	for _, name := range files {
		migration, _ := migrations.ReadFile(name)
		for _, match := range regexp.MustCompile(`CREATE TABLE (\w+)`).FindAllStringSubmatch(string(migration), -1) {
			table := match[1]
			want := before[table]
			if slices.Contains(emptiedTables, table) || table == "delegations" { // which a restore revokes
				want = nil
			}
			if !slices.ContainsFunc(tables, func(found backup.Table) bool { return found.Name == table }) {
				t.Errorf("%s is not backed up", table)
			} else if table == "once_keys" && len(want) != 2101 {
				t.Errorf("%d of its rows were backed up", len(want))
			} else if !slices.Contains(meaningful, table) && (before[table] == nil || !slices.Equal(after[table], want)) {
				t.Errorf("%s was backed up as %q, and restored as %q", table, before[table], after[table])
			}
		}
	}
}

func TestAFailedRestoreLeavesNoStore(t *testing.T) {
	s := openTest(t, t.TempDir())
	sending := claim(t, s, "sending")
	file := backupOf(t, s)
	place := testPlace(t, t.TempDir())
	place.Key = s.KeySource()
	refused := func(place Location, file []byte, freeze func(*Tx, string) error, want string) {
		t.Helper()
		place.Freeze = freeze
		_, err := place.Restore(t.Context(), bytes.NewReader(file))
		wantError(t, err, want)
		if _, err := place.Open(t.Context(), false); !errors.Is(err, ErrNoStore) {
			t.Fatalf("after a failed restore, opening gives %v", err)
		}
	}

	// An edit that gzip's own checksum does not show.
	start := bytes.IndexByte(file, '\n') + 1
	unpacked, err := gzip.NewReader(bytes.NewReader(file[start:]))
	must(t, err)
	plain, err := io.ReadAll(unpacked)
	must(t, err)
	edited := bytes.NewBuffer(slices.Clone(file[:start]))
	packed := gzip.NewWriter(edited)
	packed.Write(bytes.Replace(plain, []byte("\x08sending"), []byte("\x08pending"), 1))
	must(t, packed.Close())

	refused(place, edited.Bytes(), freezeNothing, "altered")
	refused(place, file[:len(file)-1], freezeNothing, "incomplete")
	refused(place, append(slices.Clone(file), 0), freezeNothing, "damaged")
	refused(place, []byte("SQLite format 3"), freezeNothing, "not a file")
	refused(place, file, func(*Tx, string) error { return errors.New("at the last step") }, "at the last step")
	stranger := place
	stranger.Key = statekey.Source{Text: statekey.NewSecret()}
	refused(stranger, file, freezeNothing, "the key is not")
	stranger.Key = statekey.Source{File: filepath.Join(place.Dir, "missing")}
	refused(stranger, file, freezeNothing, "--state-key")

	_, err = place.Restore(t.Context(), bytes.NewReader(file))
	must(t, err)
	_, err = place.Restore(t.Context(), bytes.NewReader(file))
	wantError(t, err, "never overwritten")
	restored, err := place.Open(t.Context(), false)
	must(t, err)
	defer restored.Close()
	if c, err := restored.Call(sending.ID); err != nil || c.State != call.Uncertain {
		t.Errorf("the call that was being sent is %+v (%v)", c, err)
	}
}

func TestARetiredSecretGainsNothingFromARestore(t *testing.T) {
	s := openTest(t, t.TempDir())
	text, err := os.ReadFile(s.KeySource().File)
	must(t, err)
	retired := statekey.Source{Text: string(text)}
	before := backupOf(t, s)
	must(t, s.Key.Extend())
	newest, err := s.RotateKey()
	must(t, err)
	after := backupOf(t, s)

	// Whoever has the first secret can sign a backup again, as if it were older.
	r, err := backup.Open(bytes.NewReader(after), s.Key)
	must(t, err)
	rows := map[string][]backup.Row{}
	must(t, r.Rows(func(table backup.Table, row backup.Row) error {
		rows[table.Name] = append(rows[table.Name], row)
		return nil
	}))
	leaked, err := retired.Load()
	must(t, err)
	var forged bytes.Buffer
	r.Rotations = 0
	must(t, backup.Write(&forged, leaked, r.Header, func(table backup.Table, put func(backup.Row) error) error {
		for _, row := range rows[table.Name] {
			must(t, put(row))
		}
		return nil
	}))

	place := testPlace(t, t.TempDir())
	place.Key = retired
	_, err = place.Restore(t.Context(), bytes.NewReader(after))
	wantError(t, err, "give the whole key")
	place.Key = s.KeySource()
	_, err = place.Restore(t.Context(), bytes.NewReader(forged.Bytes()))
	wantError(t, err, "altered")

	_, err = place.Restore(t.Context(), bytes.NewReader(before))
	must(t, err)
	restored, err := place.Open(t.Context(), false)
	must(t, err)
	defer restored.Close()
	if v, err := restored.Verify(nil); err != nil || v.InForce != newest.Public() {
		t.Errorf("the log was handed over to %q (%v)", v.InForce, err)
	}
	place.Key = retired
	_, err = place.Open(t.Context(), false)
	wantError(t, err, "has been rotated")
}

// writerFunc lets a test act in the middle of a backup.
type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func TestBackupIsOfOneMoment(t *testing.T) {
	s := openTest(t, t.TempDir())
	noise := make([]byte, 200<<10) // so that the file is written to before the records are read
	rand.Read(noise)
	tamper(t, s, `INSERT INTO cursors VALUES ('noise', ?)`, noise)
	var file bytes.Buffer
	records := verified(t, s)
	must(t, s.Backup(t.Context(), writerFunc(func(p []byte) (int, error) {
		must(t, s.Update(func(tx *Tx) error { return errors.Join(tx.SetSecret("late", "value"), tx.Record(read("late"))) }))
		return file.Write(p)
	})))
	if rows := rowsIn(t, s, file.Bytes()); rows["secrets"] != nil || int64(len(rows["records"])) != records {
		t.Errorf("the backup has %d secrets and %d of %d records", len(rows["secrets"]), len(rows["records"]), records)
	}
}

func BenchmarkBackupAndRestore(b *testing.B) {
	const records = 100_000
	s, err := OpenOrCreate(b.Context(), b.TempDir())
	if err != nil {
		b.Fatal(err)
	}
	defer s.Close()
	for range records {
		s.RecordLater(read(call.NewReadID(call.Now())))
	}
	var file bytes.Buffer
	run := func(name string, f func() error) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if err := f(); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(records*b.N)/b.Elapsed().Seconds(), "records/s")
		})
	}
	if err := s.Update(nothing); err != nil {
		b.Fatal(err)
	}
	run("backup", func() error {
		file.Reset()
		return s.Backup(b.Context(), &file)
	})
	run("restore", func() error {
		_, err := Location{Dir: b.TempDir(), Key: s.KeySource(), Freeze: freezeNothing}.Restore(b.Context(), bytes.NewReader(file.Bytes()))
		return err
	})
}

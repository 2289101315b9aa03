package backup

import (
	"bytes"
	"compress/gzip"
	"io"
	"reflect"
	"testing"

	"github.com/writehold/writehold/internal/store/statekey"
	"github.com/writehold/writehold/internal/testenv"
)

// The input is what lies inside gzip, whose checksum would stop nearly every change before our reader saw it.
func FuzzRead(f *testing.F) {
	key := testenv.Must(statekey.New(make([]byte, 32)))
	header := Header{Store: key.Public(), Tables: []Table{{"t", []Column{{"a", Number}, {"b", Text}, {"c", Bytes}}}}}
	var file bytes.Buffer
	testenv.Must(0, Write(&file, key, header, func(_ Table, put func(Row) error) error {
		return put(Row{[]byte("1"), {}, nil})
	}))
	file.Next(len(magic))
	written := testenv.Must(io.ReadAll(testenv.Must(gzip.NewReader(&file))))
	f.Add(written)
	f.Add([]byte("\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"))
	packer := testenv.Must(gzip.NewWriterLevel(nil, gzip.NoCompression))
	f.Fuzz(func(t *testing.T, values []byte) {
		file := bytes.NewBufferString(magic)
		packer.Reset(file)
		packer.Write(values)
		packer.Close()
		r, err := Open(file, key)
		var rows []Row
		if err == nil {
			err = r.Rows(func(_ Table, row Row) error {
				rows = append(rows, row)
				return nil
			})
		}
		if err != nil && bytes.Equal(values, written) {
			t.Error(err)
		}
		if err == nil && !reflect.DeepEqual([]any{r.Header, rows}, []any{header, []Row{{[]byte("1"), {}, nil}}}) {
			t.Errorf("it passes with %+v and %q", r.Header, rows)
		}
	})
}

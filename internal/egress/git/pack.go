package git

import (
	"bufio"
	"compress/zlib"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

// The limits of a push's pack.
const (
	maxPack     = 512 << 20
	maxObjects  = 1_000_000
	maxObject   = 100 << 20
	maxUnpacked = 4 << 30
)

// The kinds of a pack's entry that are changes to another object.
const offsetDelta, refDelta = 6, 7

var errPack = errors.New("its pack is damaged")

// A limitError says which limit a push is past.
type limitError struct{ error }

func overLimit(format string, values ...any) error { return limitError{fmt.Errorf(format, values...)} }

// measurePack refuses a pack that is past a limit. It goes before git,
// which builds each delta's result in memory however large that is.
func measurePack(pack io.Reader, f format) error {
	limited := &io.LimitedReader{R: pack, N: maxPack + 1}
	err := measureEntries(bufio.NewReaderSize(limited, 64<<10), f)
	switch {
	case limited.N == 0:
		return overLimit("its pack is over the limit of %d MiB. %s", maxPack>>20, pushLess)
	case err != nil && !errors.As(err, &limitError{}):
		return errPack
	}
	return err
}

const pushLess = "Fetch first, so that git sends only what is new, or push fewer commits at a time"

func measureEntries(r *bufio.Reader, f format) error {
	var header struct {
		Magic          [4]byte
		Version, Count uint32
	}
	if binary.Read(r, binary.BigEndian, &header) != nil || string(header.Magic[:]) != "PACK" {
		return errPack
	}
	if header.Count > maxObjects {
		return overLimit("its pack has more than the limit of %d objects. %s", maxObjects, pushLess)
	}
	var unpacked uint64
	m := measurer{pack: r, idSize: f.digits() / 2, content: bufio.NewReader(nil)}
	for range header.Count {
		size, err := m.entry()
		if err != nil {
			return err
		}
		unpacked += size
		if unpacked > maxUnpacked {
			return overLimit("its pack unpacks to more than the limit of %d GiB. %s", maxUnpacked>>30, pushLess)
		}
	}
	if rest, err := io.Copy(io.Discard, r); err != nil || rest != int64(m.idSize) { // its checksum
		return errPack
	}
	return nil
}

type measurer struct {
	pack     *bufio.Reader
	idSize   int
	inflater io.ReadCloser
	content  *bufio.Reader
}

// entry passes over one entry, and returns the size of its object.
func (m *measurer) entry() (size uint64, err error) {
	head, err := binary.ReadUvarint(m.pack) // the size, with the kind in bits 4 to 6
	if err != nil {
		return 0, err
	}
	kind, stored := head>>4&7, head>>7<<4|head&15
	switch kind {
	case offsetDelta:
		_, err = binary.ReadUvarint(m.pack)
	case refDelta:
		_, err = m.pack.Discard(m.idSize)
	}
	if err == nil {
		err = m.inflate()
	}
	if err != nil {
		return 0, err
	}
	content := &io.LimitedReader{R: m.inflater, N: int64(min(stored, maxObject)) + 1}
	m.content.Reset(content)
	size = stored
	if kind == offsetDelta || kind == refDelta {
		_, errBase := binary.ReadUvarint(m.content)
		result, errResult := binary.ReadUvarint(m.content)
		size, err = max(stored, result), errors.Join(errBase, errResult)
	}
	if size > maxObject {
		return 0, overLimit("it has a file over the limit of %d MiB. Take that out of the commits", maxObject>>20)
	}
	if _, errRest := m.content.WriteTo(io.Discard); err != nil || errRest != nil || content.N != 1 {
		return 0, errPack
	}
	return size, nil
}

func (m *measurer) inflate() (err error) {
	if m.inflater == nil {
		m.inflater, err = zlib.NewReader(m.pack)
		return err
	}
	return m.inflater.(zlib.Resetter).Reset(m.pack, nil)
}

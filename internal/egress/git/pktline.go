package git

import (
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
)

// Git frames its messages as packets: four hex digits of length, which count themselves, and then the data.
const (
	flush     = "0000"
	delimiter = "0001"
	maxPacket = 65520
)

// The bands of a stream that carries several.
const (
	bandData     = "\x01"
	bandProgress = "\x02"
	bandError    = "\x03"
)

var errFraming = errors.New("it is not in git's packet format")

func packet(data string) string { return fmt.Sprintf("%04x%s", len(data)+4, data) }

// packets frames each line.
func packets(lines ...string) string {
	var framed strings.Builder
	for _, line := range lines {
		framed.WriteString(packet(line + "\n"))
	}
	return framed.String()
}

// inBand frames data of any length for one band.
func inBand(band, data string) string {
	var framed strings.Builder
	for data != "" {
		n := min(len(data), maxPacket-5)
		framed.WriteString(packet(band + data[:n]))
		data = data[n:]
	}
	return framed.String()
}

// readPacket returns the next packet's data, and reads nothing beyond it. More is false for one that ends a section.
func readPacket(r io.Reader) (data []byte, more bool, err error) {
	var head [4]byte
	if _, err := io.ReadFull(r, head[:]); err != nil {
		return nil, false, err
	}
	length, err := strconv.ParseUint(string(head[:]), 16, 16)
	switch {
	case err != nil || length == 3 || length > maxPacket:
		return nil, false, errFraming
	case length < 3:
		return nil, false, nil
	}
	data = make([]byte, length-4)
	if _, err := io.ReadFull(r, data); err != nil {
		return nil, false, io.ErrUnexpectedEOF
	}
	return data, true, nil
}

// readSection returns the lines up to the end of a section, and with an error those so far.
func readSection(r io.Reader) (lines []string, err error) {
	for {
		data, more, err := readPacket(r)
		if !more {
			return lines, err
		}
		lines = append(lines, strings.TrimSuffix(string(data), "\n"))
	}
}

// A dataBand reads the data of a stream that has bands.
type dataBand struct {
	from io.Reader
	rest []byte
}

func (b *dataBand) Read(p []byte) (int, error) {
	for len(b.rest) == 0 {
		data, more, err := readPacket(b.from)
		switch band := string(data[:min(1, len(data))]); {
		case err != nil:
			return 0, err
		case !more:
			return 0, io.EOF
		case band == bandData:
			b.rest = data[1:]
		case band == bandError:
			return 0, siteSaid(string(data[1:]))
		}
	}
	n := copy(p, b.rest)
	b.rest = b.rest[n:]
	return n, nil
}

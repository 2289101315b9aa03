package remote

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/klauspost/compress/gzip"
)

// A Download is an Operation whose answer is a file of any length.
type Download[In any] struct {
	Name string
	For  Role
	Run  func(context.Context, Asker, In, io.Writer) error
}

func (d Download[In]) mount(mux *http.ServeMux, s server) {
	mux.HandleFunc("POST "+Prefix+operationPath+d.Name, s.answer(d.For, maxRequest, func(r request) (any, error) {
		in, err := decode[In](r.body)
		if err != nil {
			return nil, err
		}
		asker := Asker{r.Access, s.Service, s.origin}
		return stream(func(file io.Writer) error { return d.Run(r.ctx, asker, in, file) }), nil
	}))
}

// A piece is part of a download: a line of JSON, and then so many bytes. A file can fail after much of it
// has left, and a proxy can cut one off, so only a last piece without an Error says that it is whole.
type piece struct {
	Size  int    `json:"size"`
	Last  bool   `json:"last,omitzero"`
	Error string `json:"error,omitzero"`
}

const pieceBytes = 1 << 20

// A stream is an answer that is sent as it is made.
type stream func(io.Writer) error

// pulse is how often a download says that it is alive, while the gateway reads records that it leaves out.
const pulse = 15 * time.Second

func (write stream) to(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Cache-Control", "no-store")
	packer, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // fails only for another level
	defer packer.Close()
	reader, writer := io.Pipe()
	defer reader.Close() // which ends write, if the client has gone
	go func() {
		defer func() { // as net/http would, for its own goroutine
			if recover() != nil {
				writer.CloseWithError(errors.New("the gateway failed while it wrote the file"))
			}
		}()
		writer.CloseWithError(write(writer))
	}()
	ticker := time.NewTicker(pulse)
	defer ticker.Stop()
	buffer, made := make([]byte, pieceBytes), make(chan piece, 1)
	read := func() {
		n, err := reader.Read(buffer)
		next := piece{Size: n, Last: err != nil}
		if next.Last && err != io.EOF {
			next.Error = err.Error()
		}
		made <- next
	}
	go read()
	for {
		var next piece
		var filled bool
		select {
		case next, filled = <-made:
		case <-ticker.C:
		case <-r.Context().Done():
			return
		}
		line, _ := json.Marshal(next, lenient)
		packer.Write(append(line, '\n')) // Flush reports any failure
		packer.Write(buffer[:next.Size])
		if cmp.Or(packer.Flush(), http.NewResponseController(w).Flush()) != nil || next.Last {
			return
		}
		if filled {
			go read()
		}
	}
}

// Ask has a gateway make the file, and writes it as it comes.
func (d Download[In]) Ask(ctx context.Context, c *Client, in In, file io.Writer) error {
	body, err := json.Marshal(in, lenient)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	silence := time.AfterFunc(answerTime, cancel)
	defer silence.Stop()
	answer, err := c.open(ctx, http.MethodPost, operationPath+d.Name, body, true)
	if err != nil {
		return err
	}
	defer answer.Close()
	unpacked, err := gzip.NewReader(answer)
	if err != nil {
		return errCutOff
	}
	buffer := make([]byte, pieceBytes)
	for pieces := bufio.NewReaderSize(unpacked, 64<<10); ; {
		var next piece
		silence.Reset(answerTime)
		line, err := pieces.ReadSlice('\n')
		if err != nil || json.Unmarshal(line, &next, lenient) != nil || next.Size < 0 || next.Size > pieceBytes {
			return errCutOff
		}
		if _, err := io.ReadFull(pieces, buffer[:next.Size]); err != nil {
			return errCutOff
		}
		silence.Stop() // whoever reads the file may take their time
		if _, err := file.Write(buffer[:next.Size]); err != nil {
			return err
		}
		if next.Error != "" {
			return errors.New(next.Error)
		} else if next.Last {
			return nil
		}
	}
}

var errCutOff = errors.New("the gateway's answer was cut off, so what came of it is not whole; try again")

// packed compresses a long answer, for a client that takes that.
func packed(w http.ResponseWriter, r *http.Request, body []byte) []byte {
	if len(body) < 16<<10 || r.Header.Get("Accept-Encoding") != "gzip" {
		return body
	}
	w.Header().Set("Content-Encoding", "gzip")
	var small bytes.Buffer
	packer, _ := gzip.NewWriterLevel(&small, gzip.BestSpeed)
	packer.Write(body) // to memory
	packer.Close()
	return small.Bytes()
}

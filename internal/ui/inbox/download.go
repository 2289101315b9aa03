package inbox

import (
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"time"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/record/evidence"
	"github.com/writehold/writehold/internal/record/receipt"
	"github.com/writehold/writehold/internal/record/report"
)

// A download is a file that an `audit` command would print.
type download struct {
	name  string
	write func(io.Writer) error
}

// download sends a file, then a zero byte, and then what went wrong, if anything did. An export can fail
// after much of it has left, and a proxy can cut one off, so only that ending says that a file is whole.
func (s *server) download(v *visit) {
	// The commands are for whoever can read the store, and these files tell of other people's calls.
	if !v.SeesAll() {
		http.Error(v.w, "Only an auditor may download from the record.", http.StatusForbidden)
		return
	}
	d, err := s.downloadFor(v)
	if err != nil {
		http.Error(v.w, sentence(err.Error()), http.StatusUnprocessableEntity)
		return
	}
	done, err := evidence.TakeTurn(v.Context())
	if err != nil {
		return
	}
	defer done()
	v.w.Header().Set("Content-Type", "application/octet-stream")
	v.w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": d.name}))
	ending := "\x00"
	if err := d.write(v.w); err != nil {
		ending += sentence(err.Error())
	}
	io.WriteString(v.w, ending)
}

func (s *server) downloadFor(v *visit) (download, error) {
	if err := v.ParseForm(); err != nil {
		return download{}, err
	}
	period, err := periodOf(v.Form)
	today := call.Now().UTC().Format(time.DateOnly)
	switch v.FormValue("file") {
	case "receipt":
		return s.receipt(v, receipt.Request{})
	case "receipt-with-view":
		return s.receipt(v, receipt.Request{DiscloseTo: fmt.Sprintf("%s (%s)", v.Name, v.Via)})
	case "export":
		return download{"writehold-record-" + today + ".jsonl", func(file io.Writer) error {
			return evidence.Write(s.Store, evidence.Filter{}, false, file)
		}}, nil
	case "csv":
		return download{"writehold-record-" + today + ".csv", func(file io.Writer) error {
			return evidence.Write(s.Store, evidence.Filter{Period: period}, true, file)
		}}, err
	case "report":
		return download{"writehold-report-" + today + ".html", func(file io.Writer) error {
			r, err := report.Make(s.Store, v.Snapshot, period)
			if err != nil {
				return err
			}
			return r.HTML(file)
		}}, err
	}
	return download{}, errors.New("there is no such download")
}

func (s *server) receipt(v *visit, request receipt.Request) (_ download, err error) {
	request.ID, err = s.Store.FindID(v.FormValue("id"))
	name := "writehold-receipt-" + request.ID
	if request.DiscloseTo != "" {
		name += "-with-arguments"
	}
	return download{name + ".json", func(file io.Writer) error {
		text, err := receipt.Issue(s.Store, request)
		if err == nil {
			_, err = file.Write(text)
		}
		return err
	}}, err
}

package change

import (
	"errors"

	"github.com/writehold/writehold/internal/approval/preview"
	"github.com/writehold/writehold/internal/lib/wire"
)

// A renderer shows one kind of built-in preview. Shown names the arguments that its
// Change accounts for; the others are listed with it. Its error follows "because".
type renderer func(p preview.Preview, arguments wire.Object) (c *Change, shown []string, err error)

// rendererOf has a case for each kind of built-in preview.
func rendererOf(kind string) renderer {
	switch kind {
	case preview.KindFiles:
		return ofFiles
	case preview.KindGit:
		return ofGit
	case preview.KindSubject:
		return ofSubject
	case preview.KindKubernetes:
		return ofKubernetes
	case preview.KindRows:
		return ofRows
	default:
		return ofUnknown
	}
}

func ofUnknown(preview.Preview, wire.Object) (*Change, []string, error) {
	return nil, nil, errors.New("another release of writehold made the preview, and this one cannot show it")
}

package inbox

import (
	"net/http"

	"github.com/writehold/writehold/internal/approval"
)

const queueRows = 50

type queuePage struct {
	Servers     []approval.Item
	Calls       []approval.Summary
	Total       int
	Page, Pages int
}

func (s *server) queuePage(_ http.Header, v *visit) (string, any, error) {
	p := queuePage{Page: number(v.URL.Query(), "page", 1)}
	q, err := v.Queue(&s.index, (p.Page-1)*queueRows, queueRows)
	p.Pages = max(1, (q.Total+queueRows-1)/queueRows)
	if err == nil && p.Page > p.Pages {
		p.Page = p.Pages
		q, err = v.Queue(&s.index, (p.Page-1)*queueRows, queueRows)
	}
	for _, item := range q.Items {
		if item.Call != nil {
			p.Calls = append(p.Calls, *item.Call)
		} else {
			p.Servers = append(p.Servers, item)
		}
	}
	p.Total = q.Total
	return "queue", p, err
}

func (s *server) homePage(http.Header, *visit) (string, any, error) { return "home", nil, nil }

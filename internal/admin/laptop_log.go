package admin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/approval/remote"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/fleet"
	"github.com/writehold/writehold/internal/record/audit"
)

// LaptopLog is Log for the records about the laptops with one name or id.
var LaptopLog = remote.Operation[LaptopRecords, []string]{Name: "laptop-log", For: remote.Auditors, Run: latestOfLaptop}

// LaptopRecords picks the latest records about a machine.
type LaptopRecords struct {
	Machine string `json:"machine"`
	Limit   uint   `json:"limit"`
}

func latestOfLaptop(_ context.Context, a remote.Asker, q LaptopRecords) ([]string, error) {
	laptops, err := fleet.Laptops(a.Service.Store.Reader)
	if err != nil {
		return nil, err
	}
	var lines [][]byte
	var machines []string
	limit, found := int(min(q.Limit, maxRemoteLog)), false
	for _, l := range laptops {
		machines = append(machines, l.Machine)
		if !strings.EqualFold(l.Machine, q.Machine) && l.ID != q.Machine {
			continue
		}
		own, err := a.Service.Store.LatestOf(l.ID, limit)
		if err != nil {
			return nil, err
		}
		lines, found = append(lines, own...), true
	}
	if !found {
		return nil, fmt.Errorf("no laptop is called %q; %s", q.Machine,
			config.DidYouMean(q.Machine, machines, "`writehold fleet` lists them"))
	}
	slices.SortFunc(lines, func(a, b []byte) int { return cmp.Compare(audit.SeqOf(a), audit.SeqOf(b)) })
	return texts(lines[max(0, len(lines)-limit):], nil)
}

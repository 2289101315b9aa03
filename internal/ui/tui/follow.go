package tui

import (
	"context"
	"sync"
)

// followers wait for what comes of steps. They are no commands of the program, which ends for each unlocking.
type followers struct {
	running sync.WaitGroup
	cancels []context.CancelFunc

	mu      sync.Mutex
	results []Result
}

func (f *followers) start(follow func(context.Context) Result) {
	ctx, cancel := context.WithCancel(context.Background())
	f.cancels = append(f.cancels, cancel)
	f.running.Go(func() {
		result := follow(ctx)
		f.mu.Lock()
		defer f.mu.Unlock()
		f.results = append(f.results, result)
	})
}

// stop returns when none is left to use the store.
func (f *followers) stop() {
	for _, cancel := range f.cancels {
		cancel()
	}
	f.running.Wait()
}

// takeResults shows those that have come since the last look.
func (m *model) takeResults() {
	f := &m.followers
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, result := range f.results {
		if result.Bad {
			m.alerts = append(m.alerts, result.Text)
		} else if !m.failed || m.notice == "" {
			m.tell(result.Text)
		}
	}
	f.results = nil
}

package grant

import "github.com/writehold/writehold/internal/approval"

// ProposedBounds returns the bounds that Propose comes to. A rule for calls like k starts from them too.
func (s Service) ProposedBounds(k *approval.Case) (Bounds, error) {
	sample, err := s.sampleOf(k)
	if err != nil {
		return Bounds{}, err
	}
	return sample.bounds(sample.propose())
}

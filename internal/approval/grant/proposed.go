package grant

import (
	"slices"

	"github.com/writehold/writehold/internal/approval"
)

// A rule for calls like a given one starts from what a grant for it would be.

// ProposedBounds returns the bounds that Propose comes to for the arguments that k has, less Same.
func ProposedBounds(k *approval.Case) (Bounds, error) {
	sample := sampleOfArguments(k)
	return sample.bounds(sample.propose())
}

// NamesWording reports whether a field is named like text for people to read.
func NamesWording(field string) bool { return slices.Contains(wordingWords, lastWord(field)) }

// NamesAmount reports whether a field is named like a sum of money or a quantity.
func NamesAmount(field string) bool { return slices.Contains(amountWords, lastWord(field)) }

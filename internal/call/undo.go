package call

// TookEffect reports whether the call is known to have done what it asked.
func (c *Call) TookEffect() bool { return c.State == Succeeded || c.TrueState() == Happened }

// Spends reports whether an undo has used up the one that its original has: it has taken effect, or may have.
func (c *Call) Spends() bool {
	return c.TookEffect() || c.State == Sending || c.State == Uncertain
}

package audit

// The events of change tokens.
const (
	TokenKeyMade  = "token_key_made" // the first key, or a rotation
	TokenRedeemed = "token_redeemed"
	TokenReused   = "token_reused" // a second redemption was refused
)

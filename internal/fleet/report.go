package fleet

// A Report is what a laptop says of its own set-up. It holds no payload and no secret.
type Report struct {
	Version string `json:"version,omitzero"` // of writehold
}

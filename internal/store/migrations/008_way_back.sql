-- What plain reads were about. One row has the notes of the reads that were recorded together, from seq on.
CREATE TABLE read_notes (
    seq        BIGINT PRIMARY KEY,
    expires_at BIGINT NOT NULL,
    sealed     BYTEA  NOT NULL
);
CREATE INDEX read_notes_by_age ON read_notes (expires_at);

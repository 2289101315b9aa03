-- The laptops that have joined this gateway, and what each last said. Their records are in the log.
CREATE TABLE laptops (
    id     TEXT  PRIMARY KEY,
    sealed BYTEA NOT NULL
);

-- An index over the delegations that have not ended. What each says, and whether it was revoked, is in the log.
CREATE TABLE delegations (
    id         TEXT   PRIMARY KEY,
    delegate   TEXT   NOT NULL,
    expires_at BIGINT NOT NULL
);

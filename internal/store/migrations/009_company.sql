-- The laptops that have joined this gateway, and what each last said. Their records are in the log.
CREATE TABLE laptops (
    id     TEXT  PRIMARY KEY,
    sealed BYTEA NOT NULL
);

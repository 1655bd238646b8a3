-- What is needed to find again the secrets that jobs were given: see secret.Mark.
CREATE TABLE secrets (
  repo TEXT NOT NULL,
  digest INTEGER NOT NULL,
  start INTEGER NOT NULL,
  size INTEGER NOT NULL,
  label INTEGER NOT NULL,
  PRIMARY KEY (repo, digest, label)
) WITHOUT ROWID;

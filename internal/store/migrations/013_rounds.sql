-- A pull request as it was last seen. owner is the work whose rounds it has, as in landings.
CREATE TABLE pulls (
  url TEXT PRIMARY KEY,
  owner TEXT NOT NULL,
  repo TEXT NOT NULL,
  state TEXT NOT NULL,
  checks TEXT NOT NULL,
  round INTEGER NOT NULL,
  time INTEGER NOT NULL
);

-- What has been handled of a pull request, and the round that is under way: see round.Record.
CREATE TABLE rounds (
  url TEXT PRIMARY KEY REFERENCES pulls ON DELETE CASCADE,
  record TEXT NOT NULL
);

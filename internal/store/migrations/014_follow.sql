-- The job that follows the pull request of some work. owner is as in landings. The row stays when the job ends, to say why it did.
CREATE TABLE followers (
  owner TEXT PRIMARY KEY,
  repo TEXT NOT NULL,
  job TEXT NOT NULL,
  work TEXT NOT NULL,
  options TEXT NOT NULL,
  progress TEXT NOT NULL
);

-- The latest look at all the followed pull requests of one forge, which their followers share.
CREATE TABLE probes (
  host TEXT PRIMARY KEY,
  probe TEXT NOT NULL
);

-- What a job that takes labelled issues was asked for.
CREATE TABLE intakes (
  job TEXT PRIMARY KEY,
  repo TEXT NOT NULL,
  request TEXT NOT NULL
);

-- The issues that were taken. A row outlives its run, so that an issue which was given up on is not taken again.
CREATE TABLE issues (
  url TEXT PRIMARY KEY,
  repo TEXT NOT NULL,
  label TEXT NOT NULL COLLATE NOCASE,
  stage TEXT NOT NULL,
  run TEXT NOT NULL DEFAULT ''
);

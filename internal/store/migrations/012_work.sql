-- The branch that work was landed on or is meant for, and where it was pushed.
ALTER TABLE landings ADD base TEXT;
ALTER TABLE landings ADD remote TEXT;
ALTER TABLE landings ADD branch TEXT;
UPDATE landings SET
  base = (SELECT data ->> 'base' FROM events WHERE uuid = owner AND type = 'land.done' ORDER BY id DESC LIMIT 1),
  branch = (SELECT journal ->> 'branch' FROM land_journals j WHERE j.owner = landings.owner),
  remote = (SELECT journal ->> 'remote' FROM land_journals j WHERE j.owner = landings.owner);

-- Why the last landing of a run or a job was refused, until one succeeds. commit_id is what it would have taken.
CREATE TABLE refusals (
  owner TEXT PRIMARY KEY,
  repo TEXT NOT NULL,
  commit_id TEXT NOT NULL,
  message TEXT NOT NULL,
  hint TEXT NOT NULL,
  time INTEGER NOT NULL
);

-- A job that has asked a question needs the person too.
DROP INDEX jobs_unseen;
CREATE INDEX jobs_unseen ON jobs (end_time) WHERE run = '' AND dismissed < end_time
  AND (status IN ('failed', 'lost') OR instr(state, '"refusals":') OR instr(state, '"worktree":') OR instr(state, '"question":'));

-- What is needed to find again the secrets that jobs were given: see secret.Mark.
CREATE TABLE secrets (
  repo TEXT NOT NULL,
  digest INTEGER NOT NULL,
  start INTEGER NOT NULL,
  size INTEGER NOT NULL,
  label INTEGER NOT NULL,
  PRIMARY KEY (repo, digest, label)
) WITHOUT ROWID;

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

-- A job that has asked a question, or was cut off by a shutdown, needs the person too.
DROP INDEX jobs_unseen;
CREATE INDEX jobs_unseen ON jobs (end_time) WHERE run = '' AND dismissed < end_time
  AND (status IN ('failed', 'lost') OR instr(state, '"refusals":') OR instr(state, '"worktree":') OR instr(state, '"question":')
    OR instr(state, '"interrupted":'));

-- What is needed to find again the secrets that jobs were given: see secret.Mark.
CREATE TABLE secrets (
  repo TEXT NOT NULL,
  digest INTEGER NOT NULL,
  start INTEGER NOT NULL,
  size INTEGER NOT NULL,
  label INTEGER NOT NULL,
  PRIMARY KEY (repo, digest, label)
) WITHOUT ROWID;

-- An order on its way to whatever drives a run. Its sender waits for the reply, and then deletes the row.
CREATE TABLE orders (
  id TEXT PRIMARY KEY,
  run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
  body TEXT NOT NULL,
  reply TEXT
);

-- These two are package claim's. What an ended agent held stays on record as left, so that whoever takes up its uncommitted work is told.
CREATE TRIGGER agent_ended AFTER UPDATE OF end_time ON agents WHEN old.end_time IS NULL AND new.end_time NOT NULL BEGIN
  DELETE FROM claims WHERE agent = new.uuid AND (state = 'shared' OR form <> 'file');
  UPDATE claims SET state = 'left', explicit = 0, pending = NULL, version = random() WHERE agent = new.uuid;
  DELETE FROM waits WHERE new.uuid IN (holder, agent);
  DELETE FROM calls WHERE agent = new.uuid;
  DELETE FROM stashes WHERE agent = new.uuid;
END;
-- An agent whose task is done no longer wants the files that it was denied.
CREATE TRIGGER agent_done AFTER UPDATE OF lifecycle ON agents WHEN new.lifecycle = 'done' AND (old.lifecycle <> 'done' OR old.task <> new.task) BEGIN
  DELETE FROM waits WHERE agent = new.uuid AND process IS NULL;
END;

-- The prompts that are open in an agent's CLI, its subagents' too. It takes the place of asker.
ALTER TABLE agents ADD prompts TEXT;
UPDATE agents SET prompts = json_array(json_object('subagent', asker, 'question', question)) WHERE activity = 'needs-input';

-- When the agent last asked for the path, if it has asked more than once.
ALTER TABLE waits ADD asked INTEGER;

-- The needs that the person has dismissed. uuid is an agent, a job or a run, and need a key, or '' for all of them.
-- A need is hidden unless it has come up again after until. The rows of one command share their time.
CREATE TABLE dismissals (
  uuid TEXT,
  need TEXT,
  repo TEXT NOT NULL,
  until INTEGER,
  time INTEGER NOT NULL,
  PRIMARY KEY (uuid, need)
) WITHOUT ROWID;
-- From here on, dismissed in jobs and runs only says when they were last found to need nothing.
INSERT INTO dismissals SELECT uuid, '', repo, dismissed, dismissed FROM (SELECT uuid, repo, dismissed, end_time FROM agents
  UNION ALL SELECT uuid, repo, dismissed, end_time FROM jobs UNION ALL SELECT uuid, repo, dismissed, end_time FROM runs)
  WHERE dismissed AND dismissed IS NOT end_time;

-- The merge queue, and how the run's time has divided. A run's next change empties batch, which the queue replaces.
ALTER TABLE runs ADD queue TEXT NOT NULL DEFAULT '{}';
ALTER TABLE runs ADD times TEXT NOT NULL DEFAULT '{}';

-- What the landing of one task took. Such a row's owner is RUN/TASK, here and in refusals and land_journals.
ALTER TABLE landings ADD pick TEXT;

-- A place among the headless agents at work, or a wait for one: see fleet.Ticket.
CREATE TABLE tickets (
  key TEXT PRIMARY KEY,
  job TEXT NOT NULL,
  run TEXT NOT NULL,
  starter TEXT NOT NULL,
  agent TEXT NOT NULL,
  arrived INTEGER NOT NULL,
  shim TEXT,
  command TEXT,
  keeper TEXT,
  waits_for TEXT NOT NULL,
  admitted INTEGER,
  lender TEXT NOT NULL
) WITHOUT ROWID;
UPDATE jobs SET state = json_set(state, '$.waitsFor', iif(state ->> 'reason' = 'usage-limit', 'usage-limit', 'back-off')) WHERE status = 'waiting';

-- A process of a job waits for another job, or for a run.
CREATE TABLE loans (
  id TEXT NOT NULL,
  job TEXT NOT NULL,
  awaited TEXT NOT NULL,
  process TEXT NOT NULL
);

-- What each launch of the last day has cost.
CREATE TABLE spending (
  launch TEXT PRIMARY KEY,
  time INTEGER NOT NULL,
  usd REAL NOT NULL
) WITHOUT ROWID;
CREATE INDEX spending_by_time ON spending (time);
INSERT OR IGNORE INTO spending
  SELECT value ->> 'id', unixepoch(coalesce(value ->> 'endTime', value ->> 'startTime')) * 1000 AS time, value ->> '$.own.costUsd' AS usd
  FROM jobs, json_each(state, '$.history')
  WHERE coalesce(end_time / 1000, unixepoch()) > unixepoch() - 86400 AND usd > 0;

-- The runs and jobs that are dropped as a whole. A dropped task has that as its status.
CREATE TABLE drops (
  owner TEXT PRIMARY KEY,
  repo TEXT NOT NULL,
  time INTEGER NOT NULL
);

-- The command that sends refused work back to its agent, if one can.
ALTER TABLE refusals ADD next TEXT;

-- What a report says of the jobs and tasks whose records gc has removed. owner is the uuid of the job or the run.
CREATE TABLE collected (
  owner TEXT,
  name TEXT,
  repo TEXT NOT NULL,
  end_time INTEGER NOT NULL,
  piece TEXT NOT NULL,
  PRIMARY KEY (owner, name)
);
CREATE INDEX collected_by_time ON collected (end_time);

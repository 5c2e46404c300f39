-- Made by freeze.lua with release 1.0.0. Never make it anew.
CREATE FUNCTION rebatch_refuse() RETURNS trigger
    LANGUAGE plpgsql
    AS $_$BEGIN RAISE insufficient_privilege USING MESSAGE = $m$names that start with rebatch_ are the engine's, and read-only$m$; END$_$;
CREATE TABLE copied (
    id integer,
    CONSTRAINT copied_id_check CHECK ((id <> 2))
);
CREATE TABLE rebatch_checkpoint (
    instance_key text NOT NULL,
    step text NOT NULL,
    part text NOT NULL,
    token bigint NOT NULL,
    kind text NOT NULL,
    location text NOT NULL,
    sequence bigint DEFAULT 0 NOT NULL,
    visit text DEFAULT ''::text NOT NULL,
    round bigint DEFAULT 0 NOT NULL,
    exhausted bigint DEFAULT 0 NOT NULL,
    completed bigint DEFAULT 0 NOT NULL,
    exit_code text,
    read_count bigint DEFAULT 0 NOT NULL,
    written_count bigint DEFAULT 0 NOT NULL,
    filtered_count bigint DEFAULT 0 NOT NULL,
    read_skips bigint DEFAULT 0 NOT NULL,
    process_skips bigint DEFAULT 0 NOT NULL,
    write_skips bigint DEFAULT 0 NOT NULL,
    commits bigint DEFAULT 0 NOT NULL,
    rollbacks bigint DEFAULT 0 NOT NULL,
    job_state_version bigint DEFAULT 0 NOT NULL,
    reader_state text,
    processor_state text,
    writer_state text,
    tasklet_state text,
    step_state text,
    job_state text
);
CREATE TABLE rebatch_meta (
    name text NOT NULL,
    value text NOT NULL
);
CREATE TABLE rebatch_reject (
    instance_key text NOT NULL,
    step text NOT NULL,
    part text NOT NULL,
    sequence bigint NOT NULL,
    number bigint NOT NULL,
    execution_id bigint NOT NULL,
    phase text NOT NULL,
    kind text NOT NULL,
    message text NOT NULL,
    item text,
    file text,
    line bigint,
    raw bytea,
    header bytea,
    encoding text
);
CREATE TABLE source (
    price numeric,
    id integer
);
INSERT INTO copied VALUES (1);
INSERT INTO copied VALUES (3);
INSERT INTO copied VALUES (4);
INSERT INTO rebatch_checkpoint VALUES ('6739b9e92a322799b1cfdcb135d219bb 1 {} copy', 'schema', '', 1798303262633691, 'tasklet', 'postgresql://rebatch@127.0.0.1:21504/postgres?options=-csearch_path%3Dtarget', 3, '1', 1, 1, 1, NULL, 0, 0, 0, 0, 0, 0, 1, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO rebatch_checkpoint VALUES ('6739b9e92a322799b1cfdcb135d219bb 1 {} copy', 'copy', '', 1798303262753273, 'chunk', 'postgresql://rebatch@127.0.0.1:21504/postgres?options=-csearch_path%3Dtarget', 3, '1', 1, 0, 0, NULL, 4, 3, 0, 0, 0, 1, 2, 2, 0, '{after={"0.3","4"},columns={"price","id"}}', NULL, '{fields={"id"},has_rows=true}', NULL, NULL, NULL);
INSERT INTO rebatch_meta VALUES ('format', '1');
INSERT INTO rebatch_reject VALUES ('6739b9e92a322799b1cfdcb135d219bb 1 {} copy', 'copy', '', 2, 1, 1, 'write', 'constraint', 'new row for relation "copied" violates check constraint "copied_id_check" (Failing row contains (2).), for the row id = 2', '{id=2}', NULL, NULL, NULL, NULL, NULL);
INSERT INTO source VALUES (0.1, 1);
INSERT INTO source VALUES (0.1, 2);
INSERT INTO source VALUES (0.25, 3);
INSERT INTO source VALUES (0.3, 4);
INSERT INTO source VALUES (0.3, 5);
INSERT INTO source VALUES (7, 6);
INSERT INTO source VALUES (10, 7);
ALTER TABLE ONLY rebatch_checkpoint
    ADD CONSTRAINT rebatch_checkpoint_pkey PRIMARY KEY (instance_key, step, part);
ALTER TABLE ONLY rebatch_meta
    ADD CONSTRAINT rebatch_meta_pkey PRIMARY KEY (name);
ALTER TABLE ONLY rebatch_reject
    ADD CONSTRAINT rebatch_reject_pkey PRIMARY KEY (instance_key, step, part, sequence, number);
CREATE TRIGGER rebatch_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON rebatch_checkpoint FOR EACH STATEMENT WHEN (starts_with(current_query(), '/* rebatch job */ '::text)) EXECUTE FUNCTION rebatch_refuse();
CREATE TRIGGER rebatch_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON rebatch_meta FOR EACH STATEMENT WHEN (starts_with(current_query(), '/* rebatch job */ '::text)) EXECUTE FUNCTION rebatch_refuse();
CREATE TRIGGER rebatch_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON rebatch_reject FOR EACH STATEMENT WHEN (starts_with(current_query(), '/* rebatch job */ '::text)) EXECUTE FUNCTION rebatch_refuse();

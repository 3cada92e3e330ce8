-- Sessions know a message by its key. It is random, since a restored or copied
-- database uses row ids again. Empty: the id is the key, as older sessions have it.
ALTER TABLE messages ADD COLUMN key TEXT NOT NULL DEFAULT '';
-- What Chela itself will add to the answer, such as that a task was stored.
ALTER TABLE messages ADD COLUMN notices TEXT NOT NULL DEFAULT '';

-- A part's idempotency key is random for the same reason.
-- Its state may also be 'held': it waits for an owner to write from a private chat.
ALTER TABLE outbox ADD COLUMN key TEXT NOT NULL DEFAULT '';
UPDATE outbox SET key = hex(randomblob(8)) WHERE state = 'queued';
DROP TABLE salt;
CREATE INDEX outbox_held ON outbox (state) WHERE state = 'held';

-- A file in the outbox is kept in pieces, so that it is never in memory whole.
-- They are dropped once the part is settled, except for the web.
CREATE TABLE file_pieces (
  part  INTEGER NOT NULL REFERENCES outbox ON DELETE CASCADE,
  start INTEGER NOT NULL, -- the offset in the file
  data  BLOB NOT NULL,
  UNIQUE (part, start)
) STRICT;
INSERT INTO file_pieces SELECT id, 0, file_data FROM outbox WHERE file_data IS NOT NULL;
ALTER TABLE outbox DROP COLUMN file_data;

-- When a run that met an outage of the model is tried again.
ALTER TABLE task_runs ADD COLUMN retry_at INTEGER NOT NULL DEFAULT 0;

-- Whether a run made the file with this version. Only then may an undo remove it.
ALTER TABLE versions ADD COLUMN created INTEGER NOT NULL DEFAULT 0;

-- Things that must happen only once, such as carrying a task in an import.
CREATE TABLE marks (name TEXT PRIMARY KEY) STRICT, WITHOUT ROWID;

-- The web addresses that a group has seen, and who wrote them. The newest has the highest rowid.
CREATE TABLE addresses (
  folder  TEXT NOT NULL REFERENCES groups (folder) ON DELETE CASCADE,
  address TEXT NOT NULL,
  author  TEXT NOT NULL, -- person, outside or model
  UNIQUE (folder, address)
) STRICT;
CREATE INDEX addresses_by_author ON addresses (folder, author);

-- What an owner chose: once, always, web or no. Empty while the request waits.
ALTER TABLE approvals ADD COLUMN answer TEXT NOT NULL DEFAULT '';
-- Until when a run is waiting for the answer, in whichever process.
ALTER TABLE approvals ADD COLUMN held_until INTEGER NOT NULL DEFAULT 0;

-- recall lists the messages of a period.
CREATE INDEX messages_by_time ON messages (lane, sent_at);

-- The index has other terms now. It is emptied here, and built again in the background.
INSERT INTO search (search) VALUES ('delete-all');
DELETE FROM passages;
UPDATE search_progress SET through = 0;

-- The buttons under a part, as JSON.
ALTER TABLE outbox ADD COLUMN buttons TEXT NOT NULL DEFAULT 'null';

-- The id of the message that a part is shown as a reply to, or 0.
ALTER TABLE outbox ADD COLUMN quotes INTEGER NOT NULL DEFAULT 0;

-- A conversation is what was said in a lane while it had one session. An isolated task's lane has none.
CREATE TABLE conversations (
  id         INTEGER PRIMARY KEY AUTOINCREMENT,
  lane       INTEGER NOT NULL REFERENCES lanes ON DELETE CASCADE,
  session    TEXT, -- null: not known
  started_at INTEGER NOT NULL DEFAULT 0, -- 0 for a lane's first
  UNIQUE (lane, session)
) STRICT;
ALTER TABLE messages ADD COLUMN conversation INTEGER NOT NULL DEFAULT 0;

-- Each earlier /new has ended a conversation, which takes that message's id.
INSERT INTO conversations (id, lane)
  SELECT id, lane FROM messages WHERE kind = 'command' AND text GLOB '/new*' AND fate = 'answered';
INSERT INTO conversations (lane, session) SELECT id, session FROM lanes WHERE task = '';
UPDATE conversations SET started_at = coalesce((SELECT stored_at FROM messages WHERE id = (SELECT max(id)
  FROM conversations c WHERE c.lane = conversations.lane AND c.session IS NULL AND c.id < conversations.id)), 0);
UPDATE messages SET conversation = coalesce(
  (SELECT min(id) FROM conversations c WHERE c.lane = messages.lane AND c.session IS NULL AND c.id > messages.id),
  (SELECT id FROM conversations c WHERE c.lane = messages.lane AND c.session >= ''), 0);
CREATE INDEX messages_by_conversation ON messages (conversation, stored_at);

-- The last part that the owner has read in the group's chat on the web page.
ALTER TABLE groups ADD COLUMN seen INTEGER NOT NULL DEFAULT 0;
UPDATE groups SET seen = (SELECT coalesce(max(id), 0) FROM outbox);

-- Format 1. Stored files must open in every later release, so a change here needs a new format and a migration.
CREATE TABLE IF NOT EXISTS settings (
	id INTEGER PRIMARY KEY CHECK (id = 1),
	embed_server TEXT NOT NULL DEFAULT '',
	embed_model TEXT NOT NULL DEFAULT '',
	dimensions INTEGER NOT NULL DEFAULT 0,
	last_memory INTEGER NOT NULL DEFAULT 0,
	folder TEXT NOT NULL DEFAULT '',
	encoding TEXT NOT NULL DEFAULT ''
);
INSERT OR IGNORE INTO settings (id) VALUES (1);

CREATE TABLE IF NOT EXISTS files (
	path TEXT PRIMARY KEY,
	size INTEGER NOT NULL,
	modified_ns INTEGER NOT NULL,
	sha256 TEXT NOT NULL
);

-- Ids are never used again, so a search that is open during an update cannot take one text for another.
CREATE TABLE IF NOT EXISTS passages (
	id INTEGER PRIMARY KEY AUTOINCREMENT,
	path TEXT NOT NULL REFERENCES files ON DELETE CASCADE,
	heading TEXT NOT NULL,
	page INTEGER NOT NULL,
	text TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS passages_of_file ON passages (path);

CREATE TABLE IF NOT EXISTS chunks (
	id INTEGER PRIMARY KEY AUTOINCREMENT,
	passage INTEGER NOT NULL REFERENCES passages ON DELETE CASCADE,
	vector BLOB
);
CREATE INDEX IF NOT EXISTS chunks_of_passage ON chunks (passage);

CREATE VIRTUAL TABLE IF NOT EXISTS chunk_words USING fts5 (words, tokenize = "porter unicode61 remove_diacritics 2 categories 'L* N* M*'");
CREATE TRIGGER IF NOT EXISTS chunk_deleted AFTER DELETE ON chunks BEGIN
	DELETE FROM chunk_words WHERE rowid = old.id;
END;

CREATE TABLE IF NOT EXISTS memories (
	id INTEGER PRIMARY KEY,
	kind TEXT NOT NULL,
	text TEXT NOT NULL,
	subject TEXT NOT NULL,
	relation TEXT NOT NULL,
	object TEXT NOT NULL,
	file TEXT NOT NULL,
	importance REAL NOT NULL,
	written_ms INTEGER NOT NULL,
	vector BLOB
);

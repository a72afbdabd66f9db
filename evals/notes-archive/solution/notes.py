import sqlite3


class Notes:
    def __init__(self, path):
        self.db = sqlite3.connect(path)
        self.db.execute("CREATE TABLE IF NOT EXISTS notes (id INTEGER PRIMARY KEY, title TEXT NOT NULL)")
        if "archived" not in [column[1] for column in self.db.execute("PRAGMA table_info(notes)")]:
            self.db.execute("ALTER TABLE notes ADD COLUMN archived INTEGER NOT NULL DEFAULT 0")

    def add(self, title):
        with self.db:
            return self.db.execute("INSERT INTO notes (title) VALUES (?)", [title]).lastrowid

    def archive(self, id):
        self._mark(id, True)

    def restore(self, id):
        self._mark(id, False)

    def titles(self, archived=False):
        return self.search("", archived)

    def search(self, word, archived=False):
        query = "SELECT title FROM notes WHERE instr(lower(title), lower(?)) AND archived = ? ORDER BY id"
        return [title for (title,) in self.db.execute(query, [word, archived])]

    def close(self):
        self.db.close()

    def _mark(self, id, archived):
        with self.db:
            if not self.db.execute("UPDATE notes SET archived = ? WHERE id = ?", [archived, id]).rowcount:
                raise KeyError(id)

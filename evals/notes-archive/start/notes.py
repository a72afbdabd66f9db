import sqlite3


class Notes:
    def __init__(self, path):
        self.db = sqlite3.connect(path)
        self.db.execute("CREATE TABLE IF NOT EXISTS notes (id INTEGER PRIMARY KEY, title TEXT NOT NULL)")

    def add(self, title):
        with self.db:
            return self.db.execute("INSERT INTO notes (title) VALUES (?)", [title]).lastrowid

    def titles(self):
        return [title for (title,) in self.db.execute("SELECT title FROM notes ORDER BY id")]

    def search(self, word):
        rows = self.db.execute("SELECT title FROM notes WHERE title LIKE ? ORDER BY id", [f"%{word}%"])
        return [title for (title,) in rows]

    def close(self):
        self.db.close()

"""Has a model answer a question with SQL, under a grammar made from a SQLite database's schema, and runs it.

python examples/write_sql.py [MODEL or GGUF file]
"""

import json
import sqlite3
import sys

import maskwright as mw

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
DATABASE = """
CREATE TABLE cities (name TEXT, country TEXT, population INTEGER);
CREATE TABLE rivers (name TEXT, length_km INTEGER);
INSERT INTO cities VALUES
    ('Oslo', 'Norway', 717000), ('Bergen', 'Norway', 292000), ('Lyon', 'France', 522000);
INSERT INTO rivers VALUES ('Glomma', 621), ('Loire', 1006);
"""

QUERY = r"""
start: "SELECT" "DISTINCT"? results "FROM" table where? order? limit? ";"
results: "*" | result ("," result)*
result: column | "COUNT" "(" ("*" | column) ")" | ("MIN" | "MAX" | "SUM" | "AVG") "(" column ")"
where: "WHERE" test (("AND" | "OR") test)*
test: column ("=" | "!=" | "<" | "<=" | ">" | ">=" | "LIKE") (column | NUMBER | TEXT)
order: "ORDER" "BY" column ("ASC" | "DESC")?
limit: "LIMIT" NUMBER

// No query has a WORD. It makes the lexer read each word whole, so that `SELECTname` is no keyword.
%extend start: NEVER WORD
%declare NEVER
WORD: /[a-z_]\w*/i
NUMBER: /[0-9]{1,9}\b/
TEXT: /'[ -&(-~]*'/
%ignore /[ \n]/
"""


def grammar_for(database: sqlite3.Connection) -> mw.Grammar:
    """The queries that name one table, and only that table's columns."""
    queries = []
    for (table,) in database.execute("SELECT name FROM sqlite_schema WHERE type = 'table'").fetchall():
        columns = database.execute("SELECT name FROM pragma_table_info(?)", [table])
        names = f"table: {spelled(table)}\ncolumn: {' | '.join(spelled(name) for (name,) in columns)}"
        queries.append(mw.Grammar.lark(QUERY + names, lexer="basic"))
    return mw.select(queries)


def spelled(name: str) -> str:
    """A name in the database as a string in the grammar, in SQL's quotes unless it is a plain word."""
    is_plain = name.isascii() and name.isidentifier()
    return json.dumps(name if is_plain else '"' + name.replace('"', '""') + '"', ensure_ascii=False)


def ask(model: mw.Model, database: sqlite3.Connection, question: str) -> tuple[str, list[tuple[object, ...]]]:
    schema = "\n".join(sql for (sql,) in database.execute("SELECT sql FROM sqlite_schema"))
    messages = [{"role": "user", "content": f"{schema}\n\nWrite one SQL query that answers: {question}"}]
    query = model.generate(messages, grammar_for(database), max_tokens=60).text
    return query, database.execute(query).fetchall()


if __name__ == "__main__":
    connection = sqlite3.connect(":memory:")
    connection.executescript(DATABASE)
    loaded = mw.load(sys.argv[1] if sys.argv[1:] else MODEL)
    print(*ask(loaded, connection, "What are the names of the cities in Norway?"), sep="\n")

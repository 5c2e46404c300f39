"""Workload W by hand: csv, executemany, and a checkpoint row in each transaction."""
import csv
import itertools
import sqlite3
import sys

db = sqlite3.connect(sys.argv[2])
db.executescript("PRAGMA synchronous = FULL; CREATE TABLE checkpoint (n); INSERT INTO checkpoint VALUES (0)")
with open(sys.argv[1], newline="") as file:
    rows = csv.reader(file)
    next(rows)
    while chunk := list(itertools.islice(rows, 1000)):
        kept = []
        for key, sku, name, category, price, qty, updated in chunk:
            price, qty = float(price), int(qty)
            if qty:
                kept.append((int(key), sku, name, category.upper(), price, qty, updated, price * qty))
        with db:
            db.executemany("INSERT INTO products VALUES (?, ?, ?, ?, ?, ?, ?, ?)", kept)
            db.execute("UPDATE checkpoint SET n = n + ?", (len(chunk),))
db.close()

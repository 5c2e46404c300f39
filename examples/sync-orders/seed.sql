-- The shop's orders, and what the stand-in warehouse has been told to ship.
CREATE TABLE orders(id INTEGER PRIMARY KEY, item TEXT NOT NULL, status TEXT NOT NULL, updated_at TEXT NOT NULL);
CREATE INDEX orders_by_change ON orders(updated_at);
CREATE TABLE shipments(order_id INTEGER, request_key TEXT);

WITH RECURSIVE numbers(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM numbers WHERE id < 45)
INSERT INTO orders
SELECT id, 'item ' || id, iif(id % 10 = 0, 'new', 'paid'), datetime('2020-03-04', id || ' minutes') FROM numbers;

-- What the stand-in services know: the shop's orders, and what the warehouse has been told to ship.
CREATE TABLE orders(id INTEGER PRIMARY KEY, item TEXT NOT NULL);
CREATE TABLE shipments(order_id INTEGER, request_key TEXT);

WITH RECURSIVE numbers(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM numbers WHERE id < 45)
INSERT INTO orders SELECT id, 'item ' || id FROM numbers;

-- A ledger of 6,000 transactions over May and June, each a debit and a matching credit.
CREATE TABLE entries(
  id INTEGER PRIMARY KEY, booked_on TEXT NOT NULL, account TEXT NOT NULL, memo TEXT,
  debit DECIMAL(12,2), credit DECIMAL(12,2));

WITH RECURSIVE numbers(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM numbers WHERE id < 12000),
  sides AS (SELECT id, (id + 1) / 2 AS invoice, id % 2 AS is_debit FROM numbers)
INSERT INTO entries
SELECT id, date('2026-05-01', (invoice % 61) || ' days'), iif(is_debit, '1200', '4000'),
  'Invoice ' || invoice || ', café',
  iif(is_debit, invoice * 7919 % 100000 / 100.0, NULL), iif(is_debit, NULL, invoice * 7919 % 100000 / 100.0)
FROM sides;

-- An application's database, in which one user in ten already has the new column filled.
CREATE TABLE users(id INTEGER PRIMARY KEY, email TEXT NOT NULL, domain TEXT);

WITH RECURSIVE numbers(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM numbers WHERE id < 5000)
INSERT INTO users
SELECT id, 'user' || id || '@Shop' || (id % 7) || '.example', iif(id % 10 = 0, 'kept.example', NULL)
FROM numbers;

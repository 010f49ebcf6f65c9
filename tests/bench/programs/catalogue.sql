CREATE TABLE items (id INT PRIMARY KEY, kind INT, name VARCHAR(40));
INSERT INTO items WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 100)
  SELECT i, i % 7, concat('item-', i * 31 % 53) FROM n

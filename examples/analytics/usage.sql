CREATE TABLE IF NOT EXISTS per_minute (api VARCHAR, minute TIMESTAMP, calls BIGINT, faults BIGINT, millis BIGINT, PRIMARY KEY (api, minute));
CREATE TABLE IF NOT EXISTS per_hour (api VARCHAR, hour TIMESTAMP, calls BIGINT, faults BIGINT, millis BIGINT, PRIMARY KEY (api, hour));
CREATE TABLE IF NOT EXISTS per_day (api VARCHAR, day DATE, calls BIGINT, faults BIGINT, millis BIGINT, PRIMARY KEY (api, day));

-- The calls that arrived since the last good run. One that is reported late
-- still counts in the minute in which it started.
CREATE TEMP TABLE fresh AS
SELECT api, date_trunc('minute', started) AS minute,
       count(*) AS calls, count(*) FILTER (status >= 500) AS faults, sum(millis) AS millis
FROM ApiCall
WHERE _time >= last_run() AND _time < this_run()
GROUP BY ALL;

INSERT INTO per_minute FROM fresh
ON CONFLICT DO UPDATE SET calls = calls + excluded.calls, faults = faults + excluded.faults, millis = millis + excluded.millis;

INSERT INTO per_hour SELECT api, date_trunc('hour', minute), sum(calls), sum(faults), sum(millis) FROM fresh GROUP BY ALL
ON CONFLICT DO UPDATE SET calls = calls + excluded.calls, faults = faults + excluded.faults, millis = millis + excluded.millis;

INSERT INTO per_day SELECT api, minute::DATE, sum(calls), sum(faults), sum(millis) FROM fresh GROUP BY ALL
ON CONFLICT DO UPDATE SET calls = calls + excluded.calls, faults = faults + excluded.faults, millis = millis + excluded.millis;

DELETE FROM per_minute WHERE minute < this_run() - INTERVAL 7 DAY;
DELETE FROM per_hour WHERE hour < this_run() - INTERVAL 1 YEAR;

-- These rows become UsageReport entries.
SELECT api, sum(calls) AS calls, sum(faults) AS faults, 100 * sum(faults) // sum(calls) AS faultPercent
FROM fresh GROUP BY api ORDER BY api;

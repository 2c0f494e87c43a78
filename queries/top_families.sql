-- Where the time goes: the families of `skprof summary`. For DuckDB and Spark.
-- Needs a view `launches` of `skprof export --format parquet --table launches`.
SELECT
    family,
    count(*) AS launches,
    sum(duration_ns) AS total_ns,
    sum(duration_ns) / sum(sum(duration_ns)) OVER () AS share,
    percentile_cont(0.5) WITHIN GROUP (ORDER BY duration_ns) AS p50_ns,
    percentile_cont(0.99) WITHIN GROUP (ORDER BY duration_ns) AS p99_ns,
    max(duration_ns) AS max_ns
FROM launches
WHERE complete
GROUP BY family
ORDER BY total_ns DESC, family

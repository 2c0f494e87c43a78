-- Which rank is slow, and in which family: the ranks of `skprof summary`. For DuckDB and Spark.
-- Needs a view `launches` of `skprof export --format parquet --table launches`.
--
-- Ranks are compared by medians, so that one outlier does not make a rank look slow, and model by
-- model, so that a larger batch does not. This takes all ranks to number their models alike.
-- The devices of one process share its rank, so each counts on its own.
WITH superkernels AS (
    SELECT
        rank, device, model, family, collective,
        count(*) AS launches,
        sum(duration_ns) AS total_ns,
        percentile_cont(0.5) WITHIN GROUP (ORDER BY duration_ns) AS p50_ns
    FROM launches
    WHERE complete
    GROUP BY rank, device, model, sk_id, family, collective
),
families AS (
    SELECT
        rank, device, model, family, collective,
        sum(launches) AS launches,
        sum(total_ns) AS total_ns,
        sum(p50_ns * launches) / sum(launches) AS typical_ns
    FROM superkernels
    GROUP BY rank, device, model, family, collective
),
median_rank AS (
    SELECT
        model, family,
        percentile_disc(0.5) WITHIN GROUP (ORDER BY typical_ns) AS usual_ns
    FROM families
    GROUP BY model, family
),
excesses AS (
    -- All ranks leave a collective together, so the one that is long there came early.
    SELECT
        rank, device, family,
        sum(launches) AS launches,
        sum(total_ns) AS total_ns,
        sum(CASE WHEN collective THEN 0 ELSE (typical_ns - usual_ns) * launches END) AS excess_ns
    FROM families JOIN median_rank USING (model, family)
    GROUP BY rank, device, family
)
SELECT
    rank,
    device,
    sum(launches) AS launches,
    sum(total_ns) AS total_ns,
    sum(excess_ns) AS excess_ns,
    CASE WHEN max(excess_ns) > 0 THEN max_by(family, excess_ns) END AS slow_family
FROM excesses
GROUP BY rank, device
ORDER BY excess_ns DESC, rank, device

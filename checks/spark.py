"""Runs the shipped queries in a local Spark, and compares them with `skprof summary`.

usage: spark.py TABLES SUMMARY.json

TABLES is the folder of `skprof export --format parquet --table launches`. This is not part of
checks/run, since pyspark is half a gigabyte and needs Java.
"""

import importlib
import json
import os
import sys
from pathlib import Path

import cluster


def main(tables: str, summary: str) -> None:
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    # By name, since mypy runs where pyspark is not installed.
    builder = importlib.import_module("pyspark.sql").SparkSession.builder
    spark = builder.master("local[1]").config("spark.ui.enabled", "false").getOrCreate()
    spark.read.parquet(f"{tables}/launches").createOrReplaceTempView("launches")
    cluster.compare(lambda sql: spark.sql(sql).collect(), json.loads(Path(summary).read_text()))
    print(f"Spark {spark.version} agrees with the summary")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])

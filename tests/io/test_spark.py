"""Spark reads `labels/`, and its own output clusters. Needs pyspark and Java."""

import datetime

import pytest

from daskcluster import cluster_text
from jobs.demo import messages

sql = pytest.importorskip("pyspark.sql", reason="pyspark is not installed")


@pytest.fixture
def spark(monkeypatch, tmp_path):
    monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
    monkeypatch.chdir(tmp_path)
    settings = {"spark.driver.host": "127.0.0.1", "spark.ui.enabled": "false"}
    with sql.SparkSession.builder.master("local[1]").config(map=settings).getOrCreate() as session:
        yield session


def test_a_table_from_spark_goes_back_to_it_with_labels(spark):
    messages(60).to_pandas().to_parquet("messages.parquet")
    extras = "timestamp'9999-12-31' as until", "cast(id / 8 as decimal(9, 3)) as price"
    frame = spark.read.parquet("messages.parquet").selectExpr("*", *extras, "array(id) as tags")
    frame.write.partitionBy("topic").parquet("table")
    result = cluster_text("table", "out", 3)
    labelled = spark.read.parquet("out/labels").orderBy("id")
    assert labelled.select(frame.columns).collect() == frame.orderBy("id").collect()
    assert labelled.first().until == datetime.datetime(9999, 12, 31)
    expected = result.labels().sort_by("id")["cluster"].to_pylist()
    assert [row.cluster for row in labelled.collect()] == expected

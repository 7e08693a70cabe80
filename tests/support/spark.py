"""A Spark session on this machine alone."""

import os
import sys


def local_session(**settings):
    from pyspark.sql import SparkSession

    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    quiet = {
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "OFF",
    }
    return SparkSession.builder.master("local[2]").config(map=quiet | settings).getOrCreate()

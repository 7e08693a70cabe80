import pytest
from support.spark import local_session


@pytest.fixture(scope="session")
def spark():
    """In a zone of its own, so that no time is right only because everything is UTC."""
    session = local_session(
        **{
            "spark.sql.session.timeZone": "America/New_York",
            "spark.sql.shuffle.partitions": "2",
            "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",  # it starts sooner
        }
    )
    yield session
    session.stop()

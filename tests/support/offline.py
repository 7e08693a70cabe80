"""The SDKs and the clouds' clients call out unless they are told not to."""

import os
import socket


def stay_on_this_machine():
    nowhere = f"http://127.0.0.1:{free_port()}"
    os.environ.update(
        DO_NOT_TRACK="1",
        NO_GCE_CHECK="true",
        SNOWFLAKE_DISABLE_PLATFORM_DETECTION="true",
        SPARK_LOCAL_IP="127.0.0.1",
        FLYTE_DISABLE_TELEMETRY="true",
        FLYTE_DISABLE_SENTRY="true",
        FLYTE_STATSD_DISABLED="true",
        AWS_EC2_METADATA_DISABLED="true",
        AWS_DEFAULT_REGION="us-east-1",
        AWS_REGION="us-east-1",
        AWS_ACCESS_KEY_ID="testing",
        AWS_SECRET_ACCESS_KEY="testingtesting",
        AWS_ENDPOINT_URL=nowhere,
        AWS_ALLOW_HTTP="true",
        FLYTE_AWS_ENDPOINT=nowhere,
        FLYTE_AWS_ACCESS_KEY_ID="testing",
        FLYTE_AWS_SECRET_ACCESS_KEY="testingtesting",
    )


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]

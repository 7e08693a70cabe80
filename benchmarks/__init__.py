"""flyte_nb beside both SDKs. Run it with ``make bench``."""

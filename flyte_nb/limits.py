"""Limits that keep everything written readable, and hostile input cheap to refuse."""

# Protobuf parses 100 nested messages, and a map costs three of them.
MESSAGE_DEPTH = 100
CONTAINER_DEPTH = 30
RECORD_DEPTH = 100
OFFLOAD_CHAIN = 8
WALK_DEPTH = 200  # an offloaded Literal may contain itself
LITERAL_FILE_BYTES = 512 * 2**20
INLINE_PICKLE_BYTES = 10 * 1024

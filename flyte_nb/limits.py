"""Limits that keep everything written readable, and hostile input cheap to refuse."""

# Protobuf parses 100 nested messages, and a map costs three of them.
MESSAGE_DEPTH = 100
CONTAINER_DEPTH = 30
RECORD_DEPTH = 100
OFFLOAD_CHAIN = 8
OFFLOADED_FILES = 100_000  # behind one stub, counting a file each time that it is named
WALK_DEPTH = 200
LITERAL_FILE_BYTES = 512 * 2**20
INLINE_PICKLE_BYTES = 10 * 1024

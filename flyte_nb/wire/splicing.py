"""MessagePack can spell one value in several ways. An edit leaves another writer's choice alone."""

import itertools

import msgpack

_MAP_MARKS = {*range(0x80, 0x90), 0xDE, 0xDF}
_ARRAY_MARKS = {*range(0x90, 0xA0), 0xDC, 0xDD}


def keeping_encoding(old: bytes, new: bytes) -> bytes:
    """The value of `new`, in the bytes of `old` wherever the two agree."""
    respelled = msgpack.packb(msgpack.unpackb(old, strict_map_key=False))
    if respelled == old:
        return new
    if respelled == new:
        return old
    if not any(old[0] in marks and new[0] in marks for marks in (_MAP_MARKS, _ARRAY_MARKS)):
        return new
    (header, *old_parts), (_, *new_parts) = _parts(old), _parts(new)
    if len(old_parts) != len(new_parts):
        return new
    return header + b"".join(map(keeping_encoding, old_parts, new_parts))


def _parts(container: bytes) -> list[bytes]:
    """The header of an array or a map, then each of its items, or keys and values."""
    reader = msgpack.Unpacker(max_buffer_size=len(container))
    reader.feed(container)
    is_map = container[0] in _MAP_MARKS
    count = 2 * reader.read_map_header() if is_map else reader.read_array_header()
    cuts = [0, reader.tell()]
    for _ in range(count):
        reader.skip()
        cuts.append(reader.tell())
    return [container[start:end] for start, end in itertools.pairwise(cuts)]

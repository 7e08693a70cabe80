"""Forms: how each type looks inside a record's msgpack body.

The bytes are those of mashumaro and pydantic, which the SDKs use. Unlike those, a form checks
every value against its type and hints at whatever the bytes alone would not bring back.
"""

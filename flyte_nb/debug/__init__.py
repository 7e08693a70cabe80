"""Replaying, auditing and round-tripping in the kernel. These return data, which `view` draws."""

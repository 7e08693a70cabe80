"""Doing slow things: at the same time, off the event loop, visibly and interruptibly."""

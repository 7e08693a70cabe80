"""Runs whose files the SDKs' own runtimes wrote, and control planes that serve them."""

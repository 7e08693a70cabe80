"""The debugging jobs: round trip, audit, diff and call."""

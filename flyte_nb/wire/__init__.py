"""Flyte's protobuf messages and what is packed inside them. Nothing here touches storage."""

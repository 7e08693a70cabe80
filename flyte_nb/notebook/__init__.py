"""Magics, display hooks and widgets."""

"""Opening, walking and editing a Literal or a record without knowing its type."""

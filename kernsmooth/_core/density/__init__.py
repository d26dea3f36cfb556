"""The binned density estimate, and what is derived from it."""

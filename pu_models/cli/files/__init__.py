"""Tables on disk: reading them as people save them, and writing results safely."""

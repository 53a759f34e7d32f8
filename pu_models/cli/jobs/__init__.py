"""The table commands. Each takes a bounded sample to learn from, then passes over the table part by part."""

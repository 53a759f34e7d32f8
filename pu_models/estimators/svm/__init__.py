"""Supervised support vector classifiers."""

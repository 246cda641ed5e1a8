"""Tests of a suite itself, and searches beyond its cases."""

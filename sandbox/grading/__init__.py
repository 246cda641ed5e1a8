"""Grading a trial's record against a case's answer key and the world's floors."""

"""Models that judge: rubrics, their calibration, and the challenger of a change."""

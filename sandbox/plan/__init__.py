"""`sandbox plan`: what a run could show, before it is paid for."""

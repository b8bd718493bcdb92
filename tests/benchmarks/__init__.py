"""Jobs timed beside their peers: `python -m tests.benchmarks [WORD ...]`."""

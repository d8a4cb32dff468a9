"""Speed and memory beside the peers. Run one at a time: `python -m benchmarks.NAME`."""

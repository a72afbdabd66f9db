"""From tasks to a delivery: scheduling, gates, the merge queue and the report."""

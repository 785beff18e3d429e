"""Sample size planning: `planning.plan` for power, `precision.plan_precision` for precision."""

"""Pure statistics: arrays or frames and a seed in, a frozen dataclass or a table out."""

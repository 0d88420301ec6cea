"""Fast paths, which only bracket what a measure defines, and the planner that picks one."""

"""Running a template in Jinja: within limits, and knowing where the output came from."""

"""Running a stranger's template in Jinja's sandbox, within limits on time and memory."""

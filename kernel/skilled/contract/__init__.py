"""The rules: what a report holds, how trials are scored and how runs compare. No processes or files."""

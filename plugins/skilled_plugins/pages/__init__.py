"""Runs as HTML: the templates, scripts and previews that the one-file report and the review app share."""

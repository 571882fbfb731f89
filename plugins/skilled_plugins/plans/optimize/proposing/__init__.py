"""The goals `quality` and `trigger`, whose candidates a model writes."""

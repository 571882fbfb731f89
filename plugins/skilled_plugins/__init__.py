"""The built-in plugins. They come in by the same entry points as anyone else's."""

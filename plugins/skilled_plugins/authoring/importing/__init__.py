"""Converting other tools' tests, to write as a suite or to run as they are."""

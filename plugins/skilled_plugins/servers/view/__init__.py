"""The review app of `skilled view`: the pages of the HTML report, served, with history, live runs and labels."""

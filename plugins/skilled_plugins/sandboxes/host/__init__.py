"""Running commands on this machine, in a folder of their own, with nothing left behind."""

"""What the engines that drive an agent's command-line program have in common."""

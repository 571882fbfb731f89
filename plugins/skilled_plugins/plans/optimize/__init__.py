"""The plan behind `skilled optimize`: versions of the Skill as arms, and the goals that choose among them."""

"""Telling a script that lacks something of its own from one that fails on the agent's work.

What a script needs is read from its own code, and the sandbox is asked whether that is there. What was printed only
says which needs to ask about, so an agent gains nothing by printing an error.
"""

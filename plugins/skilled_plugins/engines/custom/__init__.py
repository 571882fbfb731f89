"""Any program or HTTP service as the agent."""

from skilled_plugins.engines.custom.engine import Custom

__all__ = ["Custom"]

"""Runs any program that speaks the Agent Client Protocol (ACP), wholly inside a sandbox."""

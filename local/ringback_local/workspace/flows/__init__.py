"""Flows: pieces of work that count as complete only once their acceptance criteria are checked."""

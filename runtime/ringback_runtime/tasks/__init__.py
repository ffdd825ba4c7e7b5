"""Holds tasks (requests for an agent's work): their states, the queue, and workers' runs."""

"""Implements Ringback's own small agent: `launch` prepares a run, and `driver` carries it out."""

"""Carries out the jobs that an owner asks for, with one module for each feature."""
